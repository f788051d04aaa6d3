// Decides whether a workload is Ready. Its replica counts decide, as in `kubectl rollout status` and kstatus,
// and its pods explain why it is not.
import { conditionOf, describe, holds, isDeleting, isKind, kinds } from '../objects.js';
import { isLive, isServing, nodeOf, troubleOf, unreadySince } from './pod.js';
import type { Pod, Pods, Unready, Workload } from './types.js';

const causesNamed = 5;

export const isObserved = ({ metadata, status }: Workload): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata.generation ?? 1);

const rolls = ({ spec }: Workload): boolean => spec?.updateStrategy?.type !== 'OnDelete';
const partitionOf = ({ spec }: Workload): number => spec?.updateStrategy?.rollingUpdate?.partition ?? 0;

function countsOf(workload: Workload): Record<'wanted' | 'toUpdate' | 'updated' | 'ready' | 'all', number> {
  const { spec, status = {} } = workload;
  if (isKind(workload, kinds.DaemonSet)) {
    const { desiredNumberScheduled: wanted = 0, updatedNumberScheduled = 0, numberAvailable = 0 } = status;
    const toUpdate = rolls(workload) ? wanted : 0;
    return { wanted, toUpdate, updated: updatedNumberScheduled, ready: numberAvailable, all: wanted };
  }
  const { updatedReplicas: updated = 0, availableReplicas: ready = 0, replicas: all = 0 } = status;
  const wanted = spec?.replicas ?? 1;
  return { wanted, toUpdate: rolls(workload) ? wanted - partitionOf(workload) : 0, updated, ready, all };
}

/** What the workload's own status says is missing. */
export function shortfallOf(workload: Workload): string | undefined {
  if (isDeleting(workload)) return 'it is being deleted';
  if (isKind(workload, kinds.Job))
    return holds(workload, 'Complete') || workload.spec?.suspend ? undefined : 'it has not completed';
  if (!isObserved(workload)) return 'its new spec has not been observed';
  const { wanted, toUpdate, updated, ready, all } = countsOf(workload);
  if (ready < wanted) return `${ready} of ${wanted} pods are ready`;
  if (updated < toUpdate) return `${updated} of ${wanted} pods are updated`;
  return all > wanted ? `there are ${all} pods instead of ${wanted}` : undefined;
}

/** Returns the reason if Kubernetes itself has marked the workload as failed. */
function verdictOn(workload: Workload): string | undefined {
  if (isKind(workload, kinds.Job))
    return holds(workload, 'Failed') ? (conditionOf(workload, 'Failed')?.reason ?? 'Failed') : undefined;
  const { reason } = conditionOf(workload, 'Progressing') ?? {};
  return isObserved(workload) && reason === 'ProgressDeadlineExceeded' ? reason : undefined;
}

/** A DaemonSet need not run on a node that is down, but that node can block its update on the others. */
function besideDownNodes(workload: Workload, { current, outdated, downNodes }: Pods): Unready | undefined {
  const isUp = (pod: Pod): boolean => !downNodes.includes(nodeOf(pod) ?? '');
  const good = [...current, ...(rolls(workload) ? [] : outdated)].filter(isUp);
  const stale = rolls(workload) ? outdated.filter(isUp) : [];
  const enough = good.length + downNodes.length >= countsOf(workload).wanted;
  if (good.length > 0 && enough && stale.length === 0 && good.every(isServing)) return undefined;
  return {
    message: `node ${downNodes[0]} is down`,
    troubled: true,
    nodeDown: [...good, ...stale].every(isServing),
  };
}

/** Returns undefined if the workload is Ready. Without `pods`, it goes by the workload's status alone. */
export function whyUnready(workload: Workload, pods?: Pods): Unready | undefined {
  const shortfall = shortfallOf(workload);
  if (!shortfall) return undefined;
  const isJob = isKind(workload, kinds.Job);
  const [trouble] = (pods?.current ?? [])
    .filter((pod) => (isJob || isLive(pod)) && !pods?.downNodes.includes(nodeOf(pod) ?? ''))
    .flatMap((pod) => troubleOf(pod) ?? [])
    .sort((a, b) => (a.failingSince ?? Number.MAX_VALUE) - (b.failingSince ?? Number.MAX_VALUE));
  const refusal = holds(workload, 'ReplicaFailure') && conditionOf(workload, 'ReplicaFailure')?.message;
  const cause = trouble?.message ?? (refusal || (workload.spec?.paused && 'it is paused') || undefined);

  const verdict = verdictOn(workload);
  if (verdict) return { message: `${verdict}: ${cause ?? shortfall}`, troubled: true, failingSince: 0 };
  // A Job retries failed pods by design, so only its Failed condition counts as a failure.
  const retried = isJob && trouble?.message.includes('exit code');
  if (cause)
    return { message: cause, troubled: true, failingSince: retried ? undefined : trouble?.failingSince };
  return pods?.downNodes.length ? besideDownNodes(workload, pods) : { message: shortfall };
}

/** Combines several workloads' verdicts. The message names the troubled ones, or else the unready ones. */
export function combined(verdicts: [Workload, Unready | undefined][]): Unready | undefined {
  const unready = verdicts.flatMap(([workload, verdict]) =>
    verdict ? { ...verdict, message: `${describe(workload)}: ${verdict.message}` } : [],
  );
  if (unready.length === 0) return undefined;
  const troubled = unready.filter((each) => each.troubled);
  const messages = (troubled.length > 0 ? troubled : unready).map(({ message }) => message);
  const more = messages.length > causesNamed ? [`and ${messages.length - causesNamed} more`] : [];
  const times = unready.flatMap(({ failingSince }) => failingSince ?? []);
  return {
    message: [...messages.slice(0, causesNamed), ...more].join('; '),
    troubled: troubled.length > 0,
    failingSince: times.length > 0 ? Math.min(...times) : undefined,
    nodeDown: unready.every(({ nodeDown }) => nodeDown),
  };
}

export const hasFailed = (unready: Unready | undefined, afterMs: number, now = Date.now()): boolean =>
  unready?.failingSince !== undefined && now - unready.failingSince >= afterMs;

/**
 * Finds the outdated pod that blocks a StatefulSet's update. The controller replaces no pod while one is
 * unready, so neither a fix nor a rollback arrives (kubernetes/kubernetes#67250). None is returned while a
 * pod of the new revision is unready, because that revision may be the broken one.
 */
export function stuckPodOf(
  workload: Workload,
  pods: Pods,
  afterMs: number,
  now = Date.now(),
): Pod | undefined {
  if (!isKind(workload, kinds.StatefulSet) || !rolls(workload) || !isObserved(workload)) return undefined;
  if (!pods.current.every(isServing) || pods.outdated.some(isDeleting)) return undefined;
  const indexOf = ({ metadata }: Pod): number =>
    Number(metadata.name.split('-').at(-1)) - (workload.spec?.ordinals?.start ?? 0);
  return pods.outdated
    .filter((pod) => !isServing(pod) && indexOf(pod) >= partitionOf(workload))
    .sort((a, b) => indexOf(b) - indexOf(a))
    .find((pod) => now - unreadySince(pod) >= afterMs);
}
