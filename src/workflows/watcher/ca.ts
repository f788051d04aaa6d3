import type { AuthorityActivities } from '../../activities/watcher/authority-handler.js';
import type { GatedRotationActivities } from '../../activities/watcher/gated-rotation.js';
import type { AuthorityPlan } from '../../operations/watcher/rules/authority.js';
import type { GatedRotation } from '../../operations/watcher/rules/gated-rotation.js';
import type { Stage } from '../../operations/watcher/rules/rotation-record.js';
import { workflowFor } from '../runner/run.js';
import { inOrder, type Step } from '../runner/step.js';
import { stalePlan } from '../../engine/operation.js';

type Activities = AuthorityActivities & GatedRotationActivities;
type CaStep = Step<Activities, never>;

/** Each change moves what is due next, so the run ends only on a plan with nothing in it. */
const change = (activity: keyof AuthorityActivities, name: string): CaStep => ({
  id: activity,
  name,
  async run({ work, replan }) {
    await work[activity]();
    replan();
  },
});

const switchGateway = (note = ''): CaStep =>
  change('switchGatewayCertificate', `Switch the gateway's certificate${note}`);

function checklist({ authority, reissuesPerMinute, notBefore, because }: GatedRotation): CaStep[] {
  if (because === 'Override') return [switchGateway(', forced by an override')];
  if (because === 'Expiry') return [switchGateway(', forced by its expiry')];
  const stage = (id: Stage, name: string): CaStep => ({
    id,
    name,
    run: ({ advance }) =>
      advance(async (work) => {
        const round = await work.advanceCaRotation(authority, id);
        if (round === 'outdated') throw stalePlan('the CA changed');
        return round;
      }),
  });
  return [
    stage('Spreading', 'Spread trust in the new CA'),
    stage('Reissuing', `Reissue certificates, ${reissuesPerMinute} a minute`),
    stage('Confirming', 'Confirm that every runtime holds the new CA'),
    ...(notBefore ? [stage('Confirmed', 'Wait out the grace period')] : []),
    switchGateway(),
  ];
}

/**
 * Rotates the watcher's CA. Gated on evidence, one run goes through the whole checklist. Otherwise no run
 * stays open through the grace period: the plan says when one is due.
 */
export const ca = workflowFor<AuthorityPlan, Activities, never>({
  steps: ({ renew, trust, serve, rotation, resumeKey, inputs }) =>
    inOrder(
      renew && change('renewAuthority', 'Make a new CA'),
      trust && change('updateTrustBundle', "Update the gateway's trust bundle"),
      ...(rotation ? checklist(rotation) : [serve && switchGateway()]),
      // A finished step stands only for the Secrets that it saw.
    ).map((step) => ({ ...step, key: resumeKey && inputs })),
});
