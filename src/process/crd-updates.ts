// Which served CRDs `pawl install` may change, and to what.
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../lib/json.js';
import type { Condition, KubeObject } from '../lib/kube/types.js';

export interface Crd extends KubeObject {
  spec: { group: string; names: { kind: string }; versions: { name: string; storage: boolean }[] };
  status?: { conditions?: Condition[]; storedVersions?: string[] };
}

/** A CRD of another project's group is Pawl's only while nobody else has written its versions. */
export function isInstalledBy(manager: string, live: Crd): boolean {
  if (live.spec.group === 'pawl.dev') return true;
  const writers = (live.metadata.managedFields ?? []).filter(({ fieldsV1 }) => {
    const spec = fieldsV1?.['f:spec'];
    return isRecord(spec) && 'f:versions' in spec;
  });
  return writers.length > 0 && writers.every((writer) => writer.manager === manager);
}

/** Objects may still be stored in a version that this release lacks, and would be unreadable without it. */
export function withStoredVersions(shipped: Crd, live: Crd): Crd {
  const isShipped = (name: string): boolean => shipped.spec.versions.some((version) => version.name === name);
  const kept = live.spec.versions
    .filter(({ name }) => live.status?.storedVersions?.includes(name) && !isShipped(name))
    .map((version) => ({ ...version, storage: false }));
  return { ...shipped, spec: { ...shipped.spec, versions: [...shipped.spec.versions, ...kept] } };
}

/** The server adds defaults, so `live` may say more than `wanted`, but not in a CRD's versions. */
export function matches(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted))
    return (
      Array.isArray(live) &&
      live.length === wanted.length &&
      wanted.every((each, at) => matches(live[at], each))
    );
  if (!isRecord(wanted) || !isRecord(live)) return live === wanted;
  return Object.entries(wanted).every(([key, value]) =>
    key === 'versions' ? isDeepStrictEqual(live[key], value) : matches(live[key], value),
  );
}
