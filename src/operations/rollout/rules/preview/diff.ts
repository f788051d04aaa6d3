import { isDeepStrictEqual } from 'node:util';
import { structuredPatch } from 'diff';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { contentAnnotation } from '../../../../lib/content-annotation.js';
import { toYaml } from '../../../../lib/to-yaml.js';
import { isKind, kinds } from '../../../../lib/kube/objects.js';

type Values = Record<string, unknown> | undefined;

/** The search for a shortest diff is quadratic in its length, and nobody reads one this long. */
const longestDiff = 3000;

function withoutBookkeeping({ status: _status, metadata, ...rest }: KubeObject): KubeObject {
  const unset = { managedFields: undefined, resourceVersion: undefined, generation: undefined };
  const { [contentAnnotation]: _digest, ...others } = metadata.annotations ?? {};
  const annotations = Object.keys(others).length > 0 ? others : undefined;
  return { ...rest, metadata: { ...metadata, ...unset, annotations } };
}

const maskedValues = (values: Values, others: Values, side: string): Record<string, string> | undefined =>
  values &&
  Object.fromEntries(
    Object.entries(values).map(([key, value]) => [
      key,
      (others?.[key] ?? value) === value ? '***' : `*** (${side})`,
    ]),
  );

/** Hides a Secret's values, and its annotations too, because kubectl keeps a copy of the data in one. */
function masked(object: KubeObject, other: KubeObject, side: string): KubeObject {
  if (!isKind(object, kinds.Secret)) return object;
  const annotations = maskedValues(object.metadata.annotations, other.metadata.annotations, side);
  return {
    ...object,
    metadata: { ...object.metadata, annotations },
    data: maskedValues(object.data as Values, other.data as Values, side),
  };
}

const asText = (object: KubeObject): string =>
  toYaml(withoutBookkeeping(object), { sortKeys: true, noRefs: true, skipInvalid: true, lineWidth: -1 });

/** Diffs two objects from an API server. Returns undefined if they are equal. Secret values are masked. */
export function diffOf(before: KubeObject, after: KubeObject): string | undefined {
  // Most objects are unchanged, and writing a large CRD as YAML is slow.
  if (isDeepStrictEqual(withoutBookkeeping(before), withoutBookkeeping(after))) return undefined;
  const [old, next] = [asText(masked(before, after, 'before')), asText(masked(after, before, 'after'))];
  if (old === next) return undefined;
  const patch = structuredPatch('', '', old, next, '', '', { context: 3, maxEditLength: longestDiff });
  if (!patch) return `@@ more than ${longestDiff} lines differ @@`;
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines,
    ])
    .join('\n');
}
