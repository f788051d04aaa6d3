import type { RolloutActivities } from '../../activities/rollout/index.js';
import { type ObjectRef, stalePlan } from '../../engine/operation.js';
import { type Position, rolloutIdParts, type RolloutPlan } from '../../operations/rollout/rules/plan.js';
import { PawlError } from '../../lib/errors.js';
import { workflowFor } from '../runner/run.js';
import { inOrder, type Step, type StepContext } from '../runner/step.js';

type RolloutStep = Step<RolloutActivities, never>;

const lastStepNames = { Rollout: 'catch up clusters', Rollback: 'roll back', Abort: 'record the abort' };

function rolloutSteps(plan: RolloutPlan, ref: ObjectRef): RolloutStep[] {
  let { retried } = plan;

  /** Repeats rounds until `reached`. They slow down while nothing moves, and stop while nothing can. */
  async function roundsUntil(
    context: StepContext<RolloutActivities, never>,
    reached: (position: Position) => boolean,
  ): Promise<void> {
    for (;;) {
      let last!: Position;
      let rounds = 0;
      await context.advance(async (work) => {
        last = await work.advanceRollout(ref, retried);
        retried = undefined;
        if (last.shape !== plan.shape) throw stalePlan('the rollout has other steps now');
        const quicken = ++rounds > 2 && last.moved;
        const goesOn = last.busy && !last.problem && !reached(last) && !quicken;
        return goesOn ? { done: false, waitingFor: last.message } : { done: true, value: undefined };
      });
      if (last.problem)
        throw new PawlError(last.problem.errorClass, last.problem.message, { retryable: false });
      // The converged annotation must carry the time of the next window.
      if (last.over && last.dueAt !== plan.dueAt) throw stalePlan('the rollout is due at another time');
      if (reached(last)) return;
      if (!last.busy) await context.sleepUntil(last.dueAt, last.message);
    }
  }

  const waves = plan.waves.map(({ name, passed }): RolloutStep => ({
    id: `wave:${name}`,
    name: `${plan.version}: wave ${name}`,
    key: plan.shape,
    run: async (context) =>
      passed || roundsUntil(context, (position) => position.over || position.passed.includes(name)),
  }));
  return inOrder(
    ...waves,
    !!plan.version && {
      id: 'settle',
      name: `${plan.version}: ${lastStepNames[plan.operation]}`,
      key: plan.shape,
      run: (context) => roundsUntil(context, ({ over }) => over),
    },
  );
}

export const rollout = workflowFor<RolloutPlan, RolloutActivities, never>({
  idParts: rolloutIdParts,
  steps: rolloutSteps,
});
