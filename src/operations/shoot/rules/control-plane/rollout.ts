// What a shoot's control plane asks of a workload beyond the common health rule.
import { isLive } from '../../../../lib/kube/health/pod.js';
import type { Pod, Unready, Workload } from '../../../../lib/kube/health/types.js';

export const replicasOf = (workload: Workload | undefined): number => workload?.spec?.replicas ?? 0;

/** A rolling update that is going well does not make a control plane unhealthy. */
export function whyUnhealthy(workload: Workload, unready: Unready | undefined): string | undefined {
  if (replicasOf(workload) === 0) return 'it is scaled to 0';
  return unready?.troubled || !workload.status?.availableReplicas ? unready?.message : undefined;
}

/** Also waits for exiting pods, which may still serve with credentials that the next step withdraws. */
export function whyNotRolledOut(
  workload: Workload,
  unready: Unready | undefined,
  pods: Pod[],
): string | undefined {
  const [live, wanted] = [pods.filter(isLive).length, replicasOf(workload)];
  return unready?.message ?? (live > wanted ? `there are ${live} pods instead of ${wanted}` : undefined);
}
