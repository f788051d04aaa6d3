import semver from 'semver';
import type { Condition, KubeObject } from '../../../../lib/kube/types.js';
import type { Unready, Workload } from '../../../../lib/kube/health/types.js';
import { describe, holds } from '../../../../lib/kube/objects.js';
import type { ExtensionObject } from '../extensions/protocol.js';
import { poolLabel } from '../extensions/specs.js';
import { components, isWorkerless, type Component, type ShootDescription } from './description.js';
import { whyUnhealthy } from './rollout.js';

/** One condition as it is now, before any threshold. */
export interface HealthFact extends Pick<Condition, 'type' | 'status'> {
  reason: string;
  message: string;
  codes?: string[];
}

export interface Node extends KubeObject {
  status?: { conditions?: Condition[]; nodeInfo?: { kubeletVersion?: string } };
}

export const factsOf =
  (type: string) =>
  (status: Condition['status'], reason: string, message: string): HealthFact => ({
    type,
    status,
    reason,
    message,
  });

export function controlPlaneHealth(
  shoot: ShootDescription,
  workloads: [Workload, Unready | undefined][],
): HealthFact {
  const fact = factsOf('ControlPlaneHealthy');
  const required = components.filter((name: Component) => name !== 'kube-scheduler' || !isWorkerless(shoot));
  for (const name of required) {
    const [workload, unready] = workloads.find(([{ metadata }]) => metadata.name === name) ?? [];
    const isEtcd = name === 'etcd-main';
    if (!workload) return fact('False', isEtcd ? 'EtcdMissing' : 'DeploymentMissing', `${name} is missing.`);
    const problem = whyUnhealthy(workload, unready);
    if (problem)
      return fact(
        'False',
        isEtcd ? 'EtcdUnhealthy' : 'DeploymentUnhealthy',
        `${name} is unhealthy: ${problem}.`,
      );
  }
  return fact('True', 'ControlPlaneRunning', 'All control plane components are healthy.');
}

export function nodeHealth(shoot: ShootDescription, nodes: Node[]): HealthFact {
  const fact = factsOf('EveryNodeReady');
  for (const pool of shoot.workers) {
    const members = nodes.filter(({ metadata }) => metadata.labels?.[poolLabel] === pool.name);
    const wanted = pool.kubernetes?.version ?? shoot.version;
    for (const member of members) {
      const node = `Node ${member.metadata.name} of pool ${pool.name}`;
      if (!holds(member, 'Ready')) return fact('False', 'NodeUnhealthy', `${node} is not ready.`);
      const version = semver.coerce(member.status?.nodeInfo?.kubeletVersion)?.version;
      if (version !== wanted)
        return fact('False', 'KubeletVersionMismatch', `${node} runs ${version}, not ${wanted}.`);
    }
    if (members.length < pool.minimum) {
      return fact(
        'False',
        'MissingNodes',
        `Pool ${pool.name} has ${members.length} of at least ${pool.minimum} nodes.`,
      );
    }
  }
  return fact('True', 'EveryNodeReady', 'All nodes are ready.');
}

/** An extension can only make a condition worse. */
export function withExtensionReports(fact: HealthFact, extensions: ExtensionObject[]): HealthFact {
  if (fact.status !== 'True') return fact;
  for (const extension of extensions) {
    const report = extension.status?.conditions?.find(({ type }) => type === fact.type);
    if (report?.status !== 'False' && report?.status !== 'Unknown') continue;
    const message = `${describe(extension)} reports: ${report.message ?? report.reason ?? report.status}`;
    return {
      ...factsOf(fact.type)('False', `${extension.kind}UnhealthyReport`, message),
      codes: report.codes,
    };
  }
  return fact;
}
