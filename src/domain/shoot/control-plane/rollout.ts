import type { Condition, KubeObject } from '../../../kube/types.js';

/** A Deployment or a StatefulSet. */
export interface Workload extends KubeObject {
  spec?: { replicas?: number; template?: unknown };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    readyReplicas?: number;
    currentRevision?: string;
    updateRevision?: string;
    conditions?: Condition[];
  };
}

export interface Pod extends KubeObject {
  status?: {
    phase?: string;
    containerStatuses?: { state?: { waiting?: { reason?: string } } }[];
  };
}

export const replicasOf = (workload: Workload | undefined): number => workload?.spec?.replicas ?? 0;

export const isLive = (pod: Pod): boolean => !['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');

const conditionOf = (workload: Workload, type: string): Condition | undefined =>
  workload.status?.conditions?.find((condition) => condition.type === type);

/** Why the workload does not serve, whichever version its pods are of. */
export function whyUnhealthy(workload: Workload): string | undefined {
  const [wanted, ready] = [replicasOf(workload), workload.status?.readyReplicas ?? 0];
  if (wanted === 0) return 'it is scaled to 0';
  const serving =
    workload.kind === 'Deployment' ? conditionOf(workload, 'Available')?.status === 'True' : ready >= wanted;
  return serving ? undefined : `${ready} of ${wanted} pods are ready`;
}

/** Why the workload's pods are not yet exactly those that its spec asks for. */
export function whyNotRolledOut(workload: Workload, pods: Pod[]): string | undefined {
  const { status = {}, metadata } = workload;
  if ((status.observedGeneration ?? 0) < (metadata.generation ?? 0))
    return 'its new spec has not been observed';

  const wanted = replicasOf(workload);
  const live = Math.max(status.replicas ?? 0, pods.filter(isLive).length);
  if (wanted === 0) return live > 0 ? `${live} pods are still there` : undefined;

  const progressing = conditionOf(workload, 'Progressing');
  const finished =
    workload.kind === 'Deployment'
      ? progressing?.status === 'True' && progressing.reason === 'NewReplicaSetAvailable'
      : status.currentRevision === status.updateRevision;
  const updated = status.updatedReplicas ?? 0;
  const problem =
    whyUnhealthy(workload) ??
    (updated < wanted ? `${updated} of ${wanted} pods are updated` : undefined) ??
    (live === wanted ? undefined : `there are ${live} pods instead of ${wanted}`) ??
    (finished ? undefined : 'its rollout has not finished');
  const cause = containerTrouble(pods) ?? (progressing?.status === 'False' ? progressing.reason : undefined);
  return problem && cause ? `${problem} (${cause})` : problem;
}

const containerTrouble = (pods: Pod[]): string | undefined =>
  pods.flatMap((pod) => pod.status?.containerStatuses ?? []).find(({ state }) => state?.waiting?.reason)
    ?.state?.waiting?.reason;
