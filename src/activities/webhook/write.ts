import { describe, isDeleting } from '../../lib/kube/objects.js';
import {
  claimantOf,
  claimOf,
  contentDiffers,
  differs,
  withContentOf,
} from '../../operations/webhook/rules/objects.js';
import { type WebhookWiring, wiringManager } from '../../operations/webhook/rules/types.js';
import { applyInStages, deleteInWaves } from '../../lib/kube/apply/index.js';
import type { KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';

export const asWiring = { manager: wiringManager };

export const terminating = (id: ObjectId): PawlError =>
  new PawlError('Terminating', `${describe(id)} is being deleted, and a finalizer holds it`);

/** Fails a step so that the run backs off. Otherwise each run would find drift and start the next. */
export const notAsWritten = (id: ObjectId): PawlError =>
  new PawlError('Rejected', `${describe(id)} was not stored as written: does a policy change it?`);

/** Updates an object in place, so it keeps its UID and address. */
export async function converge(
  client: KubeClient,
  wanted: KubeObject,
  live: KubeObject | undefined,
): Promise<void> {
  if (live && isDeleting(live)) throw terminating(live);
  if (!differs(wanted, live)) return;
  if (live && contentDiffers(wanted, live)) await client.replace(withContentOf(wanted, live), asWiring);
  const [stored] = await applyInStages(client, [wanted], {
    ...asWiring,
    beforeStage: assertStillOwner,
    shared: true,
    // A single object needs no dry run, because it is written whole or not at all.
    checked: true,
  });
  if (differs(wanted, stored)) throw notAsWritten(wanted);
}

/** Deletes those that the wiring has claimed, and leaves anyone else's. */
export async function deleteClaimed(
  client: KubeClient,
  wiring: WebhookWiring,
  ids: ObjectId[],
): Promise<void> {
  const { left } = await deleteInWaves(client, ids, {
    ...asWiring,
    beforeStage: assertStillOwner,
    spare: (live) => claimantOf(live) !== claimOf(wiring),
  });
  if (left[0]) throw terminating(left[0]);
}
