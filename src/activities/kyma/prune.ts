import { claimedByOthers, inventoryOf, isPermanent, recordOf } from '../../domain/kyma/inventory.js';
import { annotations } from '../../domain/kyma/names.js';
import type { Manifest } from '../../domain/kyma/types.js';
import { isDeleting, keyOf } from '../../domain/objects.js';
import type { ObjectRef } from '../../domain/operation.js';
import { deleteInWaves } from '../../kube/apply/index.js';
import type { KubeClient, ObjectId } from '../../kube/types.js';
import { PawlError } from '../../support/errors.js';
import { assertStillOwner } from '../runtime/ownership.js';
import type { KymaDeps } from './deps.js';

export interface PruneRound {
  /** An object that is still on its way out. Call again once it has gone. */
  blocker?: ObjectId;
  /** An object stayed for another module, which must now apply it. */
  handedOver?: boolean;
}

/** One round of deleting what the Manifest's record no longer ships. */
export async function dropStale(
  { store }: KymaDeps,
  ref: ObjectRef,
  live: Manifest,
  runtime: KubeClient,
): Promise<PruneRound> {
  const { shipped, stale } = inventoryOf(live);
  if (stale.length === 0) return {};
  // Let go first and look second: of two modules that drop an object together, one must see the other go.
  await assertStillOwner();
  const manifest = await store.record(live, { releasing: true });
  const claimed = claimedByOthers(manifest, await store.manifests(ref));
  const needed = new Set([...claimed, ...shipped.map(keyOf)]);
  const doomed = stale.filter((id) => !isPermanent(id) && !claimed.has(keyOf(id)));
  // The server may know an entry by another key, such as one without the namespace that it was listed with.
  const keep = (object: ObjectId): boolean => needed.has(keyOf(object)) || isPermanent(object);
  const [blocker] = await deleteInWaves(runtime, doomed, { beforeStage: assertStillOwner, keep });
  if (blocker) return { blocker };
  await store.setInventory(manifest, shipped);
  return { handedOver: stale.some((id) => claimed.has(keyOf(id))) };
}

export async function pruneModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<PruneRound> {
  const { store, runtimes } = deps;
  const manifest = await store.manifest(ref, name);
  const record = manifest && recordOf(manifest);
  // Until the release is applied whole, what it replaces is still needed.
  if (!record?.applied || !record.layer || !manifest) return {};
  if (inventoryOf(manifest).stale.length > 0 && !record.upgrading && !isDeleting(manifest)) {
    const message =
      'resource syncTarget diff detected but in same oci layer, prevent sync resource to be deleted';
    throw new PawlError('InventoryMismatch', message, { retryable: false });
  }
  const round = await dropStale(deps, ref, manifest, await runtimes.require(ref));
  if (round.blocker) return round;
  await store.record(
    manifest,
    { upgrading: undefined, releasing: undefined },
    { [annotations.syncedRef]: record.layer },
  );
  return round;
}
