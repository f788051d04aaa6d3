// What a write makes of an object and of its `managedFields`.
import { isDeepStrictEqual } from 'node:util';
import { timestamp } from '../../lib/kube/objects.js';
import type { KubeObject, ManagedFieldsEntry } from '../../lib/kube/types.js';
import { changedPaths, fieldsV1Of, flatten, type Leaves, pathsOf, unflatten } from './fields.js';

export interface Writer {
  manager: string;
  operation: 'Apply' | 'Update';
  subresource?: string;
}

/** What a writer may set: the status through its subresource, and all else but the server's own metadata. */
function writable(object: KubeObject | undefined, { subresource }: Writer): Leaves {
  if (!object) return new Map();
  const { apiVersion: _version, kind: _kind, metadata, status, ...rest } = object;
  if (subresource === 'status') return flatten({ status });
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const shared = Object.entries({ labels, annotations, finalizers, ownerReferences });
  const given = shared.filter(([, value]) => Object.keys(value ?? {}).length > 0);
  return flatten({ ...rest, metadata: given.length > 0 ? Object.fromEntries(given) : undefined });
}

const isOf = (entry: ManagedFieldsEntry, { manager, operation, subresource }: Writer): boolean =>
  entry.manager === manager && entry.operation === operation && entry.subresource === subresource;

/** An apply is always forced. Returns `live` itself if nothing would change. */
export function write(live: KubeObject | undefined, sent: KubeObject, writer: Writer): KubeObject {
  const recorded = live?.metadata.managedFields ?? [];
  // An update may rewrite who owns what.
  const rewrites = live && writer.operation === 'Update' && !writer.subresource;
  const entries = rewrites && sent.metadata.managedFields?.length ? sent.metadata.managedFields : recorded;
  const owned = (entry?: ManagedFieldsEntry): string[] => pathsOf(entry?.fieldsV1 ?? {});
  const mine = entries.find((entry) => isOf(entry, writer));
  const others = entries.filter((entry) => entry !== mine);
  const [before, given] = [writable(live, writer), writable(sent, writer)];

  let after = given;
  if (writer.operation === 'Apply') {
    const theirs = new Set(others.flatMap(owned));
    const dropped = new Set(owned(mine).filter((path) => !given.has(path) && !theirs.has(path)));
    after = new Map([...[...before].filter(([path]) => !dropped.has(path)), ...given]);
  }
  const changed = changedPaths(before, after);
  const paths =
    writer.operation === 'Apply'
      ? [...given.keys()]
      : [...owned(mine), ...changed].filter((path) => after.has(path));
  const ownersStay = isDeepStrictEqual([fieldsV1Of(paths), entries], [mine?.fieldsV1 ?? {}, recorded]);
  if (live && changed.size === 0 && ownersStay) return live;

  const entryWith = (entry: ManagedFieldsEntry, kept: string[]): ManagedFieldsEntry[] =>
    kept.length > 0 ? [{ ...entry, fieldsType: 'FieldsV1', fieldsV1: fieldsV1Of(kept) }] : [];
  const managedFields = [
    ...others.flatMap((entry) =>
      entryWith(
        entry,
        owned(entry).filter((path) => !changed.has(path)),
      ),
    ),
    ...entryWith({ ...writer, apiVersion: sent.apiVersion, time: timestamp(new Date()) }, paths),
  ];
  const { metadata: shared, ...content } = unflatten(after);
  if (live && writer.subresource)
    return { ...live, status: content.status, metadata: { ...live.metadata, managedFields } };

  const {
    name,
    namespace,
    uid,
    resourceVersion,
    generation = 0,
    creationTimestamp,
    deletionTimestamp,
  } = live?.metadata ?? { name: sent.metadata.name, namespace: sent.metadata.namespace };
  // A Deployment's generation also counts its annotations.
  const counts = (path: string): boolean =>
    !path.startsWith('f:metadata') || (sent.kind === 'Deployment' && path.includes('f:annotations'));
  const next = !live || [...changed].some(counts) ? generation + 1 : generation;
  const metadata = {
    ...(shared as object),
    name,
    namespace,
    uid,
    resourceVersion,
    generation: next,
    creationTimestamp,
    deletionTimestamp,
    managedFields,
  };
  return { apiVersion: sent.apiVersion, kind: sent.kind, metadata, ...content, status: live?.status };
}
