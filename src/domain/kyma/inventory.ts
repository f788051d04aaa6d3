// What a module has put on its runtime. `status.synced` lists every object that may exist; Pawl's record
// beside it says which of them the present release ships, and how each looked when it was applied.
import { z } from 'zod';
import type { KubeObject, ObjectId } from '../../kube/types.js';
import { digestOf } from '../../support/digest.js';
import { fingerprintOf } from '../fingerprint.js';
import { readRecord } from '../marks.js';
import { groupOf, idOf, isKind, keyOf, kinds, versionOf } from '../objects.js';
import { isUnmanaged } from './manifest.js';
import { annotations, managers, runtimeNamespace } from './names.js';
import type { Manifest, SyncedResource } from './types.js';

export const recordAnnotation = 'pawl.dev/inventory';

const workloadId = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
});

const recordSchema = z.object({
  /** A copied or restored Manifest has another UID, and its record counts for nothing. */
  uid: z.string(),
  /** The version whose writes have begun, and its layer. */
  version: z.string().optional(),
  layer: z.string().optional(),
  /** Digests of the inputs that passed the dry run, and of those that were applied whole. */
  checked: z.string().optional(),
  applied: z.string().optional(),
  /** What that release ships, by short key. The value is its fingerprint, or empty if we did not apply it. */
  objects: z.record(z.string(), z.string()).optional(),
  /** The workload that decides readiness. */
  workload: workloadId.optional(),
  /** A new layer has come since the last prune, so stale objects are expected. */
  upgrading: z.boolean().optional(),
  /** Objects that the release does not ship are no longer claimed. */
  releasing: z.boolean().optional(),
  /** It was Pawl that deleted the Manifest. */
  removing: z.boolean().optional(),
});

export type InventoryRecord = z.infer<typeof recordSchema>;

export function recordOf(manifest: KubeObject): InventoryRecord | undefined {
  const record = readRecord(manifest, recordAnnotation, recordSchema);
  return record?.uid === manifest.metadata.uid ? record : undefined;
}

export const shortKeyOf = (id: ObjectId): string => digestOf(keyOf(id), 10);

/** Two modules apply under one field manager, so only the owner annotation tells whose apply came last. */
export const moduleFingerprintOf = (live: KubeObject | undefined): string =>
  fingerprintOf(live, managers.applier, live?.metadata.annotations?.[annotations.ownedBy]);

export const toSynced = (id: ObjectId): SyncedResource => ({
  group: groupOf(id),
  version: versionOf(id),
  kind: id.kind,
  name: id.metadata.name,
  namespace: id.metadata.namespace ?? '',
});

export const syncedIds = ({ status }: Manifest): ObjectId[] =>
  (status?.synced ?? []).map(({ group, version, kind, name, namespace }) =>
    idOf({ apiVersion: group ? `${group}/${version}` : version, kind }, name, namespace),
  );

/** The inventory, split by whether the present release ships it. Without a record it ships it all. */
export function inventoryOf(manifest: Manifest): { shipped: ObjectId[]; stale: ObjectId[] } {
  const objects = recordOf(manifest)?.objects;
  const ids = syncedIds(manifest);
  const ships = (id: ObjectId): boolean => !objects || shortKeyOf(id) in objects;
  return { shipped: ids.filter(ships), stale: ids.filter((id) => !ships(id)) };
}

/** Every other module needs this namespace, whoever ships it. */
export const isPermanent = (id: ObjectId): boolean =>
  isKind(id, kinds.Namespace) && id.metadata.name === runtimeNamespace;

const others = (manifest: Manifest, all: Manifest[]): Manifest[] =>
  all.filter(({ metadata }) => metadata.name !== manifest.metadata.name);

/** Keys of the objects that another module still needs, which this one must not delete. */
export function claimedByOthers(manifest: Manifest, all: Manifest[]): Set<string> {
  const claims = others(manifest, all).flatMap((other) => {
    const { shipped, stale } = inventoryOf(other);
    return recordOf(other)?.releasing ? shipped : [...shipped, ...stale];
  });
  return new Set(claims.map(keyOf));
}

/** Keys of the objects that another module applies: of those that ship an object, the first by name. */
export function appliedByOthers(manifest: Manifest, all: Manifest[]): Set<string> {
  const earlier = all.filter((other) => other.metadata.name < manifest.metadata.name && !isUnmanaged(other));
  return new Set(earlier.flatMap((other) => inventoryOf(other).shipped).map(keyOf));
}

/** The objects that this module applies and that no longer look as it left them. */
export function driftedObjects(
  manifest: Manifest,
  all: Manifest[],
  live: (id: ObjectId) => KubeObject | undefined,
): ObjectId[] {
  const fingerprints = recordOf(manifest)?.objects ?? {};
  const theirs = appliedByOthers(manifest, all);
  return inventoryOf(manifest).shipped.filter(
    (id) => !theirs.has(keyOf(id)) && fingerprints[shortKeyOf(id)] !== moduleFingerprintOf(live(id)),
  );
}
