// What `controlPlane.highAvailability` means for the pods of a control plane.
import { isDeleting } from '../../../../lib/kube/objects.js';
import { wantsHibernation } from '../names.js';
import type { FailureTolerance, Shoot } from '../types.js';

/** So many etcd members outlive the loss of one. Each needs a node, or a zone, of its own. */
export const quorumSize = 3;

/** Once etcd has grown the status decides. Until then, a shoot that sleeps or is being deleted stays as it is. */
export function failureToleranceOf(shoot: Shoot): FailureTolerance | undefined {
  const asked = shoot.spec.controlPlane?.highAvailability?.failureTolerance?.type;
  const applies = (asked === 'node' || asked === 'zone') && !wantsHibernation(shoot) && !isDeleting(shoot);
  return shoot.status?.failureTolerance ?? (applies ? asked : undefined);
}

const topologyKeys = { node: 'kubernetes.io/hostname', zone: 'topology.kubernetes.io/zone' };

export function spreadOf(
  tolerance: FailureTolerance | undefined,
  matchLabels: Record<string, string>,
  { surges }: { surges: boolean },
): object[] {
  const spread = { labelSelector: { matchLabels }, maxSkew: 1 };
  if (!tolerance) return [{ ...spread, topologyKey: topologyKeys.node, whenUnsatisfiable: 'ScheduleAnyway' }];
  return [...new Set([topologyKeys.node, topologyKeys[tolerance]])].map((topologyKey) => ({
    ...spread,
    topologyKey,
    whenUnsatisfiable: 'DoNotSchedule',
    // Without this, a seed with one node or zone would count as evenly used.
    minDomains: quorumSize,
    // Each revision is spread by itself, or the old pods would leave no room for the new ones.
    ...(surges && { matchLabelKeys: ['pod-template-hash'] }),
  }));
}
