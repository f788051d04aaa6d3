import type { Component, ShootDescription } from './description.js';
import type { Workload } from '../../../../lib/kube/health/types.js';
import { replicasOf } from './rollout.js';

/** The ManagedSeed's replica count as last applied: the autoscaler's choice stands until that changes. */
export const requestedReplicasKey = 'pawl.dev/requested-replicas';

export interface LiveScale {
  own: Workload | undefined;
  apiServer: Workload | undefined;
}

/** Derives replicas from the live count, so that an interrupted hibernation or wake-up simply continues. */
export function replicasFor(
  component: Component,
  shoot: Pick<ShootDescription, 'hibernated' | 'managedSeedApiServer'>,
  { own, apiServer }: LiveScale,
  newApiServerReplicas: number,
): number {
  if (component !== 'kube-apiserver') {
    if (!shoot.hibernated) return 1;
    if (component === 'kube-scheduler') return 0;
    // Draining nodes needs the API server, so these two run as long as it does. etcd is stopped last.
    return replicasOf(apiServer) > 0 ? 1 : component === 'etcd-main' ? replicasOf(own) : 0;
  }
  const current = replicasOf(own);
  if (shoot.hibernated) return current;
  const requested = shoot.managedSeedApiServer?.replicas;
  if (requested === undefined) return current || (own ? 1 : newApiServerReplicas);
  const unchanged = own?.metadata.annotations?.[requestedReplicasKey] === String(requested);
  return (unchanged && current) || requested;
}
