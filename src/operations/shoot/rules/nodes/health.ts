import semver from 'semver';
import type { Unready, Workload } from '../../../../lib/kube/health/types.js';
import { holds, idOf, kinds } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import type { ShootDescription } from '../control-plane/description.js';
import { factsOf, type HealthFact, type Node } from '../control-plane/health.js';
import { wantsKubeProxy } from './kube-proxy.js';
import type { Machine } from './machines.js';
import { systemNamespace } from './system-parts.js';

/** By Kubernetes' version skew policy. */
const mostMinorsBehind = 3;

/** Returns the first fault of a joined node, if any. `trust` is the digest of the shoot's present CAs. */
export function joinedNodeFault(
  shoot: ShootDescription,
  nodes: Node[],
  machines: Machine[],
  trust: string | undefined,
): HealthFact | undefined {
  const fact = factsOf('EveryNodeReady');
  for (const machine of machines) {
    const node = nodes.find(({ metadata }) => metadata.name === machine.node);
    if (!node) continue;
    const lead = `Joined node ${machine.node}`;
    if (!holds(node, 'Ready')) return fact('False', 'NodeUnhealthy', `${lead} is not ready.`);
    const version = semver.coerce(node.status?.nodeInfo?.kubeletVersion);
    const behind = semver.minor(shoot.version) - (version?.minor ?? 0);
    if (behind < 0 || behind > mostMinorsBehind) {
      const message = `${lead} runs ${version?.version}, which ${shoot.version} does not support.`;
      return fact('False', 'KubeletVersionMismatch', message);
    }
    if (shoot.rotation?.phase === 'Prepared' && (machine.trust !== trust || !machine.key)) {
      const message = `${lead} lacks the new CAs. Run "pawl join" again before completing the rotation.`;
      return fact('False', 'NodeMustJoinAgain', message);
    }
  }
  return undefined;
}

export const systemWorkloadIdsOf = (shoot: ShootDescription): KubeObject[] => [
  ...(wantsKubeProxy(shoot) ? [idOf(kinds.DaemonSet, 'kube-proxy', systemNamespace)] : []),
  idOf(kinds.Deployment, 'coredns', systemNamespace),
];

export function systemComponentsHealth(
  shoot: ShootDescription,
  workloads: [Workload, Unready | undefined][],
): HealthFact {
  const fact = factsOf('SystemComponentsHealthy');
  for (const { kind, metadata } of systemWorkloadIdsOf(shoot)) {
    const [workload, unready] = workloads.find(([each]) => each.metadata.name === metadata.name) ?? [];
    if (!workload) return fact('False', `${kind}Missing`, `${metadata.name} is missing.`);
    if (unready)
      return fact('False', `${kind}Unhealthy`, `${metadata.name} is unhealthy: ${unready.message}.`);
  }
  return fact('True', 'SystemComponentsRunning', 'All system components are healthy.');
}
