// Says what an edit changed and who made it, from two versions of an object.
import { isDeepStrictEqual } from 'node:util';
import { isDeleting } from '../lib/kube/objects.js';
import type { KubeObject, ManagedFieldsEntry, ObjectMeta } from '../lib/kube/types.js';
import { foreignAnnotations } from './annotations.js';
import type { Trigger } from './operation.js';

const writesOf = (metadata: ObjectMeta | undefined): ManagedFieldsEntry[] =>
  metadata?.managedFields?.filter(({ subresource }) => !subresource) ?? [];

/** For a watch's `keep`. Of `managedFields`, which can be most of an object, only who wrote when stays. */
export const withWriters = <T extends KubeObject>(object: T): T => ({
  ...object,
  metadata: {
    ...object.metadata,
    managedFields: writesOf(object.metadata).map(({ manager, time }) => ({ manager, time })),
  },
});

/** The one field manager that has written since. A write that only removes fields leaves no trace. */
function editorOf(object: KubeObject, previous: KubeObject | undefined): string | undefined {
  const before = writesOf(previous?.metadata);
  const since = writesOf(object.metadata).filter(
    ({ manager, time }) => !before.some((each) => each.manager === manager && each.time === time),
  );
  const [editor, another] = new Set(since.map(({ manager }) => manager));
  return another ? undefined : editor;
}

/** Names fields and never their values, which could be secret. */
export function specFieldsThatDiffer(spec: unknown, previous: unknown): string[] {
  const [now, before] = [new Map(Object.entries(spec ?? {})), new Map(Object.entries(previous ?? {}))];
  return [...new Set([...now.keys(), ...before.keys()])]
    .filter((field) => !isDeepStrictEqual(now.get(field), before.get(field)))
    .map((field) => `spec.${field}`);
}

/** Undefined if nothing that people edit differs. Without `previous` the object is new. */
export function editOf(object: KubeObject, previous: KubeObject | undefined): Trigger | undefined {
  if (previous === object) return undefined;
  // Kubernetes does not record on an object who deleted it.
  if (isDeleting(object) && !(previous && isDeleting(previous))) return { reason: 'deleted' };
  if (previous?.metadata.uid !== object.metadata.uid || !previous)
    return { reason: 'created', by: editorOf(object, undefined) };
  const fields = [
    ...specFieldsThatDiffer(object.spec, previous.spec),
    ...(isDeepStrictEqual(object.metadata.labels, previous.metadata.labels) ? [] : ['labels']),
    ...(isDeepStrictEqual(foreignAnnotations(object), foreignAnnotations(previous)) ? [] : ['annotations']),
  ];
  return fields.length > 0
    ? { reason: `${fields.join(', ')} edited`, by: editorOf(object, previous) }
    : undefined;
}

/** An edit of an object that others depend on, such as a catalog entry. */
export function editOfInput(
  kind: string,
  object: KubeObject | undefined,
  previous: KubeObject | undefined,
): Trigger {
  const { reason, by } = object ? (editOf(object, previous) ?? { reason: 'edited' }) : { reason: 'deleted' };
  return { reason: `${kind} ${(object ?? previous)?.metadata.name}: ${reason}`, by };
}
