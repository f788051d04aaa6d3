// Who owns which field, as `managedFields` records it.
import { isRecord, parseJson, toJson } from '../../json.js';
import type { KubeObject, ManagedFieldsEntry } from '../types.js';
import { childOf, hasMembers, type Path } from './fields.js';

/** The `fieldsV1` tree. A node is owned if it is empty or has the key `.`. */
export interface FieldSet {
  [segment: string]: FieldSet;
}

export const clientSideApply = 'kubectl-client-side-apply';

/** The field manager for edits that are not applies. Its entry is removed afterwards, so it owns nothing. */
export const editor = 'pawl-editor';

/** The field manager that owns set-once fields, which keeps them out of the applier's entry. */
export const setOnceHolder = 'pawl-set-once';

export const entriesOf = (live: KubeObject): ManagedFieldsEntry[] => live.metadata.managedFields ?? [];

export const fieldsOf = (entry: ManagedFieldsEntry | undefined): FieldSet =>
  (entry?.fieldsV1 ?? {}) as FieldSet;

export const appliedBy = (live: KubeObject, manager: string): ManagedFieldsEntry | undefined =>
  entriesOf(live).find(
    (entry) => entry.manager === manager && entry.operation === 'Apply' && !entry.subresource,
  );

export const withEntries = (live: KubeObject, managedFields: ManagedFieldsEntry[]): KubeObject => ({
  ...live,
  metadata: { ...live.metadata, managedFields },
});

const isOwned = (node: FieldSet): boolean => '.' in node || Object.keys(node).length === 0;

const segmentOfItem = (list: FieldSet, item: unknown): string | undefined =>
  Object.keys(list).find((segment) =>
    segment.startsWith('k:')
      ? hasMembers(item, parseJson(segment.slice(2)) as object)
      : segment === `v:${toJson(item)}`,
  );

/** Returns the `fieldsV1` keys that lead to this field. A field inside an atomic list or map has none. */
export function segmentsTo(fields: FieldSet, value: unknown, [step, ...deeper]: Path): string[] | undefined {
  if (step === undefined) return [];
  const child = childOf(value, step);
  const segment = typeof step === 'string' ? `f:${step}` : segmentOfItem(fields, child);
  const node = segment === undefined ? undefined : fields[segment];
  const rest = node && segmentsTo(node, child, deeper);
  return rest && [segment!, ...rest];
}

/** The managers that own this field, or something inside it. */
export const ownersOf = (live: KubeObject, path: Path): string[] =>
  entriesOf(live)
    .filter((entry) => segmentsTo(fieldsOf(entry), live, path))
    .map(({ manager = '' }) => manager);

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const segments = new Set([...Object.keys(a), ...Object.keys(b)]);
  return Object.fromEntries([...segments].map((each) => [each, union(a[each] ?? {}, b[each] ?? {})]));
}

/** The fields of `a` that are not in `b`. */
export const difference = (a: FieldSet, b: FieldSet): FieldSet =>
  Object.fromEntries(
    Object.entries(a).flatMap(([segment, node]) => {
      if (!b[segment]) return [[segment, node]];
      const { '.': _itself, ...rest } = difference(node, b[segment]);
      return Object.keys(rest).length > 0 ? [[segment, rest]] : [];
    }),
  );

/** Whether `theirs` owns a field of `ours`, or made the map or list that holds one. */
export const overlaps = (theirs: FieldSet, ours: FieldSet): boolean =>
  Object.entries(theirs).some(([segment, node]) => {
    const shared = ours[segment];
    // Every `kubectl apply` adds its own annotation, so owning the annotations map proves nothing.
    return !!shared && ((isOwned(node) && segment !== 'f:annotations') || overlaps(node, shared));
  });

/** A value without the fields that only `theirs` owns. */
export function withoutFields<T>(value: T, theirs: FieldSet, others: FieldSet[]): T {
  const kept = (segment: string | undefined, child: unknown): unknown[] => {
    const node = segment === undefined ? undefined : theirs[segment];
    if (!node) return [child];
    const shared = others.flatMap((fields) => fields[segment!] ?? []);
    return shared.length === 0 && isOwned(node) ? [] : [withoutFields(child, node, shared)];
  };
  if (Array.isArray(value)) return value.flatMap((item) => kept(segmentOfItem(theirs, item), item)) as T;
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, child]) => kept(`f:${name}`, child).map((each) => [name, each])),
  ) as T;
}
