// Explains from a pod's status what is wrong with it. The messages stay the same while a container restarts,
// so that a status which quotes them is not rewritten on every attempt.
import { conditionOf, holds, isDeleting } from '../objects.js';
import type { ContainerStatus, Pod, Unready } from './types.js';

const pullFailures = ['ErrImagePull', 'ImagePullBackOff'];
const startingReasons = ['ContainerCreating', 'PodInitializing'];

export const isLive = (pod: Pod): boolean => !['Succeeded', 'Failed'].includes(pod.status?.phase ?? '');

export const isServing = (pod: Pod): boolean => holds(pod, 'Ready') && !isDeleting(pod);

export function unreadySince(pod: Pod): number {
  const time = conditionOf(pod, 'Ready')?.lastTransitionTime ?? pod.metadata.creationTimestamp;
  return Date.parse(time ?? '') || Date.now();
}

/** A DaemonSet's pod names its node in an affinity until it is bound. */
export const nodeOf = ({ spec }: Pod): string | undefined =>
  spec?.nodeName ??
  spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms?.[0]
    ?.matchFields?.[0]?.values?.[0];

function faultOf({ state, lastState, restartCount }: ContainerStatus): string | undefined {
  const { waiting, terminated } = state ?? {};
  const { reason = '', exitCode } = terminated ?? lastState?.terminated ?? {};
  const exit = [reason === 'OOMKilled' && reason, exitCode !== undefined && `exit code ${exitCode}`];
  if (waiting?.reason === 'CrashLoopBackOff' || (terminated?.exitCode && restartCount))
    return ['CrashLoopBackOff', ...exit].filter(Boolean).join(', ');
  if (terminated?.exitCode) return exit.filter(Boolean).join(', ');
  if (!waiting?.reason || startingReasons.includes(waiting.reason)) return undefined;
  if (pullFailures.includes(waiting.reason)) return 'ImagePullBackOff';
  return waiting.message ? `${waiting.reason} (${waiting.message})` : waiting.reason;
}

/** A starting or exiting pod is fine. An unscheduled one is troubled, not failing: a node may be added. */
export function troubleOf(pod: Pod): Unready | undefined {
  if (isDeleting(pod) || holds(pod, 'Ready')) return undefined;
  const { initContainers = [], containers = [] } = pod.spec ?? {};
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  for (const status of [...initContainerStatuses, ...containerStatuses]) {
    const fault = faultOf(status);
    // The status may name the image by another tag of the same digest.
    const { image } = [...initContainers, ...containers].find(({ name }) => name === status.name) ?? status;
    if (fault)
      return { message: `${fault}, image ${image}`, troubled: true, failingSince: unreadySince(pod) };
  }
  const { status, reason, message } = conditionOf(pod, 'PodScheduled') ?? {};
  return status === 'False'
    ? { message: [reason, message].filter(Boolean).join(': '), troubled: true }
    : undefined;
}
