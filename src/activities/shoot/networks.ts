import type { ShootRef } from '../../operations/shoot/rules/plan.js';
import { recordOf, recordWith } from '../../operations/shoot/rules/record.js';
import { withAnnotations } from '../../operations/shoot/rules/requests.js';
import { refreshCluster } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';
import type { ShootDescription } from './seed/types.js';
import { editShoot, editStatus } from './store.js';

/** Copies the ranges that the Infrastructure reports to the Shoot, and to the Cluster for extensions. */
export async function recordNetworks(
  deps: ShootDependencies,
  ref: ShootRef,
  shoot: ShootDescription,
): Promise<void> {
  const reported = await deps.seedSide.extensions.infrastructureNetworks(shoot);
  const orSpec = (ranges: string[], own: string | undefined): string[] | undefined =>
    ranges.length > 0 ? ranges : own ? [own] : undefined;
  const networking = {
    nodes: orSpec(reported.nodes, shoot.networking.nodes),
    pods: orSpec(reported.pods, shoot.networking.pods),
    services: orSpec(reported.services, shoot.networking.services),
    egressCIDRs: orSpec(reported.egressCIDRs, undefined),
  };
  const [nodes] = reported.nodes;

  // Bump the recorded generation too, so that this write does not look like a request for a new operation.
  await editShoot(deps.garden, ref, (live) => {
    const { operation } = recordOf(live);
    const current = operation && operation.generation === live.metadata.generation;
    if (!nodes || live.spec.networking?.nodes || !current) return live;
    const spec = { ...live.spec, networking: { ...live.spec.networking, nodes } };
    const moved = { ...operation, generation: operation.generation + 1 };
    return withAnnotations({ ...live, spec }, recordWith(live, { operation: moved }));
  });
  const updated = await editStatus(deps.garden, ref, (live) => ({
    networking,
    observedGeneration: recordOf(live).operation?.generation ?? live.status?.observedGeneration,
  }));
  await refreshCluster(deps, updated, { nodes });
}
