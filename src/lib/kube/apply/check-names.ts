// Finds name clashes between CRDs of one group. A dry run accepts such a CRD, but it is never established.
import { mapLimited } from '../../concurrency.js';
import { digestOf } from '../../digest.js';
import { keyOf } from '../objects.js';
import type { KubeClient, KubeObject } from '../types.js';
import { valueAt } from './fields.js';

interface Names {
  plural: string;
  kind: string;
  singular?: string;
  listKind?: string;
  shortNames?: string[] | null;
}

/** A CRD's name is `<plural>.<group>`. */
const groupDefinedBy = ({ metadata: { name } }: KubeObject): string => name.slice(name.indexOf('.') + 1);

/** Within a group, kinds must be unique among kinds, and the other names among each other. */
function namesOf(crd: KubeObject): { key: string; what: string }[] {
  const { plural, kind, singular, listKind, shortNames } = (crd.spec as { names: Names }).names;
  const group = groupDefinedBy(crd);
  return [
    ...[kind, listKind || `${kind}List`].map((name) => `kind ${name}`),
    ...[plural, singular || kind.toLowerCase(), ...(shortNames ?? [])].map((name) => `name ${name}`),
  ].map((what) => ({ key: `${group} ${what}`, what }));
}

/** Returns each of the valid `crds` that asks for a name which one of `others` has, with the reason. */
export function clashesOf(crds: KubeObject[], others: KubeObject[]): [KubeObject, string][] {
  const holders = new Map<string, string[]>();
  for (const other of others) {
    for (const { key } of namesOf(other))
      holders.set(key, [...(holders.get(key) ?? []), other.metadata.name]);
  }
  return crds.flatMap((crd): [KubeObject, string][] => {
    for (const { key, what } of namesOf(crd)) {
      const holder = holders.get(key)?.find((name) => name !== crd.metadata.name);
      if (holder) return [[crd, `its ${what} is taken by ${holder}`]];
    }
    return [];
  });
}

const hasItsNames = (crd: KubeObject): boolean =>
  digestOf(valueAt(crd, ['spec', 'names'])) === digestOf(valueAt(crd, ['status', 'acceptedNames']));

/** Finds clashes, given the dry-run results for a release's CRDs. It makes requests only if a name is new. */
export async function clashesAmong(client: KubeClient, crds: KubeObject[]): Promise<[KubeObject, string][]> {
  const asking = crds.filter((crd) => !hasItsNames(crd));
  if (!asking[0]) return [];
  const [shipped, groups] = [new Set(crds.map(keyOf)), new Set(asking.map(groupDefinedBy))];
  const { apiVersion, kind } = asking[0];
  const listed = await client.list({ apiVersion, kind }, { metadataOnly: true });
  const neighbours = await mapLimited(
    listed.filter((each) => groups.has(groupDefinedBy(each)) && !shipped.has(keyOf(each))),
    8,
    (id) => client.get(id),
  );
  return clashesOf(asking, [...neighbours.filter((each) => each !== undefined), ...crds]);
}
