// Decides, before an operation deploys anything on them, whether a shoot's keys and data need restoring.
import type { WaitResult } from '../../../engine/operation.js';
import { messageOf } from '../../../lib/errors.js';
import { dataLost, encryptionKey, isVolumeLost } from '../../../operations/shoot/rules/backups/loss.js';
import {
  backupAnnotations,
  commandFor,
  orderOf,
  orders,
} from '../../../operations/shoot/rules/backups/orders.js';
import { candidatesIn } from '../../../operations/shoot/rules/backups/retention.js';
import { noStore } from '../../../operations/shoot/rules/backups/store.js';
import type { Restore } from '../../../operations/shoot/rules/backups/types.js';
import { configurationProblem } from '../../../operations/shoot/rules/codes.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import { annotations } from '../../../operations/shoot/rules/names.js';
import { hasData } from '../../../operations/shoot/rules/record.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import { done } from '../../runner/waits.js';
import type { ShootDependencies } from '../dependencies.js';
import type { ShootNames } from '../seed/types.js';
import { checkRolledOut, readPods, readWorkload } from '../seed/workloads.js';
import type { Described } from '../step-scope.js';
import { isUnusable } from './archive.js';
import { keysLostError, recoverKeys } from './keys.js';
import { openArchive } from './open.js';
import { advanceRestore, orderRestore, restoreImageOf } from './restore.js';
import { removeOrder } from './status.js';

export async function hasLostVolume({ seed }: ShootDependencies, place: ShootNames): Promise<boolean> {
  const [etcd, pods] = await Promise.all([
    readWorkload(seed, place, 'etcd-main'),
    readPods(seed, place, 'etcd-main'),
  ]);
  return isVolumeLost(pods, replicasOf(etcd));
}

const dataOrderOf = (live: Shoot): string | undefined =>
  orderOf(live) === orders.newKeys ? undefined : orderOf(live);

/** Reads snapshots until one is whole. A failed read ends the search, as an older one would lose more. */
async function chooseSnapshot(
  deps: ShootDependencies,
  live: Shoot,
  wanted: string,
): Promise<{ id: string } | { problem: string }> {
  const archive = await openArchive(deps, live);
  if (!archive) return { problem: noStore(deps.settings.seedName) };
  const { snapshots, unreadable } = await archive.list();
  const latest = wanted === orders.latest;
  const problems = unreadable.filter((problem) => latest || problem.includes(wanted));
  for (const { id } of latest ? candidatesIn(snapshots) : snapshots.filter(({ id }) => id === wanted)) {
    try {
      await archive.verify(id);
      if (problems.length > 0) await deps.events.warning(live, 'SnapshotDamaged', problems.join('; '));
      return { id };
    } catch (error) {
      if (!isUnusable(error)) throw error;
      problems.push(messageOf(error));
    }
  }
  return { problem: problems[0] ?? `the store has no ${latest ? '' : 'such '}snapshot of this shoot` };
}

/** A new order replaces a restore that is under way, which may be stuck. Nothing is stopped before this. */
async function takeOrder(deps: ShootDependencies, { ref, live }: Described, order: string): Promise<Shoot> {
  const refusal = (why: string): Error =>
    configurationProblem(
      `cannot restore "${order}": ${why}. Correct or remove ${backupAnnotations.restore}, and retry`,
    );
  if (!hasData(live)) throw refusal('the shoot has never run');
  restoreImageOf(deps);
  const choice = order === orders.empty ? { id: order } : await chooseSnapshot(deps, live, order);
  if ('problem' in choice) throw refusal(choice.problem);
  const { replicas } = live.status?.backup?.restore ?? {};
  await orderRestore(deps, ref, { snapshot: choice.id, cause: 'order', order, replicas });
  return removeOrder(deps, ref, order);
}

async function answerLoss(deps: ShootDependencies, { ref, live, shoot }: Described): Promise<Shoot> {
  const choice = await chooseSnapshot(deps, live, orders.latest);
  if ('id' in choice) return orderRestore(deps, ref, { snapshot: choice.id, cause: 'loss' });
  throw dataLost(
    `etcd's volume in ${shoot.technicalId} has lost the shoot's data, and there is no backup: ${choice.problem}. ` +
      `Bring the volume back and retry, or start without any data: ${commandFor(live, '--empty')}`,
  );
}

/** Call this before anything is generated. Returns whether lost keys are to be made anew, as a person ordered. */
export async function ensureKeys(deps: ShootDependencies, scope: Described): Promise<boolean> {
  const { live, shoot } = scope;
  const lost = await recoverKeys(deps, scope);
  if (lost.length === 0) return false;
  const order = orderOf(live);
  if (order === orders.empty || live.status?.backup?.restore?.snapshot === orders.empty) {
    // The order is taken up first, so that the old data can never meet a new encryption key.
    if (order === orders.empty) await takeOrder(deps, scope, order);
    await deps.seedSide.controlPlane.delete(shoot, 'kube-apiserver');
  } else if (!shoot.deleting && (order !== orders.newKeys || lost.includes(encryptionKey))) {
    throw keysLostError(scope, lost);
  }
  await deps.events.warning(live, 'KeysReplaced', `New keys replace the lost ${lost.join(', ')}`);
  return true;
}

/** Waits until etcd runs or says that its data is gone. Done with true if `ensureData` has work to do. */
export async function checkData(
  deps: ShootDependencies,
  live: Shoot,
  place: ShootNames,
): Promise<WaitResult<boolean>> {
  const due = (value: boolean): WaitResult<boolean> => ({ done: true, value });
  if (live.status?.backup?.restore || dataOrderOf(live)) return due(true);
  if (!hasData(live)) return due(false);
  if (await hasLostVolume(deps, place)) return due(true);
  if (live.metadata.annotations?.[annotations.skipReadiness] !== undefined) return due(false);
  const ready = await checkRolledOut(deps.seed, place, 'etcd-main');
  return ready.done ? due(false) : ready;
}

/** Begins or continues a restore, if one is needed. It writes. Call it until it is done. */
export async function ensureData(deps: ShootDependencies, scope: Described): Promise<WaitResult> {
  const restoreOf = (shoot: Shoot): Restore | undefined => shoot.status?.backup?.restore;
  let { live } = scope;
  const order = dataOrderOf(live);
  if (order && order !== restoreOf(live)?.order) live = await takeOrder(deps, scope, order);
  if (!restoreOf(live)) {
    const checked = await checkData(deps, live, scope.shoot);
    if (!checked.done) return checked;
    if (!checked.value) return done;
    live = await answerLoss(deps, scope);
  }
  // The volume can also be lost just after it was loaded.
  const loaded = restoreOf(live);
  if (loaded?.phase === 'Starting' && (await hasLostVolume(deps, scope.shoot)))
    live = await orderRestore(deps, scope.ref, loaded);
  const restore = restoreOf(live);
  return restore ? advanceRestore(deps, { ...scope, live }, restore) : done;
}
