import {
  chorePrefix,
  initializeTask,
  type Chore,
  type ShootPlan,
} from '../../operations/shoot/rules/plan.js';
import type { LastError } from '../../operations/shoot/rules/types.js';
import { blocked } from '../runner/step.js';
import { deleteSteps } from './delete.js';
import { dutyStep, migrateSteps } from './migrate.js';
import { reconcileSteps } from './reconcile.js';
import type { ShootStep } from './tasks.js';

const flows = {
  reconcile: reconcileSteps,
  migrate: migrateSteps,
  delete: deleteSteps,
  forceDelete: deleteSteps,
};

const choreNames: Record<Chore, string> = {
  schedule: 'Following the hibernation schedule',
  maintenance: 'Maintaining the shoot',
  kymaAccess: "Renewing the Kyma's access secret",
  cluster: 'Refreshing the Cluster object',
};

const choreStep = ({ shoot, plannedAt }: ShootPlan, chore: Chore): ShootStep => ({
  id: `${chorePrefix}${chore}`,
  name: choreNames[chore],
  // A chore that is due again must run again, so each plan gives it a new key.
  key: plannedAt,
  async run({ work, replan }) {
    await work.doShootChore(shoot, chore);
    if (chore !== 'cluster') replan();
  },
});

/** Blocks all steps behind the failed ones. Finished steps stay listed, so that a retry resumes here. */
function halted(steps: ShootStep[], errors: LastError[]): ShootStep[] {
  const failed = steps.flatMap((step): ShootStep[] => {
    const error = errors.find(({ taskID }) => taskID === (step.id === initializeTask ? step.id : step.name));
    if (!error) return [];
    const message = error.description.replace(`task "${step.name}" failed: `, '');
    return [{ ...step, after: [], blockedBy: { errorClass: 'Failed', message, codes: error.codes } }];
  });
  if (failed.length === 0) {
    const message = errors.map(({ description }) => description).join('; ') || 'the last operation failed';
    failed.push(blocked('failed', 'Last operation', { errorClass: 'Failed', message }));
  }
  const ids = failed.map(({ id }) => id);
  const others = steps.filter(({ id }) => !ids.includes(id));
  return [...failed, ...others.map((step) => ({ ...step, after: ids }))];
}

export function shootSteps(plan: ShootPlan): ShootStep[] {
  const { shoot, run } = plan;
  const chores = plan.chores.map((chore) => choreStep(plan, chore));
  if (plan.duty) return [dutyStep(plan, plan.duty)];
  if (!run) return chores;
  const steps = flows[run.flow](shoot, run);
  return [...(run.failedWith ? halted(steps, run.failedWith) : steps), ...chores];
}
