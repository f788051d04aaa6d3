// A pod's status as a kubelet words it. Each time in it is kept from the stored status until its fact changes.
import { stampCondition, timestamp } from '../../lib/kube/objects.js';
import type { Condition } from '../../lib/kube/types.js';
import { hasInitialized, isSidecar, type Activities } from './activity.js';
import type { Activity, Container, ContainerStatus, Pod, PodStatus } from './types.js';

const backoffSecondsAfter = (restarts: number): number => Math.min(300, 10 * 2 ** (restarts - 1));

const asGoDuration = (seconds: number): string =>
  seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m${seconds % 60}s`;

/** When a container in CrashLoopBackOff is next restarted. */
function restartTimeOf(status: ContainerStatus | undefined): number | undefined {
  const finishedAt = status?.lastState.terminated?.finishedAt;
  if (!finishedAt || status.state.waiting?.reason !== 'CrashLoopBackOff') return undefined;
  return Date.parse(finishedAt) + backoffSecondsAfter(status.restartCount) * 1000;
}

export const nextRestartOf = ({ initContainerStatuses = [], containerStatuses = [] }: PodStatus): number =>
  Math.min(
    ...[...initContainerStatuses, ...containerStatuses].map((each) => restartTimeOf(each) ?? Infinity),
  );

function containerStatus(
  pod: Pod,
  { name, image }: Container,
  activity: Activity,
  now: Date,
): ContainerStatus {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const stored = [...initContainerStatuses, ...containerStatuses].find((each) => each.name === name);
  const { restartCount = 0, lastState = {} } = stored ?? {};
  const down = { name, image, imageID: '', ready: false, started: false, restartCount, lastState };
  const startedAt = stored?.state.running?.startedAt ?? timestamp(now);
  const times = { startedAt, finishedAt: timestamp(now) };

  switch (activity.is) {
    case 'waiting':
      return { ...down, state: { waiting: { reason: activity.reason, message: activity.message } } };
    case 'exited': {
      const { exitCode } = activity;
      const terminated = { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', ...times };
      return { ...down, state: { terminated: stored?.state.terminated ?? terminated } };
    }
    case 'crashing': {
      if (stored && now.getTime() < (restartTimeOf(stored) ?? 0)) return stored;
      const { name: podName, namespace, uid } = pod.metadata;
      const backoff = asGoDuration(backoffSecondsAfter(restartCount + 1));
      const message = `back-off ${backoff} restarting failed container=${name} pod=${podName}_${namespace}(${uid})`;
      return {
        ...down,
        restartCount: restartCount + 1,
        state: { waiting: { reason: 'CrashLoopBackOff', message } },
        lastState: { terminated: { exitCode: 1, reason: 'Error', message: activity.message, ...times } },
      };
    }
    default: {
      const [started, ready] = [activity.is !== 'starting', activity.is === 'ready'];
      return { ...down, started, ready, state: { running: { startedAt } } };
    }
  }
}

function phaseOf(pod: Pod, { init, main }: Activities): string {
  const failed = (activity: Activity): boolean => activity.is === 'exited' && activity.exitCode !== 0;
  if (init.some(failed)) return 'Failed';
  if (main.every(({ is }) => is === 'exited')) return main.some(failed) ? 'Failed' : 'Succeeded';
  return main.some(({ is }) => is === 'waiting') && pod.status?.phase !== 'Running' ? 'Pending' : 'Running';
}

/** The stored status with these conditions in it. Those of other writers stay. */
export function withConditions({ status }: Pod, conditions: Condition[], now: Date): PodStatus {
  const stored = status?.conditions ?? [];
  const stamped = conditions.map((each) => ({ lastProbeTime: null, ...stampCondition(each, stored, now) }));
  const added = stamped.filter(({ type }) => !stored.some((each) => each.type === type));
  const kept = stored.map((each) => stamped.find(({ type }) => type === each.type) ?? each);
  return { ...status, conditions: [...kept, ...added] };
}

function conditionOn(
  type: string,
  reason: string,
  adjective: string,
  lacking: { name: string }[],
): Condition {
  if (lacking.length === 0) return { type, status: 'True' };
  const message = `containers with ${adjective} status: [${lacking.map(({ name }) => name).join(' ')}]`;
  return { type, status: 'False', reason, message };
}

export function podStatus(pod: Pod, activities: Activities, now: Date): PodStatus {
  const { initContainers = [], containers } = pod.spec;
  const phase = phaseOf(pod, activities);
  const ended = { Succeeded: 'PodCompleted', Failed: 'PodFailed' }[phase];
  const containerStatuses = containers.map((container, index) =>
    containerStatus(pod, container, activities.main[index]!, now),
  );
  const initStatuses = initContainers.map((container, index) => ({
    ...containerStatus(pod, container, activities.init[index]!, now),
    ready: hasInitialized(activities.init[index]!),
  }));
  const sidecars = initStatuses.filter((_, index) => isSidecar(initContainers[index]!));
  const unready = (statuses: ContainerStatus[]): ContainerStatus[] => statuses.filter(({ ready }) => !ready);

  const conditions: Condition[] = [
    { type: 'PodScheduled', status: 'True' },
    { type: 'PodReadyToStartContainers', status: ended ? 'False' : 'True' },
    conditionOn('Initialized', 'ContainersNotInitialized', 'incomplete', unready(initStatuses)),
    ...['ContainersReady', 'Ready'].map((type): Condition => {
      if (ended) return { type, status: 'False', reason: ended };
      return conditionOn(type, 'ContainersNotReady', 'unready', unready([...sidecars, ...containerStatuses]));
    }),
  ];
  return {
    ...withConditions(pod, conditions, now),
    ...{ phase, containerStatuses, startTime: pod.status?.startTime ?? timestamp(now) },
    ...(initStatuses.length > 0 && { initContainerStatuses: initStatuses }),
  };
}
