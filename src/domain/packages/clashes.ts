import type { KubeObject } from '../../kube/types.js';

interface Names {
  plural: string;
  kind: string;
  singular?: string;
  listKind?: string;
  shortNames?: string[] | null;
}

/** A CRD's name is `<plural>.<group>`. */
export const groupDefinedBy = ({ metadata: { name } }: KubeObject): string =>
  name.slice(name.indexOf('.') + 1);

/** Within a group, kinds must be unique among kinds, and the other names among each other. */
function namesOf(crd: KubeObject): { key: string; what: string }[] {
  const { plural, kind, singular, listKind, shortNames } = (crd.spec as { names: Names }).names;
  const group = groupDefinedBy(crd);
  return [
    ...[kind, listKind || `${kind}List`].map((name) => `kind ${name}`),
    ...[plural, singular || kind.toLowerCase(), ...(shortNames ?? [])].map((name) => `name ${name}`),
  ].map((what) => ({ key: `${group} ${what}`, what }));
}

/** Each of the valid CRDs that wants a name which another has, with the cause. */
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
