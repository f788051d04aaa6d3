import type { WiringWaits } from '../../activities/webhook/backend.js';
import type { UnwireActivities } from '../../activities/webhook/unwire.js';
import type { WireActivities } from '../../activities/webhook/wire.js';
import { type ObjectRef, stalePlan } from '../../engine/operation.js';
import type { WiringPlan, WiringTask } from '../../operations/webhook/rules/types.js';
import { workflowFor } from '../runner/run.js';
import { inOrder, type Step } from '../runner/step.js';

type Activities = WireActivities & UnwireActivities;
type WiringStep = Step<Activities, WiringWaits>;

const backendTimeoutMs = 5 * 60_000;
const recoveryTimeoutMs = 60_000;

/** The order is: certificates, Service, a ready backend, the configuration, removing the legacy one. */
function wire({ tasks, generation, inputs, heldUpBy, dueAt }: WiringPlan, ref: ObjectRef): WiringStep[] {
  const write = (
    id: WiringTask,
    name: string,
    activity: keyof WireActivities,
    after: WiringTask[],
  ): WiringStep => ({
    id,
    name,
    after,
    key: inputs,
    async run({ work, sleepUntil }) {
      for (;;) {
        const outcome = await work[activity](ref, generation);
        if (outcome === 'done') return;
        if (outcome === 'outdated') throw stalePlan('the WebhookWiring changed');
        await sleepUntil(outcome.notBefore, 'the API servers are given time to trust the new CA');
      }
    },
  });
  const certificates: WiringTask[] = ['finalizer', 'authority', 'trust'];
  const route: WiringTask[] = ['service', 'bridge'];
  // A repair of the route or the configuration does not wait for the end of a CA's rotation.
  const steps: WiringStep[] = [
    { ...write('finalizer', 'Add the finalizer', 'addWiringFinalizer', []), milestone: true },
    write('disconnect', 'Remove the webhooks that are no longer wanted', 'removeUnwantedWebhooks', []),
    write('authority', 'Make or renew the CA', 'ensureWebhookAuthority', ['finalizer']),
    write('trust', 'Publish the CA bundle', 'publishWebhookTrust', ['finalizer', 'authority']),
    write('serving', 'Issue the serving certificate', 'issueWebhookCertificate', certificates),
    {
      ...write('service', 'Apply the Service', 'applyWebhookService', ['finalizer']),
      notBefore: ['serving'],
    },
    write('bridge', 'Bridge the hosted cluster', 'applyHostedBridge', ['finalizer', 'service']),
    {
      id: 'backend',
      name: 'Wait for the backend',
      after: [...certificates, 'serving', ...route],
      key: inputs,
      run: ({ until }) => until((waits) => waits.awaitWebhookBackend(ref), { timeoutMs: backendTimeoutMs }),
    },
    write('configuration', 'Apply the webhook configuration', 'applyWebhookConfiguration', [
      ...certificates,
      'backend',
    ]),
    write('legacy', 'Remove the legacy configuration', 'removeLegacyConfiguration', [
      'backend',
      'configuration',
    ]),
    write('prune', 'Remove the unused route', 'pruneWebhookRoute', [
      'disconnect',
      'backend',
      'configuration',
    ]),
    // Nothing comes after this, so a backend that has stopped holds up no repair.
    {
      id: 'recovery',
      name: 'Wait for the backend to come back',
      notBefore: ['serving', ...route, 'configuration'],
      run: ({ until }) => until((waits) => waits.awaitWebhookBackend(ref), { timeoutMs: recoveryTimeoutMs }),
    },
  ];
  const needed = steps.filter(({ id }) => tasks.includes(id as WiringTask));
  if (!heldUpBy) return needed;
  // A change of the CRD ends this with a signal. Until then, certificates are renewed when due.
  const holding: WiringStep = {
    id: 'conversion',
    name: 'Wait until no CRD needs the conversion',
    notBefore: needed.map(({ id }) => id),
    async run(context) {
      await context.sleepUntil(dueAt, heldUpBy);
      context.replan();
    },
  };
  return [...needed, holding];
}

const free = (ref: ObjectRef): WiringStep => ({
  id: 'free',
  name: 'Take the webhook out of the way',
  async run(context) {
    await context.work.freeWebhook(ref, undefined);
    context.replan();
  },
});

/** The configuration goes first, so that no request is sent to a Service that has gone. */
const unwire = (ref: ObjectRef): WiringStep[] =>
  inOrder<Activities, WiringWaits>(
    {
      id: 'disconnect',
      name: 'Remove the webhook configuration',
      milestone: true,
      run: ({ work }) => work.disconnectWebhook(ref),
    },
    {
      id: 'delete',
      name: 'Delete the Service and Secrets',
      run: ({ work }) => work.deleteWebhookObjects(ref),
    },
    { id: 'release', name: 'Remove the finalizer', run: ({ work }) => work.removeWiringFinalizer(ref) },
  );

/** Makes a backend's webhooks reachable and keeps it so. The plan says when a renewal is due. */
export const webhook = workflowFor<WiringPlan, Activities, WiringWaits>({
  steps(plan, ref) {
    if (plan.tasks.includes('free')) return [free(ref)];
    if (plan.operation === 'Wire' || plan.heldUpBy) return wire(plan, ref);
    return plan.tasks.length > 0 ? unwire(ref) : [];
  },
  // Replan after each failure, so that a failing step cannot hide a renewal that has become due.
  replanAfterFailures: 1,
});
