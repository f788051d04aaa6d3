// Reads the pods that the health check needs. A workload whose counts are complete costs no request.
import { isServing, nodeOf } from './pod.js';
import type { Pod, Pods, Unready, Workload } from './types.js';
import { combined, isObserved, shortfallOf, whyUnready } from './workload.js';
import { holds, idOf, isDeleting, isKind, isOwnedBy, kinds } from '../objects.js';
import type { KubeClient, KubeObject } from '../types.js';
import { mapLimited } from '../../concurrency.js';

const revisionAnnotation = 'deployment.kubernetes.io/revision';
const revisionLabel = 'controller-revision-hash';
/** At most this many nodes are read. If more have unready pods, the cause is probably not a node. */
const nodesRead = 50;

function split(pods: Pod[], isCurrent: (pod: Pod) => boolean): Pods {
  return { current: pods.filter(isCurrent), outdated: pods.filter((pod) => !isCurrent(pod)), downNodes: [] };
}

async function downNodesOf(client: KubeClient, pods: Pod[]): Promise<string[]> {
  const names = [
    ...new Set(pods.filter((pod) => !isServing(pod)).flatMap((pod) => nodeOf(pod) ?? [])),
  ].sort();
  const down = await mapLimited(names.slice(0, nodesRead), 8, async (name) => {
    const node = await client.get(idOf(kinds.Node, name));
    return node && holds(node, 'Ready') ? [] : [name];
  });
  return down.flat();
}

/** Returns undefined if the pods are not needed, or if the controller has not yet seen the current spec. */
export async function podsOf(client: KubeClient, workload: Workload): Promise<Pods | undefined> {
  const isJob = isKind(workload, kinds.Job);
  if (!shortfallOf(workload) || isDeleting(workload) || (!isJob && !isObserved(workload))) return undefined;
  const selected = { namespace: workload.metadata.namespace, labels: workload.spec?.selector?.matchLabels };
  const own = (object: KubeObject): boolean => isOwnedBy(object, workload);
  const pods = await client.list<Pod>(kinds.Pod, selected);
  if (isJob) return split(pods.filter(own), () => true);

  if (isKind(workload, kinds.Deployment)) {
    const sets = (await client.list(kinds.ReplicaSet, { ...selected, metadataOnly: true })).filter(own);
    const revisionOf = ({ metadata }: KubeObject): unknown => metadata.annotations?.[revisionAnnotation];
    const newest = sets.find((set) => revisionOf(set) === revisionOf(workload));
    const members = pods.filter((pod) => sets.some((set) => isOwnedBy(pod, set)));
    return split(members, (pod) => !!newest && isOwnedBy(pod, newest));
  }
  const hashOf = ({ metadata }: KubeObject): unknown => metadata.labels?.[revisionLabel];
  if (isKind(workload, kinds.StatefulSet))
    return split(pods.filter(own), (pod) => hashOf(pod) === workload.status?.updateRevision);

  const [revisions, downNodes] = await Promise.all([
    client.list<KubeObject & { revision: number }>(kinds.ControllerRevision, selected),
    downNodesOf(client, pods.filter(own)),
  ]);
  const [newest] = revisions.filter(own).sort((a, b) => b.revision - a.revision);
  return { ...split(pods.filter(own), (pod) => !newest || hashOf(pod) === hashOf(newest)), downNodes };
}

/** Returns undefined if the workload is Ready. */
export const judgeWorkload = async (client: KubeClient, workload: Workload): Promise<Unready | undefined> =>
  whyUnready(workload, await podsOf(client, workload));

/** Returns undefined if all the workloads are Ready. Otherwise the message names those that are not. */
export const judgeWorkloads = async (
  client: KubeClient,
  workloads: Workload[],
): Promise<Unready | undefined> =>
  combined(await mapLimited(workloads, 4, async (each) => [each, await judgeWorkload(client, each)]));
