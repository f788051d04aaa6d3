// What a module has put on its runtime. `status.synced` lists every object that may exist; Pawl's record
// beside it says which of them the present release ships, and how each looked when it was applied.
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
  /** A copied or restored Manifest has another UID, and its record counts for nothing. */
  uid: z.string(),
  /** The version whose writes have begun, and its layer. */
  version: z.string().optional(),
  layer: z.string().optional(),
  /** Its revision, if that is not just the version. */
  revision: z.string().optional(),
  /** When they began, in milliseconds. The runtime's record has the same number unless one side was restored. */
  since: z.number().optional(),
  /** The highest version before that one. It is the higher of the two after a rollback. */
  highest: z.string().optional(),
  /** The release that runs, for as long as the Manifest names one that has not passed its dry run. */
  running: z
    .custom<ReleaseSpec>((value) => !!(value as Partial<ReleaseSpec> | null)?.install?.source)
    .optional(),
  /** Digests of the inputs that passed the dry run, and of those that were applied whole. */
  checked: z.string().optional(),
  applied: z.string().optional(),
  /** What that release ships, by short key. The value is its fingerprint, or empty if we did not apply it. */
  objects: z.record(z.string(), z.string()).optional(),
  /** The objects that were last shipped with an annotation that keeps them. */
  keep: shortKeys,
  /** The Jobs that this release has run to completion, and that Kubernetes deletes after their TTL. */
  ran: shortKeys,
  /** The objects that a removal has deleted ahead of their operator. */
  removed: shortKeys,
  /** The earlier release under which the default CR turned to Error, if it was so when this one came. */
  erringUnder: z.string().optional(),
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

export const withInventory = (manifest: Manifest, ids: ObjectId[]): Manifest => ({
  ...manifest,
  status: { state: '', ...manifest.status, synced: ids.map(toSynced) },
});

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

export interface Departure {
  /** Those that were shipped with an annotation that keeps them have one here too. */
  departing: KubeObject[];
  spare(this: void, live: KubeObject): boolean;
}

/** What a module lets go of, were it to ship only these objects. */
export function departureOf(manifest: Manifest, all: Manifest[], shipped: ObjectId[]): Departure {
  const needed = new Set([...claimedByOthers(manifest, all), ...shipped.map(keyOf)]);
  const stays = (id: ObjectId): boolean => isPermanent(id) || needed.has(keyOf(id));
  const keep = new Set(recordOf(manifest)?.keep);
  const marks = { annotations: { [pruneAnnotation]: 'never' } };
  return {
    departing: syncedIds(manifest)
      .filter((id) => !stays(id))
      .map((id) => ({ ...id, metadata: { ...id.metadata, ...(keep.has(shortKeyOf(id)) && marks) } })),
    // The server may know an entry by another key, such as one without the namespace that it was listed with.
    spare: (live) => stays(live) || !wasShipped(live),
  };
}

/** An inventory names what may exist. A namesake that someone else made is not the module's. */
export const wasShipped = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[annotations.ownedBy] !== undefined ||
  !!metadata.managedFields?.some(({ manager }) => manager === managers.applier);

/** Keys of the objects that another module applies: of those that ship an object, the first by name. */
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

/** The Manifest as it would be if it still named the release that runs. */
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

/** The objects that this module applies and that no longer look as it left them. */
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
