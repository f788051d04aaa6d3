// Where the workload controllers and the stand-in kubelet would end up, without the way there.
import { randomUUID } from 'node:crypto';
import { isKind, kinds, referenceTo, stampCondition, timestamp } from '../../lib/kube/objects.js';
import type { Condition, Kind, KubeObject } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { activitiesOf } from '../kubelet/activity.js';
import { nodeNames } from '../kubelet/nodes.js';
import { podStatus } from '../kubelet/pod-status.js';
import { isToldToCrash } from '../kubelet/pods.js';
import { revisionAnnotation, workloadKinds, type Pod, type Workload } from '../kubelet/types.js';

export const isSimulatedWorkload = (object: KubeObject): object is Workload =>
  object.kind !== 'ReplicaSet' && Object.values(workloadKinds).some((kind) => isKind(object, kind));

function dependentOf(
  owner: KubeObject,
  kind: Kind,
  name: string,
  labels: Record<string, string>,
): KubeObject {
  const { namespace } = owner.metadata;
  const reference = { ...referenceTo(owner), controller: true };
  return { ...kind, metadata: { name, namespace, uid: randomUUID(), labels, ownerReferences: [reference] } };
}

function statusOf(workload: Workload, revision: string, phase: string | undefined, well: boolean): object {
  const now = new Date();
  const holds = (type: string, reason: string, status: Condition['status'] = 'True'): Condition =>
    stampCondition({ type, status, reason }, workload.status?.conditions, now);
  if (workload.kind === 'Job') {
    const startTime = workload.status?.startTime ?? timestamp(now);
    if (well) return { startTime, succeeded: 1, conditions: [holds('Complete', 'CompletionsReached')] };
    if (phase !== 'Failed') return { startTime, active: 1 };
    const message = 'Job has reached the specified backoff limit';
    return { startTime, failed: 1, conditions: [{ ...holds('Failed', 'BackoffLimitExceeded'), message }] };
  }

  const observedGeneration = workload.metadata.generation;
  const replicas = workload.kind === 'DaemonSet' ? nodeNames.length : (workload.spec.replicas ?? 1);
  const ready = well ? replicas : 0;
  if (workload.kind === 'DaemonSet') {
    return {
      ...{ observedGeneration, numberReady: ready, numberAvailable: ready, numberMisscheduled: 0 },
      ...{ desiredNumberScheduled: replicas, currentNumberScheduled: replicas },
      updatedNumberScheduled: replicas,
    };
  }
  const counts = { replicas, updatedReplicas: replicas, readyReplicas: ready, availableReplicas: ready };
  if (workload.kind === 'StatefulSet') {
    const currentRevision = well ? revision : (workload.status?.currentRevision ?? revision);
    return { observedGeneration, ...counts, currentRevision, updateRevision: revision };
  }
  const conditions = well
    ? [holds('Available', 'MinimumReplicasAvailable'), holds('Progressing', 'NewReplicaSetAvailable')]
    : [holds('Available', 'MinimumReplicasUnavailable', 'False'), holds('Progressing', 'ReplicaSetUpdated')];
  return { observedGeneration, ...counts, conditions };
}

/**
 * The workload with its status. One that is not well also gets one pod that shows why, and a Deployment the
 * ReplicaSet between them. `lastPod` lives on if its template does.
 */
export function outcomeOf(
  workload: Workload,
  lastPod: Pod | undefined,
  ageMs: number,
): { objects: KubeObject[]; changesInMs?: number } {
  const { kind, metadata, spec } = workload;
  const hash = digestOf(spec.template, 10);
  const revision = `${metadata.name}-${hash}`;
  const hashLabel: Record<string, string> =
    kind === 'Deployment' ? { 'pod-template-hash': hash } : { 'controller-revision-hash': revision };
  const labels = { ...spec.template.metadata?.labels, ...hashLabel };
  const set =
    kind === 'Deployment' ? dependentOf(workload, workloadKinds.ReplicaSet, revision, labels) : undefined;

  const made = dependentOf(set ?? workload, kinds.Pod, `${revision}-0`, labels);
  const kept = lastPod?.metadata.name === made.metadata.name ? lastPod : undefined;
  const { uid, creationTimestamp } = (kept ?? made).metadata;
  const pod: Pod = {
    ...made,
    metadata: { ...made.metadata, uid, creationTimestamp, annotations: spec.template.metadata?.annotations },
    spec: { ...spec.template.spec, nodeName: nodeNames[0] },
    status: kept?.status,
  };
  const activities = activitiesOf(pod, { ageMs, workloadCrashes: isToldToCrash(workload) });
  pod.status = podStatus(pod, activities, new Date());

  const { phase } = pod.status;
  const well =
    spec.replicas === 0 || phase === 'Succeeded' || activities.main.every(({ is }) => is === 'ready');
  const settled = {
    ...workload,
    metadata: { ...metadata },
    status: statusOf(workload, revision, phase, well),
  };
  if (well) return { objects: [settled] };
  if (set) {
    set.metadata.annotations = { [revisionAnnotation]: String(metadata.generation) };
    settled.metadata.annotations = { ...metadata.annotations, ...set.metadata.annotations };
  }
  return { objects: [settled, ...(set ? [set] : []), pod], changesInMs: activities.changesInMs };
}
