// What the Deployment and StatefulSet controllers would do, as pure rules.
import { stampCondition } from '../../domain/objects.js';
import type { Condition } from '../../kube/types.js';
import { digestOf } from '../../support/digest.js';
import { faults, type Health, type PodPlan, type Workload } from './types.js';

/** A real one is ten minutes. */
const progressDeadlineMs = 1000;

export const revisionOf = (workload: Workload): string => digestOf(workload.spec.template, 10);
export const replicasOf = (workload: Workload): number => workload.spec.replicas ?? 1;
export const isReady = (pod: PodPlan): boolean => pod.health.state === 'ready';
export const isCrashing = (workload: Workload): boolean =>
  workload.metadata.annotations?.[faults.crash] === 'true';

/** What keeps a template's pods from starting `ageMs` after it appeared, and when that will change. */
export function faultOf(workload: Workload, ageMs: number): { health: Health; inMs?: number } | undefined {
  const { metadata, spec } = workload.spec.template;
  const imageWith = (word: string): string | undefined =>
    spec.containers
      .map(({ image }) => image)
      .find((image) => /:[^/]*$/.exec(image ?? '')?.[0].includes(word));

  if (isCrashing(workload)) {
    return { health: { state: 'failing', reason: 'CrashLoopBackOff', message: 'told to crash' } };
  }
  if (imageWith('broken')) {
    const message = `Back-off pulling image "${imageWith('broken')}"`;
    const pastDeadline = ageMs >= progressDeadlineMs;
    return {
      health: { state: 'failing', reason: 'ImagePullBackOff', message, pastDeadline },
      inMs: pastDeadline ? undefined : progressDeadlineMs - ageMs,
    };
  }
  if (imageWith('never-starts')) return { health: { state: 'starting' } };
  const inMs = Number(metadata?.annotations?.[faults.readyAfter]) * 1000 - ageMs;
  return inMs > 0 ? { health: { state: 'starting' }, inMs } : undefined;
}

/** The pods that should exist, given the newest template's health and the older pods that still serve. */
export function planPods(workload: Workload, health: Health, older: PodPlan[]): PodPlan[] {
  const replicas = replicasOf(workload);
  const revision = revisionOf(workload);
  const pods = (count: number, prefix: string): PodPlan[] =>
    Array.from({ length: count }, (_, index) => ({ name: `${prefix}-${index}`, revision, health }));

  if (workload.kind === 'StatefulSet') {
    const all = pods(replicas, workload.metadata.name);
    if (health.state === 'ready') return all;
    // Pods are made from the first and replaced from the last, and one that is not ready halts both.
    const kept = older.filter(({ name }) => all.slice(0, -1).some((pod) => pod.name === name));
    return [...kept, ...all.filter((pod) => !kept.some(({ name }) => name === pod.name)).slice(0, 1)];
  }
  const all = pods(replicas, `${workload.metadata.name}-${revision}`);
  if (health.state === 'ready' || older.length === 0 || workload.spec.strategy?.type === 'Recreate')
    return all;
  return [...older.slice(0, replicas), ...all.slice(0, Math.ceil(replicas / 4))];
}

function deploymentConditions(workload: Workload, pods: PodPlan[], wasRolledOut: boolean): Condition[] {
  const replicas = replicasOf(workload);
  const revision = revisionOf(workload);
  const set = `ReplicaSet "${workload.metadata.name}-${revision}"`;
  const rolledOut = wasRolledOut || pods.every((pod) => pod.revision === revision && isReady(pod));

  const [available, progressing] = [
    pods.filter(isReady).length >= replicas - Math.floor(replicas / 4)
      ? ['True', 'MinimumReplicasAvailable', 'Deployment has minimum availability.']
      : ['False', 'MinimumReplicasUnavailable', 'Deployment does not have minimum availability.'],
    pods.some(({ health }) => health.pastDeadline)
      ? ['False', 'ProgressDeadlineExceeded', `${set} has timed out progressing.`]
      : rolledOut
        ? ['True', 'NewReplicaSetAvailable', `${set} has successfully progressed.`]
        : ['True', 'ReplicaSetUpdated', `${set} is progressing.`],
  ].map(([status, reason, message]) => ({ status, reason, message }));
  return [
    { type: 'Available', ...available },
    { type: 'Progressing', ...progressing },
  ] as Condition[];
}

/** Whether the stored status says that this very template has once been fully available. */
export const wasRolledOut = (workload: Workload): boolean =>
  workload.status?.conditions?.some(
    ({ reason, message }) => reason === 'NewReplicaSetAvailable' && message?.includes(revisionOf(workload)),
  ) ?? false;

/** The API server leaves these out, and a status is only written if it differs from the stored one. */
const withoutZeros = (counts: Record<string, number>): Record<string, number> =>
  Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));

export function statusOf(workload: Workload, pods: PodPlan[], now: Date): NonNullable<Workload['status']> {
  const revision = revisionOf(workload);
  const ready = pods.filter(isReady).length;
  const updatedReplicas = pods.filter((pod) => pod.revision === revision).length;
  const observedGeneration = workload.metadata.generation;

  if (workload.kind === 'StatefulSet') {
    const nameOf = (digest: string): string => `${workload.metadata.name}-${digest}`;
    const updateRevision = nameOf(revision);
    const currentRevision = pods.every(isReady)
      ? updateRevision
      : (workload.status?.currentRevision ?? updateRevision);
    const currentReplicas = pods.filter((pod) => nameOf(pod.revision) === currentRevision).length;
    return {
      ...{ observedGeneration, currentRevision, updateRevision },
      ...{ replicas: pods.length, availableReplicas: ready },
      ...withoutZeros({ readyReplicas: ready, currentReplicas, updatedReplicas }),
    };
  }
  return {
    observedGeneration,
    ...withoutZeros({
      replicas: pods.length,
      updatedReplicas,
      readyReplicas: ready,
      availableReplicas: ready,
      unavailableReplicas: pods.length - ready,
    }),
    conditions: deploymentConditions(workload, pods, wasRolledOut(workload))
      .map((condition) => stampCondition(condition, workload.status?.conditions, now))
      .map((condition) => ({ ...condition, lastUpdateTime: condition.lastTransitionTime })),
  };
}
