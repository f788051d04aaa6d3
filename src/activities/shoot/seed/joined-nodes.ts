// What Pawl does for the machines that joined a shoot by `pawl join`.
import { listServed } from '../../../lib/kube/client.js';
import { isLive } from '../../../lib/kube/health/pod.js';
import type { Pod } from '../../../lib/kube/health/types.js';
import { holds, isDeleting, kinds } from '../../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../../lib/kube/types.js';
import { describeRequest } from '../../../lib/pki/index.js';
import { mapLimited } from '../../../lib/concurrency.js';
import {
  signingRequestKind,
  type SigningRequest,
} from '../../../operations/shoot/rules/control-plane/kubeconfig-request.js';
import { isUndecided, judge, type Verdict } from '../../../operations/shoot/rules/nodes/approval.js';
import {
  isMachineRecord,
  machineLabels,
  type MachineRecord,
} from '../../../operations/shoot/rules/nodes/machines.js';
import { systemNamespace } from '../../../operations/shoot/rules/nodes/system-parts.js';
import { asPawl } from './common.js';

/** One shoot's requests must not hold up the sweep of the others. */
const mostDecisions = 50;

export const listMachines = async (client: KubeClient): Promise<MachineRecord[]> =>
  (await client.list(kinds.ConfigMap, { namespace: systemNamespace, labels: machineLabels })).filter(
    isMachineRecord,
  );

export type Decision = Pick<Verdict, 'type' | 'message'> & { request: string; user?: string };

/** Approves or denies the kubelets' requests. The shoot's controller manager then signs the approved ones. */
export async function answerNodeRequests(client: KubeClient): Promise<Decision[]> {
  const requests = (await listServed<SigningRequest>(client, signingRequestKind)).filter(isUndecided);
  if (requests.length === 0) return [];
  // `pawl join` writes a record before its token, so records read after the requests cover them all.
  const records = new Map((await listMachines(client)).map((record) => [record.data.node, record]));
  const decisions: Decision[] = [];
  for (const request of requests) {
    if (decisions.length === mostDecisions) break;
    const asked = describeRequest(Buffer.from(request.spec.request, 'base64').toString());
    const machines = [...records.values()].map(({ data }) => data);
    const verdict = judge(request, asked, machines);
    if (!verdict) continue;
    const record = verdict.type === 'Approved' && verdict.usesToken && records.get(verdict.machine.node);
    if (record) {
      // The resourceVersion lets only one key use the token.
      const { resourceVersion } = record.metadata;
      const change = { metadata: { resourceVersion }, data: { key: asked?.keyDigest } };
      records.set(record.data.node, await client.patch<MachineRecord>(record, change, asPawl));
    }
    const { type, message } = verdict;
    const status = { conditions: [{ type, status: 'True', reason: 'PawlJoin', message }] };
    await client.replace({ ...request, status }, { ...asPawl, subresource: 'approval' });
    decisions.push({ type, message, request: request.metadata.name, user: request.spec.username });
  }
  return decisions;
}

const isStatic = ({ metadata }: Pod): boolean => !!metadata.annotations?.['kubernetes.io/config.mirror'];

/**
 * Deletes the pods of joined nodes, which stay through hibernation. The scheduler has stopped, so their
 * replacements wait. Returns the pods to wait for: a node that is down cannot say that its pods have ended.
 */
export async function emptyNodes(client: KubeClient, nodes: KubeObject[]): Promise<Pod[]> {
  if (nodes.length === 0) return [];
  const nodeOf = (pod: Pod): KubeObject | undefined =>
    nodes.find(({ metadata }) => metadata.name === pod.spec?.nodeName);
  const pods = (await client.list<Pod>(kinds.Pod)).filter(
    (pod) => nodeOf(pod) && isLive(pod) && !isStatic(pod),
  );
  await mapLimited(
    pods.filter((pod) => !isDeleting(pod)),
    8,
    (pod) => client.delete(pod, { uid: pod.metadata.uid }),
  );
  return pods.filter((pod) => holds(nodeOf(pod), 'Ready'));
}
