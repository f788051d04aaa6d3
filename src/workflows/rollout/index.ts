import type { RolloutActivities } from '../../activities/rollout/index.js';
import { type ObjectRef, stalePlan } from '../../engine/operation.js';
import { type Position, rolloutIdParts, type RolloutPlan } from '../../operations/rollout/rules/plan.js';
import type { Verb } from '../../operations/rollout/rules/types.js';
import { PawlError } from '../../lib/errors.js';
import { workflowFor } from '../runner/run.js';
import { inOrder, type Step, type StepContext } from '../runner/step.js';

type RolloutStep = Step<RolloutActivities, never>;

const lastStepNames = { Rollout: 'catch up clusters', Rollback: 'roll back', Abort: 'record the abort' };

const orders: Record<Verb, string> = {
  pause: 'Let no further cluster begin. Data, if any: a reason in double quotes',
  resume: 'Carry on after a pause or a halt',
  approve: 'Let the wave that is waiting go ahead',
  abort: 'Reject the version, and leave every cluster as it is. To take clusters back, send rollback instead',
  rollback: 'Reject the version, and take back the clusters that run it',
};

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
        context.advise(last.advice ?? {});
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
  signals: orders,
  steps: rolloutSteps,
});
