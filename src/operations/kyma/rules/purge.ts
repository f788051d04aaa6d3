import type { KubeObject } from '../../../lib/kube/types.js';
import { group, kymaKinds } from './names.js';

export interface Crd extends KubeObject {
  spec: {
    group: string;
    names: { kind: string; plural: string; singular?: string };
    versions: { name: string; storage: boolean; served: boolean }[];
  };
}

/** Each entry of `skip` is `<plural, singular, kind or *>.<group>`, in any case. */
export function isPurged({ spec }: Crd, skip: string[]): boolean {
  const { kind, plural, singular } = spec.names;
  if (spec.group === group && kind === kymaKinds.Kyma.kind) return false;
  const spellings = [plural, singular, kind, '*'].map((name) => `${name}.${spec.group}`.toLowerCase());
  return !skip.some((entry) => spellings.includes(entry.trim().toLowerCase()));
}

/** Drops a CRD's schemas to save memory. They are most of its size, and a runtime may have thousands. */
export const withoutSchemas = ({ apiVersion, kind, metadata, spec }: Crd): Crd => ({
  ...{ apiVersion, kind, metadata: { name: metadata.name } },
  spec: {
    ...{ group: spec.group, names: spec.names },
    versions: spec.versions.map(({ name, storage, served }) => ({ name, storage, served })),
  },
});
