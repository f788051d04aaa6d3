// The last step of an operation.
import {
  annotations,
  fieldManager,
  shootFinalizer,
  wantsHibernation,
} from '../../operations/shoot/rules/names.js';
import type { ShootRef, Start } from '../../operations/shoot/rules/plan.js';
import { recordOf, recordWith } from '../../operations/shoot/rules/record.js';
import { withAnnotations } from '../../operations/shoot/rules/requests.js';
import { succeededStatus } from '../../operations/shoot/rules/status.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { removeFinalizers } from '../../lib/kube/edits.js';
import { assertStillOwner } from '../runner/ownership.js';
import { deleteCluster, refreshCluster } from './cluster.js';
import { rolledOutContext } from './context.js';
import type { ShootDependencies } from './dependencies.js';
import { shootStateId } from './seed/shoot-state.js';
import { assertOwned, editShoot, editStatus, findShoot, readShoot } from './store.js';

async function announce({ events }: ShootDependencies, shoot: Shoot, reason: string): Promise<void> {
  await events.normal(shoot, reason, shoot.status?.lastOperation?.description ?? '');
}

/** Writes `Succeeded` after the Cluster and the annotations, so that whoever sees it finds them updated. */
export async function finishReconciliation(
  deps: ShootDependencies,
  ref: ShootRef,
  start: Start,
): Promise<void> {
  const live = assertOwned(await readShoot(deps.garden, ref), deps.settings.seedName);
  const { shoot } = await rolledOutContext(deps, live);
  const [hibernated, now] = [wantsHibernation(shoot), new Date()];
  await assertStillOwner();
  if (start.type === 'Restore') await deps.garden.delete(shootStateId(ref));
  await refreshCluster(deps, { ...live, status: succeededStatus(live, start, hibernated, now) });
  await editShoot(deps.garden, ref, (current) => {
    // A shoot that was created hibernated and never woke is still empty, so it stays marked as `begun`.
    const creation = hibernated && recordOf(current).creation === 'begun' ? 'begun' : undefined;
    return withAnnotations(current, {
      ...recordWith(current, { finished: start.id, creation }),
      [annotations.skipReadiness]: undefined,
    });
  });
  const finished = await editStatus(deps.garden, ref, (current) =>
    succeededStatus(current, start, hibernated, now),
  );
  // Clear the record last, or a retry after a failed status write would look like a new operation.
  await editShoot(deps.garden, ref, (current) =>
    withAnnotations(current, recordWith(current, { operation: undefined })),
  );
  await announce(deps, finished, 'Reconciled');
}

export async function finishDeletion(deps: ShootDependencies, ref: ShootRef, start: Start): Promise<void> {
  const live = await findShoot(deps.garden, ref);
  if (!live) return;
  await assertStillOwner();
  await deleteCluster(deps.seed, live);
  const finished = await editStatus(deps.garden, ref, (current) =>
    succeededStatus(current, start, false, new Date()),
  );
  await announce(deps, finished, 'Deleted');
  await removeFinalizers(deps.garden, finished, [shootFinalizer], fieldManager);
}
