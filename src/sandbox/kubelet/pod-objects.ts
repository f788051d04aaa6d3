import { kinds } from '../../domain/objects.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { digestOf } from '../../support/digest.js';
import { asSandbox, type Health, type PodPlan, type PodSpec, type Workload } from './types.js';

export const ownerLabel = 'sandbox.pawl.dev/workload';
const revisionLabel = 'pod-template-hash';

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: { containerStatuses?: { ready: boolean }[] };
}

export const listPods = (client: KubeClient, { metadata }: Workload): Promise<Pod[]> =>
  client.list<Pod>(kinds.Pod, {
    namespace: metadata.namespace,
    labels: { [ownerLabel]: metadata.uid ?? '' },
  });

export const planOf = ({ metadata, status }: Pod): PodPlan => ({
  name: metadata.name,
  revision: metadata.labels?.[revisionLabel] ?? '',
  health: { state: status?.containerStatuses?.[0]?.ready ? 'ready' : 'starting' },
});

function podOf(workload: Workload, { name, revision }: PodPlan): Pod {
  const { apiVersion, kind, metadata, spec } = workload;
  const uid = metadata.uid ?? '';
  return {
    ...kinds.Pod,
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { ...spec.template.metadata?.labels, [ownerLabel]: uid, [revisionLabel]: revision },
      ownerReferences: [{ apiVersion, kind, name: metadata.name, uid, controller: true }],
    },
    // Only what status and Pod Security need: the rest can refer to things that no controller makes here.
    spec: {
      securityContext: spec.template.spec.securityContext,
      containers: spec.template.spec.containers.map(({ name, image, securityContext }) => ({
        name,
        image,
        securityContext,
      })),
    },
  };
}

function podStatus(pod: Pod, { state, reason, message }: Health): object {
  const ready = state === 'ready';
  const started = state !== 'failing';
  return {
    phase: started || reason === 'CrashLoopBackOff' ? 'Running' : 'Pending',
    conditions: [
      { type: 'Ready', status: ready ? 'True' : 'False', lastProbeTime: null, lastTransitionTime: null },
    ],
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({
      ...{ name, image, imageID: '', ready, started, restartCount: 0, lastState: {} },
      state: started
        ? { running: { startedAt: pod.metadata.creationTimestamp } }
        : { waiting: { reason, message } },
    })),
  };
}

/** Makes the workload's Pod objects match the plan. None has a node, so each is deleted at once. */
export async function writePods(
  client: KubeClient,
  workload: Workload,
  existing: Pod[],
  plans: PodPlan[],
): Promise<void> {
  const fits = (pod: Pod, plan: PodPlan): boolean =>
    pod.metadata.name === plan.name && planOf(pod).revision === plan.revision;
  const surplus = existing.filter((pod) => !plans.some((plan) => fits(pod, plan)));
  await mapLimited(surplus, 4, (pod) => client.delete(pod, { uid: pod.metadata.uid }));

  await mapLimited(plans, 4, async (plan) => {
    const pod =
      existing.find((each) => fits(each, plan)) ??
      (await client.create<Pod>(podOf(workload, plan), asSandbox));
    const status = { ...pod.status, ...podStatus(pod, plan.health) };
    if (digestOf(status) === digestOf(pod.status)) return;
    await client.replace({ ...pod, status }, { ...asSandbox, subresource: 'status' });
  });
}
