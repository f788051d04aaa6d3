// Removes what a seed still has of a shoot, once that runs in the other seed.
import type { WaitResult } from '../../../engine/operation.js';
import { PawlError } from '../../../lib/errors.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import {
  extensionTargets,
  type ExtensionTarget,
} from '../../../operations/shoot/rules/extensions/targets.js';
import { annotations } from '../../../operations/shoot/rules/names.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import { done } from '../../runner/waits.js';
import { deleteCluster, shootNamesOf } from '../cluster.js';
import type { ShootDependencies } from '../dependencies.js';
import { editMove } from './record.js';
import { dropSnapshots } from './snapshots.js';

/** Takes the next step. Call it until it is done. */
export async function release(deps: ShootDependencies, live: Shoot): Promise<WaitResult> {
  const { extensions, namespace } = deps.seedSide;
  const place = shootNamesOf(live);
  const own = await deps.seed.get(idOf(kinds.Namespace, place.technicalId), { metadataOnly: true });
  if (own && own.metadata.annotations?.[annotations.uid] !== live.metadata.uid)
    throw new PawlError('Conflict', `namespace ${place.technicalId} is not this shoot's`);

  for (const target of Object.keys(extensionTargets) as ExtensionTarget[]) {
    // Deleting an object that is not migrated would destroy what the shoot is running on.
    const migrated = (await extensions.migrate(place, target))
      ? done
      : await extensions.checkMigrated(place, target);
    if (!migrated.done) return migrated;
    await extensions.delete(place, target);
  }
  await namespace.delete(place);
  const gone = await namespace.checkDeleted(place);
  if (!gone.done) return gone;
  await deleteCluster(deps.seed, live);
  await dropSnapshots(deps, live);
  await editMove(deps, live, () => undefined);
  return done;
}
