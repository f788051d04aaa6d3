// Tracks what a module has put on its runtime. `status.synced` lists every object that may exist. Pawl's
// inventory annotation says which of them the current release ships, and their fingerprints when applied.
import { z } from 'zod';
import type { KubeObject, ObjectId } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { pruneAnnotation } from '../../../lib/retention.js';
import { fingerprintOf } from '../../../lib/kube/fingerprint.js';
import { readRecord } from '../../../engine/annotations.js';
import { groupOf, idOf, isKind, keyOf, kinds, versionOf } from '../../../lib/kube/objects.js';
import { isUnmanaged } from './manifest.js';
import { annotations, managers, runtimeNamespace } from './names.js';
import { revisionAnnotation } from './revision.js';
import type { Manifest, ManifestSpec, SyncedResource } from './types.js';

export const recordAnnotation = 'pawl.dev/inventory';

export const objectIdSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
});

/** The part of a Manifest's spec that says what a release's objects are. */
export type ReleaseSpec = Pick<ManifestSpec, 'version' | 'install' | 'localizedImages' | 'manager'>;

const shortKeys = z.array(z.string()).optional();

const recordSchema = z.object({
  /** The Manifest's UID. A copied or restored Manifest has another, so its record is ignored. */
  uid: z.string(),
  /** The version whose writes have begun, and its layer. */
  version: z.string().optional(),
  layer: z.string().optional(),
  /** Its revision, if that is not just the version. */
  revision: z.string().optional(),
  /** When the writes began, in ms. The runtime's record has the same value unless one side was restored. */
  since: z.number().optional(),
  /** The highest version written before `version`. After a rollback it is higher than `version`. */
  highest: z.string().optional(),
  /** Earlier versions whose objects may still be there, until `version` has been applied and pruned. */
  replacing: z.array(z.string()).optional(),
  /** The release that still runs, kept while the Manifest names one that has not passed its dry run. */
  running: z
    .custom<ReleaseSpec>((value) => !!(value as Partial<ReleaseSpec> | null)?.install?.source)
    .optional(),
  /** Digests of the inputs that passed the dry run, and of those that were applied completely. */
  checked: z.string().optional(),
  applied: z.string().optional(),
  /** Maps each shipped object's short key to its fingerprint, which is empty if Pawl did not apply it. */
  objects: z.record(z.string(), z.string()).optional(),
  /** The objects that were last shipped with an annotation that keeps them. */
  keep: shortKeys,
  /** The Jobs that this release has run to completion, and that Kubernetes deletes after their TTL. */
  ran: shortKeys,
  /** The objects that a removal has deleted ahead of their operator. */
  removed: shortKeys,
  /** The earlier release under which the default CR turned to Error, if it still was at this upgrade. */
  erringUnder: z.string().optional(),
  /** A new layer has been applied since the last prune, so stale objects are expected. */
  upgrading: z.boolean().optional(),
  /** Objects that the release does not ship are no longer claimed. */
  releasing: z.boolean().optional(),
  /** Pawl itself deleted the Manifest. */
  removing: z.boolean().optional(),
});

export type InventoryRecord = z.infer<typeof recordSchema>;

export function recordOf(manifest: KubeObject): InventoryRecord | undefined {
  const record = readRecord(manifest, recordAnnotation, recordSchema);
  return record?.uid === manifest.metadata.uid ? record : undefined;
}

/** The record's `replacing` once the writes of `next` begin. */
export function replacedBy(
  next: string | undefined,
  record: InventoryRecord | undefined,
): string[] | undefined {
  const { replacing = [], version } = record ?? {};
  const earlier = [...replacing, ...(version ? [version] : [])].filter((each) => each !== next);
  return earlier.length > 0 ? earlier : undefined;
}

export const shortKeyOf = (id: ObjectId): string => digestOf(keyOf(id), 10);

/** All modules share one field manager, so the owner annotation is included to show which applied last. */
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

export const withInventory = (manifest: Manifest, ids: ObjectId[]): Manifest => ({
  ...manifest,
  status: { state: '', ...manifest.status, synced: ids.map(toSynced) },
});

/** Splits the inventory into shipped and stale objects. Without a record, all count as shipped. */
export function inventoryOf(manifest: Manifest): { shipped: ObjectId[]; stale: ObjectId[] } {
  const objects = recordOf(manifest)?.objects;
  const ids = syncedIds(manifest);
  const ships = (id: ObjectId): boolean => !objects || shortKeyOf(id) in objects;
  return { shipped: ids.filter(ships), stale: ids.filter((id) => !ships(id)) };
}

/** The runtime namespace is never deleted, whichever module ships it, because all modules need it. */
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

export interface Departure {
  /** An object that was shipped with a keep annotation has one here too. */
  departing: KubeObject[];
  spare(this: void, live: KubeObject): boolean;
}

/** Returns what a module would delete if it shipped only the `shipped` objects. */
export function departureOf(manifest: Manifest, all: Manifest[], shipped: ObjectId[]): Departure {
  const needed = new Set([...claimedByOthers(manifest, all), ...shipped.map(keyOf)]);
  const stays = (id: ObjectId): boolean => isPermanent(id) || needed.has(keyOf(id));
  const keep = new Set(recordOf(manifest)?.keep);
  const keepMetadata = { annotations: { [pruneAnnotation]: 'never' } };
  return {
    departing: syncedIds(manifest)
      .filter((id) => !stays(id))
      .map((id) => ({ ...id, metadata: { ...id.metadata, ...(keep.has(shortKeyOf(id)) && keepMetadata) } })),
    // Check the live object again, as its key may differ from the entry's, such as by having no namespace.
    spare: (live) => stays(live) || !wasShipped(live),
  };
}

/** Whether a module applied the object. Someone else may have created one with a name in the inventory. */
export const wasShipped = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[annotations.ownedBy] !== undefined ||
  !!metadata.managedFields?.some(({ manager }) => manager === managers.applier);

/** Keys of the objects that another module applies. If several ship an object, the first by name does. */
export function appliedByOthers(manifest: Manifest, all: Manifest[]): Set<string> {
  const earlier = all.filter((other) => other.metadata.name < manifest.metadata.name && !isUnmanaged(other));
  return new Set(earlier.flatMap((other) => inventoryOf(other).shipped).map(keyOf));
}

/** Those of a release's objects that this module keeps applied. */
export function appliedAmong<T extends ObjectId>(
  objects: T[],
  manifest: Manifest,
  all: Manifest[],
  { ran = [], removed = [] }: Partial<InventoryRecord> = recordOf(manifest) ?? {},
): T[] {
  const theirs = appliedByOthers(manifest, all);
  const finished = new Set([...ran, ...removed]);
  return objects.filter((object) => !theirs.has(keyOf(object)) && !finished.has(shortKeyOf(object)));
}

/** Returns the Manifest as if it still named the running release, while its new one is refused. */
export function asRunning(manifest: Manifest): Manifest | undefined {
  const { running, revision = '' } = recordOf(manifest) ?? {};
  const { metadata, spec } = manifest;
  const annotations = { ...metadata.annotations, [revisionAnnotation]: revision };
  return (
    running && {
      ...manifest,
      metadata: { ...metadata, annotations },
      spec: { ...spec, ...releaseSpecOf(running) },
    }
  );
}

export const releaseSpecOf = ({ version, install, localizedImages, manager }: ReleaseSpec): ReleaseSpec => ({
  ...{ version, install, localizedImages, manager },
});

/** Returns the objects that this module applies and that have changed since it last did. */
export function driftedObjects(
  manifest: Manifest,
  all: Manifest[],
  live: (id: ObjectId) => KubeObject | undefined,
): ObjectId[] {
  const fingerprints = recordOf(manifest)?.objects ?? {};
  return appliedAmong(inventoryOf(manifest).shipped, manifest, all).filter(
    (id) => fingerprints[shortKeyOf(id)] !== moduleFingerprintOf(live(id)),
  );
}
