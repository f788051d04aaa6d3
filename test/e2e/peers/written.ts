// Everything that a manager has left in a cluster, as one line for each field.
import { describe } from '../../../src/lib/kube/objects.js';
import type { KubeClient } from '../../../src/lib/kube/types.js';

/** Kubernetes and the other peers make these, with names of their own choosing. */
const othersKinds =
  /^(Event|Pod|ReplicaSet|ControllerRevision|Endpoints|EndpointSlice|Lease|Node|CSINode|IPAddress|CertificateRequest|ComponentStatus|FlowSchema|APIService)$/;

/** These differ between any two runs. Only their presence is compared. */
const varying =
  /\.(uid|resourceVersion|generation|observedGeneration|clusterIPs?(\[0\])?|caBundle|\w*(Time|Timestamp)|not(After|Before)|caAddedToBundleAt|(ca|tls)\.(crt|key))$/;

/** A list whose order means nothing is keyed by its items. */
function keyOfItem(path: string, item, index: number) {
  if (path.endsWith('.finalizers')) return item;
  if (path.endsWith('.managedFields'))
    return [item.manager, item.operation, item.subresource].filter(Boolean).join(' ');
  if (path.endsWith('.conditions')) return item.type;
  if (path.endsWith('status.synced')) return `${item.kind} ${item.namespace}/${item.name}`;
  return path.endsWith('status.modules') ? item.name : index;
}

function* fieldsOf(value, path: string): Generator<[string, unknown]> {
  if (/managedFields\[[^\]]*\]$/.test(path) || varying.test(path)) yield [path, 'present'];
  else if (Array.isArray(value))
    for (const [index, item] of value.entries())
      yield* fieldsOf(item, `${path}[${keyOfItem(path, item, index)}]`);
  else if (value && typeof value === 'object')
    for (const [key, item] of Object.entries(value)) yield* fieldsOf(item, `${path}.${key}`);
  else yield [path, value];
}

export async function objectsOf(client: KubeClient) {
  const served = (await client.discoverAll()).filter(({ kind }) => !othersKinds.test(kind));
  return (await Promise.all(served.map((kind) => client.list(kind)))).flat();
}

export async function everyField(client: KubeClient, cluster: string) {
  const objects = await objectsOf(client);
  return new Map(objects.flatMap((object) => [...fieldsOf(object, `${cluster} ${describe(object)} `)]));
}

export const differencesOf = (theirs: Map<string, unknown>, ours: Map<string, unknown>) =>
  [...new Set([...theirs.keys(), ...ours.keys()])]
    .filter((path) => theirs.get(path) !== ours.get(path))
    .map((path) => `${path}: ${JSON.stringify(theirs.get(path))} / ${JSON.stringify(ours.get(path))}`)
    .sort();
