// The source's half of a move. The destination's half is the reconcile flow, under the type Restore.
import { extensionTargets, type ExtensionTarget } from '../../operations/shoot/rules/extensions/targets.js';
import type { ShootOperation, ShootPlan, ShootRef } from '../../operations/shoot/rules/plan.js';
import type { MoveDuty } from '../../operations/shoot/rules/types.js';
import { actionsFor, exchange, write, type Exchange } from './actions.js';
import { migrateNames } from './names.js';
import { graphOf, skipping, startOf, task, type Action, type ShootStep, type Task } from './tasks.js';

function checks(shoot: ShootRef, run: ShootOperation): Task[] {
  const { wait, advance } = actionsFor(shoot, run);
  const destination = write((work) => work.checkMoveDestination(shoot));
  const trial: Action = async (context) => {
    await advance(10, (work) => work.offerTrialSnapshot(shoot))(context);
    await wait(10, (waits) => waits.awaitMoveAnswer(shoot))(context);
  };
  const leave = write((work) => work.beginLeavingSeed(shoot));
  const restKyma = write((work) => work.restMovingKyma(shoot));
  return [
    task('destination', [], destination),
    task('trial', ['destination'], trial),
    task('leave', ['trial'], leave),
    task('kymaAccess', ['leave'], restKyma, !run.kymaAccess),
  ];
}

export function migrateSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const { wait, advance } = actionsFor(shoot, run);
  const migration = (...targets: ExtensionTarget[]): Exchange =>
    exchange(
      (work) => work.migrateShootExtensions(shoot, targets),
      wait(Math.max(...targets.map((target) => extensionTargets[target].timeoutMs)) / 60_000, (waits) =>
        waits.awaitShootExtensionsMigrated(shoot, targets),
      ),
    );
  const machines = migration('network', 'operatingSystemConfigs', 'worker');
  const extensions = migration('extensions');
  const components = migration('controlPlane');
  const infrastructure = migration('infrastructure');
  const records = migration('internalDns', 'externalDns');
  const stopApiServer = advance(5, (work) => work.stopShootApiServer(shoot));
  const snapshot = advance(10, (work) => work.takeLastShootSnapshot(shoot));
  const stopEtcd = advance(5, (work) => work.stopShootEtcd(shoot));
  const persist = write((work) => work.persistShootState(shoot));
  // A destination that has accepted no write hands the shoot back, and the source still has the data.
  const handsBack = run.movePhase === 'Restoring';
  const tasks = [
    ...skipping(handsBack, checks(shoot, run)),
    ...skipping(!run.workers, [
      task('machines', ['kymaAccess'], machines.ask),
      task('machinesMigrated', ['machines'], machines.answer),
    ]),
    task('extensions', ['kymaAccess'], extensions.ask),
    task('extensionsMigrated', ['extensions'], extensions.answer),
    ...skipping(!run.workers, [
      task('components', ['machinesMigrated', 'extensionsMigrated'], components.ask),
      task('componentsMigrated', ['components'], components.answer),
    ]),
    task('apiServerStopped', ['componentsMigrated'], stopApiServer),
    ...skipping(!run.workers, [
      task('infrastructure', ['apiServerStopped'], infrastructure.ask),
      task('infrastructureMigrated', ['infrastructure'], infrastructure.answer),
    ]),
    task('records', ['apiServerStopped'], records.ask),
    task('recordsMigrated', ['records'], records.answer),
    task('lastSnapshot', ['apiServerStopped'], snapshot, handsBack),
    task('etcdStopped', ['lastSnapshot'], stopEtcd),
    task('state', ['infrastructureMigrated', 'recordsMigrated'], persist),
  ];
  return graphOf(shoot, run, tasks, migrateNames, async ({ work, replan }) => {
    await work.handShootOver(shoot, startOf(run));
    replan();
  });
}

const duties: Record<MoveDuty, (shoot: ShootRef) => Pick<ShootStep, 'name' | 'run'>> = {
  answer: (shoot) => ({
    name: 'Checking that this seed can restore the shoot',
    run: ({ work }) => work.answerTrialSnapshot(shoot),
  }),
  release: (shoot) => ({
    name: 'Deleting shoot namespace in Seed',
    run: ({ advance }) => advance((work) => work.releaseMovedShoot(shoot), { timeoutMs: 15 * 60_000 }),
  }),
};

/** What a seed does for a shoot that is not its own. */
export const dutyStep = ({ shoot, plannedAt }: ShootPlan, duty: MoveDuty): ShootStep => ({
  id: duty,
  key: plannedAt,
  ...duties[duty](shoot),
});
