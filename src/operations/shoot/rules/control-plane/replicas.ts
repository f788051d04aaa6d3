import { quorumSize } from './availability.js';
import type { Component, ShootDescription } from './description.js';
import type { Workload } from '../../../../lib/kube/health/types.js';
import { replicasOf } from './rollout.js';

/** The ManagedSeed's replica count as last applied: the autoscaler's choice stands until that changes. */
export const requestedReplicasKey = 'pawl.dev/requested-replicas';

export interface LiveScale {
  own: Workload | undefined;
  apiServer: Workload | undefined;
  /** How far a highly available etcd has grown. */
  members?: number;
}

export const fewestApiServers = (shoot: Pick<ShootDescription, 'failureTolerance'>): number =>
  shoot.failureTolerance ? quorumSize : 1;

/** Derives replicas from the live count, so that an interrupted hibernation or wake-up simply continues. */
export function replicasFor(
  component: Component,
  shoot: Pick<ShootDescription, 'hibernated' | 'managedSeedApiServer' | 'failureTolerance'>,
  { own, apiServer, members = 1 }: LiveScale,
  newApiServerReplicas: number,
): number {
  if (component !== 'kube-apiserver') {
    // A controller's second pod waits for the first one's Lease.
    const running = component === 'etcd-main' ? members : shoot.failureTolerance ? 2 : 1;
    if (!shoot.hibernated) return running;
    if (component === 'kube-scheduler') return 0;
    // Draining nodes needs the API server, so these two run as long as it does. etcd is stopped last.
    return replicasOf(apiServer) > 0 ? running : component === 'etcd-main' ? replicasOf(own) : 0;
  }
  const current = replicasOf(own);
  if (shoot.hibernated) return current;
  const requested = shoot.managedSeedApiServer?.replicas;
  const least = fewestApiServers(shoot);
  if (requested === undefined) return Math.max(least, current || (own ? 1 : newApiServerReplicas));
  const unchanged = own?.metadata.annotations?.[requestedReplicasKey] === String(requested);
  return Math.max(least, (unchanged && current) || requested);
}
