import { listServed } from '../../lib/kube/client.js';
import { keyOf } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';

/** From this many objects of a kind, one list costs less than asking for each. */
const worthListing = 32;

/** Finds the objects that do not exist, among the kinds of which there are many. */
export async function absentAmong(cluster: KubeClient, objects: KubeObject[]): Promise<Set<KubeObject>> {
  const absent = new Set<KubeObject>();
  const kindOf = ({ apiVersion, kind }: KubeObject): string => `${apiVersion} ${kind}`;
  for (const [key, { apiVersion, kind }] of new Map(objects.map((each) => [kindOf(each), each]))) {
    const ofKind = objects.filter((each) => kindOf(each) === key);
    if (ofKind.length < worthListing) continue;
    const present = new Set(
      (await listServed(cluster, { apiVersion, kind }, { metadataOnly: true })).map(keyOf),
    );
    for (const each of ofKind) if (!present.has(keyOf(each))) absent.add(each);
  }
  return absent;
}
