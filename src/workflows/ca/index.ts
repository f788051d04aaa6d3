import type { AuthorityActivities } from '../../activities/watcher/authority-subject.js';
import type { AuthorityPlan } from '../../domain/watcher/authority.js';
import { workflowFor } from '../runner/run.js';
import { inOrder, type Step } from '../runner/step.js';

/** Each change moves what is due next, so the run ends only on a plan with nothing in it. */
const change = (activity: keyof AuthorityActivities, name: string): Step<AuthorityActivities, never> => ({
  id: activity,
  name,
  async run({ work, replan }) {
    await work[activity]();
    replan();
  },
});

/** Rotates the watcher's CA. No run stays open through the grace period: the plan says when one is due. */
export const ca = workflowFor<AuthorityPlan, AuthorityActivities, never>({
  steps: ({ renew, trust, serve }) =>
    inOrder(
      renew && change('renewAuthority', 'Make a new CA'),
      trust && change('updateTrustBundle', "Update the gateway's trust bundle"),
      serve && change('switchGatewayCertificate', "Switch the gateway's certificate"),
    ),
});
