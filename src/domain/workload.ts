import type { Condition, Kind, KubeObject } from '../kube/types.js';
import { isKind, kinds } from './objects.js';

export type WorkloadState = 'Ready' | 'Processing' | 'Error';

interface Workload extends KubeObject {
  spec?: { replicas?: number; updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } } };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    conditions?: Condition[];
  };
}

interface Pod extends KubeObject {
  status?: {
    containerStatuses?: { started?: boolean; ready?: boolean; state?: { waiting?: { reason?: string } } }[];
  };
}

export const isWorkload = (object: Kind): boolean =>
  isKind(object, kinds.Deployment) || isKind(object, kinds.StatefulSet);

const rollingReasons = [
  'NewReplicaSetAvailable',
  'FoundNewReplicaSet',
  'NewReplicaSetCreated',
  'ReplicaSetUpdated',
];

function deploymentState({ spec, status }: Workload): WorkloadState {
  const isTrue = (type: string): Condition | undefined =>
    status?.conditions?.find((condition) => condition.type === type && condition.status === 'True');
  const reason = isTrue('Progressing')?.reason ?? '';
  if (!rollingReasons.includes(reason)) return 'Error';
  // Conditions can still describe the old pods, so the counts must show that only new ones are left.
  const updated = status?.updatedReplicas ?? 0;
  const replaced = updated >= (spec?.replicas ?? 1) && (status?.replicas ?? 0) <= updated;
  return reason === 'NewReplicaSetAvailable' && isTrue('Available') && replaced ? 'Ready' : 'Processing';
}

function statefulSetState({ spec, status }: Workload, pods: Pod[]): WorkloadState {
  const wanted = spec?.replicas ?? 1;
  const { type, rollingUpdate } = spec?.updateStrategy ?? {};
  const rolled = type === 'OnDelete' ? 0 : wanted - (rollingUpdate?.partition ?? 0);
  const updated = (status?.updatedReplicas ?? 0) >= rolled;
  if ((status?.readyReplicas ?? 0) >= wanted) return updated ? 'Ready' : 'Processing';
  const [container] = pods.flatMap((pod) => pod.status?.containerStatuses ?? []);
  if (container?.started) return container.ready && updated ? 'Ready' : 'Processing';
  // A pod that has not been tried yet has not failed.
  const waiting = container?.state?.waiting?.reason ?? '';
  return !container || ['ContainerCreating', 'PodInitializing'].includes(waiting) ? 'Processing' : 'Error';
}

/** What a Deployment says is wrong with it. Being unavailable is in order until its rollout has ended. */
export function troubleOf({ metadata, status }: Workload): string | undefined {
  if ((status?.observedGeneration ?? 0) < (metadata.generation ?? 1)) return undefined;
  const find = (type: string, value: string): Condition | undefined =>
    status?.conditions?.find((condition) => condition.type === type && condition.status === value);
  const rolledOut = find('Progressing', 'True')?.reason === 'NewReplicaSetAvailable';
  const unavailable = rolledOut ? find('Available', 'False') : undefined;
  return (find('ReplicaFailure', 'True') ?? find('Progressing', 'False') ?? unavailable)?.message;
}

/** Only a StatefulSet that is short of ready replicas is judged by its pods. */
export const needsPods = (workload: Workload): boolean =>
  isKind(workload, kinds.StatefulSet) &&
  (workload.status?.readyReplicas ?? 0) < (workload.spec?.replicas ?? 1);

export function workloadState(workload: Workload, pods: KubeObject[] = []): WorkloadState {
  if ((workload.status?.observedGeneration ?? 0) < (workload.metadata.generation ?? 1)) return 'Processing';
  return isKind(workload, kinds.Deployment) ? deploymentState(workload) : statefulSetState(workload, pods);
}
