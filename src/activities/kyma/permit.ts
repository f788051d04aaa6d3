// The gate's part in a Kyma's run: checking a write against it, and waiting for or waking a rollout.
import { Context } from '@temporalio/activity';
import { pinnedRevision } from '../../operations/kyma/rules/module-pins.js';
import type { ReleaseTarget, RolloutNeed } from '../../operations/kyma/rules/plan.js';
import { namedRevision, revisionOf } from '../../operations/kyma/rules/revision.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import { type ObjectRef, stalePlan, type WaitResult } from '../../engine/operation.js';
import { applicantOf, permit } from '../../operations/rollout/rules/permit.js';
import {
  mandatoryChannel,
  recordIdOf,
  type Track,
  trackOfRef,
} from '../../operations/rollout/rules/types.js';
import { signalChanged } from '../../engine/temporal/signal.js';
import { done, pollUntil, waitingFor } from '../runner/waits.js';
import type { KymaDeps } from './deps.js';
import type { Gate } from '../../operations/rollout/rules/gate.js';

export const trackOf = ({ template, module, channel }: ReleaseTarget): Track => ({
  namespace: template.namespace,
  module,
  channel: channel ?? mandatoryChannel,
});

/** A plan may be older than an abort, a pin or a freeze, so `gate` is read again just before the write. */
export function assertPermitted(
  gate: Gate,
  kyma: Kyma,
  target: ReleaseTarget,
  manifest: Manifest | undefined,
): void {
  const { version, offered = version, module, channel, recovered, keep } = target;
  const revision = revisionOf(target);
  if (recovered && !manifest) return;
  const same = !!manifest && namedRevision(manifest) === revision;
  if (same && keep) return;
  const entry = channel ? kyma.status?.modules?.find(({ name }) => name === module) : undefined;
  const applicant = applicantOf(kyma, manifest, entry);
  const pinned = pinnedRevision(kyma, module, applicant.running);
  // Unless the gate chose it, a revision that is written again may have other content.
  const byGate = (): boolean =>
    same
      ? !!target.offered || !gate.frozen
      : permit(gate, { ...trackOf(target), version: offered }, applicant).revision === revision;
  const permitted = pinned ? revision === pinned && !!target.offered : byGate();
  if (!permitted) throw stalePlan(`${module} ${revision} is no longer admitted`);
}

export async function wakeRollouts(_deps: KymaDeps, ref: ObjectRef, rollouts: ObjectRef[]): Promise<void> {
  const { client, info } = Context.current();
  for (const rollout of rollouts)
    await signalChanged(client, info.taskQueue, rollout, `${ref.name} is behind`);
}

/** Ends once any of the records is no longer as the plan saw it. */
export const awaitRolloutRecords = (
  { controlPlane }: KymaDeps,
  _ref: ObjectRef,
  needs: RolloutNeed[],
): Promise<WaitResult> =>
  pollUntil(async () => {
    for (const { rollout, seen } of needs) {
      const record = await controlPlane.get(recordIdOf(trackOfRef(rollout)), { metadataOnly: true });
      if ((record?.metadata.resourceVersion ?? '') !== seen) return done;
    }
    return waitingFor(`waiting for the rollout ${needs[0]?.rollout.name} to let a version through`);
  });
