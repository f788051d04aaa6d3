import type { NotificationActivities } from '../../activities/rollout/notifications.js';
import type { Plan } from '../../engine/operation.js';
import { rolloutIdParts } from '../../operations/rollout/rules/plan.js';
import { workflowFor } from '../runner/run.js';

/** Slack takes one message a second. */
const pauseMs = 1000;

export const notification = workflowFor<Plan, NotificationActivities, never>({
  idParts: rolloutIdParts,
  steps: (_plan, ref) => [
    {
      id: 'send',
      name: "Send to the policy's webhook",
      run: ({ advance }) =>
        advance(async (work) => {
          const left = await work.sendNotification(ref);
          return left > 0
            ? { done: false, waitingFor: `${left} more to send`, pauseMs }
            : { done: true, value: undefined };
        }),
    },
  ],
});
