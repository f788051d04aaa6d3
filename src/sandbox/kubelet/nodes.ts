// Stand-in Nodes, and the choice of one for a pod.
import { controllerOf, holds, kinds, timestamp } from '../../lib/kube/objects.js';
import type { Condition, KubeObject } from '../../lib/kube/types.js';
import { matchesSelector } from '../../lib/kube/selector.js';
import type { Pod } from './types.js';

interface Taint {
  key?: string;
  value?: string;
  effect?: string;
}

export interface Node extends KubeObject {
  spec?: { unschedulable?: boolean; taints?: Taint[] };
  status?: { conditions?: Condition[]; [field: string]: unknown };
}

interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

interface Constraints {
  nodeSelector?: Record<string, string>;
  tolerations?: (Taint & { operator?: string })[];
  affinity?: {
    nodeAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: {
        nodeSelectorTerms: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[];
      };
    };
  };
}

const room = { cpu: '64', memory: '256Gi', 'ephemeral-storage': '1Ti', pods: '1000' };

export function standInNode(
  name: string,
  { labels, version }: { labels?: Record<string, string>; version?: string } = {},
): Node {
  const wellKnown = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux' };
  const lastTransitionTime = timestamp(new Date());
  return {
    ...kinds.Node,
    metadata: { name, labels: { ...wellKnown, 'kubernetes.io/arch': 'amd64', ...labels } },
    status: {
      conditions: [{ type: 'Ready', status: 'True', reason: 'StandIn', lastTransitionTime }],
      ...{ capacity: room, allocatable: room },
      nodeInfo: { kubeletVersion: version && `v${version}` },
    },
  };
}

/** Those of every cluster but a shoot, which has its pools' instead. */
export const nodeNames = ['node-1', 'node-2', 'node-3'];
export const standInNodes = (): Node[] => nodeNames.map((name) => standInNode(name));

export const isUp = (node: Node | undefined): boolean => holds(node, 'Ready');

/** Node selectors have two operators more than label selectors. */
function meets(facts: Record<string, string>, requirement: Requirement): boolean {
  const { key, operator, values = [] } = requirement;
  if (operator === 'Gt') return Number(facts[key]) > Number(values[0]);
  if (operator === 'Lt') return Number(facts[key]) < Number(values[0]);
  return matchesSelector({ matchExpressions: [requirement] }, facts);
}

function isSelected({ metadata: { name, labels = {} } }: Node, wants: Constraints): boolean {
  const required = wants.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return (
    matchesSelector({ matchLabels: wants.nodeSelector }, labels) &&
    (required?.nodeSelectorTerms ?? [{}]).some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.every((each) => meets(labels, each)) &&
        matchFields.every((each) => meets({ 'metadata.name': name }, each)),
    )
  );
}

/** In the scheduler's words. */
function whyUnfit(node: Node, pod: Pod): string | undefined {
  const wants = pod.spec as Constraints;
  const repels = ({ key, value = '', effect }: Taint): boolean =>
    effect !== 'PreferNoSchedule' &&
    !wants.tolerations?.some(
      (each) =>
        (each.key ?? key) === key &&
        (each.effect ?? effect) === effect &&
        (each.operator === 'Exists' || (each.value ?? '') === value),
    );
  if (node.spec?.unschedulable && repels({ key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' }))
    return 'were unschedulable';
  // A DaemonSet's pod has no other node to go to.
  const avoidsNode = !isUp(node) && controllerOf(pod)?.kind !== 'DaemonSet';
  const down: Taint[] = avoidsNode ? [{ key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' }] : [];
  const taint = [...(node.spec?.taints ?? []), ...down].find(repels);
  if (taint) return `had untolerated taint {${taint.key}: ${taint.value ?? ''}}`;
  return isSelected(node, wants) ? undefined : "didn't match Pod's node affinity/selector";
}

/** The fitting node that has the fewest of `taken`, or else why none fits. */
export function chooseNode(pod: Pod, nodes: Node[], taken: string[]): { node: string } | { message: string } {
  const load = (name: string): number => taken.filter((each) => each === name).length;
  const [node] = nodes
    .filter((each) => !whyUnfit(each, pod))
    .map(({ metadata }) => metadata.name)
    .sort((a, b) => load(a) - load(b) || a.localeCompare(b));
  if (node) return { node };
  if (nodes.length === 0) return { message: 'no nodes available to schedule pods' };
  const reasons = nodes.map((each) => whyUnfit(each, pod));
  const counted = [...new Set(reasons)].map(
    (reason) => `${reasons.filter((each) => each === reason).length} node(s) ${reason}`,
  );
  return { message: `0/${nodes.length} nodes are available: ${counted.sort().join(', ')}.` };
}
