// What the seed that a shoot leaves does. It stops everything and removes nothing.
import { stalePlan, type WaitResult } from '../../../engine/operation.js';
import { classOf, messageOf, PawlError } from '../../../lib/errors.js';
import { isLive } from '../../../lib/kube/health/pod.js';
import { describe, idOf } from '../../../lib/kube/objects.js';
import { configurationProblem } from '../../../operations/shoot/rules/codes.js';
import { components } from '../../../operations/shoot/rules/control-plane/description.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import { isMigrated } from '../../../operations/shoot/rules/extensions/migration.js';
import { isInPhase, moveOf, moveTypeOf, seedsProblem } from '../../../operations/shoot/rules/move.js';
import type { ShootRef, Start } from '../../../operations/shoot/rules/plan.js';
import { succeededStatus } from '../../../operations/shoot/rules/status.js';
import { gardenKinds, type Move, type Seed, type Shoot } from '../../../operations/shoot/rules/types.js';
import { assertStillOwner } from '../../runner/ownership.js';
import { done, waitingFor } from '../../runner/waits.js';
import { takeSnapshot } from '../backups/take.js';
import { shootNamesOf } from '../cluster.js';
import { rolledOutContext } from '../context.js';
import type { ShootDependencies } from '../dependencies.js';
import { readSeed } from '../garden.js';
import { readPlacementProblems } from '../placement.js';
import { stop } from '../seed/hibernation.js';
import { readSettings } from '../seed/settings.js';
import { listExtensionObjects } from '../seed/shoot-state.js';
import { readPods, readWorkload } from '../seed/workloads.js';
import type { Described } from '../step-scope.js';
import { assertOwned, editStatus, readShoot, refOf } from '../store.js';
import { editMove } from './record.js';

const clients = ['kube-scheduler', 'kube-controller-manager', 'kube-apiserver'] as const;

const refused = (shoot: Shoot, reason: string): PawlError =>
  configurationProblem(
    `the shoot cannot move to Seed ${shoot.spec.seedName}: ${reason}. It is untouched. ` +
      `Put that right and retry, or set spec.seedName back to ${shoot.status?.seedName}`,
  );

export async function checkDestination(deps: ShootDependencies, live: Shoot): Promise<void> {
  if (!isInPhase(live, 'Checking')) return;
  const destination = await deps.garden.get<Seed>(idOf(gardenKinds.Seed, live.spec.seedName ?? ''));
  if (!destination) throw refused(live, 'there is no such Seed');
  const problems = [
    ...(await readPlacementProblems(deps.garden, live, destination)),
    seedsProblem(await readSeed(deps), destination),
  ].filter(Boolean);
  if (problems.length > 0) throw refused(live, problems.join('; '));
  // The destination reads the settings anew, and could start no API server with a wrong one.
  const { description } = await rolledOutContext(deps, live);
  await readSettings(deps.garden, { ...description, settings: live.spec.kubernetes }).catch(
    (error: unknown) => {
      throw classOf(error) === 'Misconfigured' ? refused(live, messageOf(error)) : error;
    },
  );
}

export const stopApiServer = ({ seed }: ShootDependencies, live: Shoot): Promise<WaitResult> =>
  stop(seed, shootNamesOf(live), [...clients]);

export const stopEtcd = ({ seed }: ShootDependencies, live: Shoot): Promise<WaitResult> =>
  stop(seed, shootNamesOf(live), ['etcd-main']);

/** Starts a sleeping shoot's etcd, and no other part of it. */
async function recordSnapshot(deps: ShootDependencies, scope: Described): Promise<WaitResult> {
  const { controlPlane } = deps.seedSide;
  const shoot = { ...scope.shoot, hibernated: false };
  if (replicasOf(await readWorkload(deps.seed, shoot, 'etcd-main')) === 0)
    await controlPlane.deploy(shoot, 'etcd-main');
  const running = await controlPlane.checkRolledOut(shoot, 'etcd-main');
  if (!running.done) return running;
  const { id } = await takeSnapshot(deps, { ...scope, shoot }, 'move');
  await assertStillOwner();
  await editMove(deps, scope.live, (move) => ({ ...move, snapshot: id, answer: undefined }));
  return done;
}

/** Asks the destination to read a snapshot, and asks again if it has refused. */
export async function offerTrial(deps: ShootDependencies, scope: Described): Promise<WaitResult> {
  const { live } = scope;
  const move = moveOf(live);
  if (move?.phase !== 'Checking') return done;
  const taken = move.snapshot && !move.answer?.refusal ? done : await recordSnapshot(deps, scope);
  const asleep =
    live.status?.hibernated && replicasOf(await readWorkload(deps.seed, scope.shoot, 'kube-apiserver')) === 0;
  // Its end is not awaited, because asking again after a quick refusal would never end.
  if (taken.done && asleep) await stopEtcd(deps, live);
  return taken;
}

export function checkAnswer(live: Shoot): WaitResult {
  const move = moveOf(live);
  if (move?.phase !== 'Checking') return done;
  if (move.answer?.refusal) throw refused(live, move.answer.refusal);
  return move.answer ? done : waitingFor(`the Pawl of Seed ${move.to} to read snapshot ${move.snapshot}`);
}

/** From here on admission refuses a deletion, which would find extensions that have let go. */
export async function beginLeaving(deps: ShootDependencies, live: Shoot): Promise<void> {
  if (!isInPhase(live, 'Checking')) return;
  await checkDestination(deps, live);
  await editMove(deps, live, (move, current): Move => {
    if (moveTypeOf(current) !== 'Migrate' || current.spec.seedName !== move.to || !checkAnswer(current).done)
      throw stalePlan('the move was changed or called off');
    return { from: move.from, to: move.to, phase: 'Leaving' };
  });
}

/** Nothing starts the API server again in this phase, so one snapshot holds every acknowledged write. */
export async function takeLastSnapshot(deps: ShootDependencies, scope: Described): Promise<WaitResult> {
  const move = moveOf(scope.live);
  if (move?.phase !== 'Leaving' || move.snapshot) return done;
  const stopped = await stopApiServer(deps, scope.live);
  return stopped.done ? recordSnapshot(deps, scope) : stopped;
}

/** Looks again at what earlier steps did, because the other seed relies on it from the next write on. */
async function assertStopped({ seed }: ShootDependencies, live: Shoot): Promise<void> {
  const place = shootNamesOf(live);
  const active = (await listExtensionObjects(seed, place)).filter((object) => !isMigrated(object));
  const running = await Promise.all(
    components.map(async (component) => {
      const workload = await readWorkload(seed, place, component);
      return workload && replicasOf(workload) > 0
        ? [workload]
        : (await readPods(seed, place, component)).filter(isLive);
    }),
  );
  const [first] = [...running.flat(), ...active];
  if (first)
    throw new PawlError(
      'Conflict',
      `${describe(first)} is active again, so the shoot may have changed: move it back, and then move it anew`,
    );
}

export async function handOver(deps: ShootDependencies, ref: ShootRef, start: Start): Promise<void> {
  const { garden, settings, events } = deps;
  const live = assertOwned(await readShoot(garden, ref), settings.seedName);
  await assertStopped(deps, live);
  await assertStillOwner();
  const handed = await editStatus(garden, refOf(live), (current) => {
    const ready = isInPhase(current, 'Leaving', 'Restoring') && moveOf(current)?.snapshot;
    if (!ready || moveTypeOf(assertOwned(current, settings.seedName)) !== 'Migrate')
      throw stalePlan('the move was called off');
    return succeededStatus(current, start, false, new Date());
  });
  await events.normal(handed, 'MigrationPrepared', handed.status?.lastOperation?.description ?? '');
}
