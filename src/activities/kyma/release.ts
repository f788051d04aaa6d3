// Checks a module's release against its runtime, and applies it.
import {
  appliedAmong,
  departureOf,
  inventoryOf,
  moduleFingerprintOf,
  recordOf,
  replacedBy,
  shortKeyOf,
  syncedIds,
  withInventory,
} from '../../operations/kyma/rules/inventory.js';
import { moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { annotations, finalizers, managers } from '../../operations/kyma/rules/names.js';
import { render, renderDigest, sourceNamesOf } from '../../operations/kyma/rules/render.js';
import { namedRevision } from '../../operations/kyma/rules/revision.js';
import { forgottenUpgrade, highestVersionOf, nextSince } from '../../operations/kyma/rules/runtime-record.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { hasFinalizer, keyOf } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import {
  applyInStages,
  assertStaying,
  checkAll,
  type ApplyOptions,
  normalize,
} from '../../lib/kube/apply/index.js';
import { addFinalizers } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { keepMarkOf } from '../../lib/retention.js';
import { assertStillOwner } from '../runner/ownership.js';
import { markAdopted } from './adoption.js';
import { erringUnder } from './default-resource.js';
import type { KymaDeps } from './deps.js';
import { appliers, deliveryTo, inStep, kindsOf, recoveredInventory } from './inventory.js';
import { Probe } from './probe.js';
import { recordPruned } from './prune.js';
import { deleteFailedJobs } from './readiness.js';
import { recordDelivery, type Runtime } from './runtime-record.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';

export const holdingFinalizers = [finalizers.manifest, finalizers.labelRemoval];

export interface Rendered {
  manifest: Manifest;
  /** Every Manifest of the Kyma. */
  all: Manifest[];
  runtime: Runtime;
  digest: string;
  objects: KubeObject[];
  /** The live objects that need no apply, if the dry run has just found them. */
  unchanged?: KubeObject[];
}

export async function renderModule(deps: KymaDeps, ref: ObjectRef, manifest: Manifest): Promise<Rendered> {
  const { store, runtimes, sources, settings } = deps;
  const [runtime, injectable] = await Promise.all([runtimes.require(ref), store.injectableSecrets()]);
  const refusal = forgottenUpgrade(deliveryTo(runtime, manifest), manifest, manifest.spec.version);
  if (refusal) throw new PawlError(refusal.errorClass, refusal.message);
  const [all, layer] = await Promise.all([
    store.recentManifests(ref, manifest),
    sources.load(manifest.spec.install.source),
  ]);
  // After the list that the digest is of, so a change between the two reads is applied again.
  const secrets = await store.secrets(sourceNamesOf(layer, manifest, settings));
  const objects = render(await normalize(runtime.client, layer), manifest, settings, secrets);
  return { manifest, all, runtime, objects, digest: renderDigest(manifest, settings, injectable) };
}

/** The Manifest's UID keys the digests of content, because the runtime never learns it. */
const applyOptionsFor = ({ manifest, all, objects }: Rendered): ApplyOptions => ({
  manager: managers.applier,
  digestKey: manifest.metadata.uid,
  ownWebhooks: syncedIds(manifest),
  inventory: syncedIds(manifest),
  departing: departureOf(manifest, all, objects).departing,
  yieldToInjectors: true,
  beforeStage: assertStillOwner,
});

/** By short key. It is empty for an object that is still to be applied, or that another module applies. */
const fingerprintsOf = (shipped: KubeObject[], live: KubeObject[]): Record<string, string> =>
  Object.fromEntries([
    ...shipped.map((object) => [shortKeyOf(object), ''] as const),
    ...live.map((object) => [shortKeyOf(object), moduleFingerprintOf(object)] as const),
  ]);

/** The live objects that look as they did when these fingerprints were taken. A failed read finds none. */
async function intactAmong(
  { client }: Runtime,
  objects: KubeObject[],
  fingerprints: Record<string, string> = {},
): Promise<KubeObject[]> {
  const applied = objects.filter((object) => fingerprints[shortKeyOf(object)]);
  const live = await new Probe(client).find(applied).catch(unlessUnreachable(() => undefined));
  return applied
    .flatMap((object) => live(object) ?? [])
    .filter((object) => fingerprints[shortKeyOf(object)] === moduleFingerprintOf(object));
}

/** Dry-runs a release and, only if all of it would be taken, records what it is about to write. */
export async function checkRelease(
  deps: KymaDeps,
  rendered: Rendered,
  { repairing = false } = {},
): Promise<Rendered> {
  const { controlPlane, store, counters } = deps;
  const { all, runtime, digest, objects } = rendered;
  const before = await recoveredInventory(runtime, rendered.manifest);
  const manifest = withInventory(rendered.manifest, before);
  const record = recordOf(manifest);
  const { version, install } = manifest.spec;
  const layer = install.source.ref;
  const restored = !inStep(runtime, manifest);
  const revision = namedRevision(manifest);
  const continues =
    !restored && record?.since && record.layer === layer && (record.revision ?? record.version) === revision;

  const own = appliedAmong(
    objects,
    manifest,
    appliers(runtime, all),
    continues ? record : { removed: record?.removed },
  );
  const intact = await intactAmong(runtime, own, record?.objects);
  const unchanged = await checkAll(runtime.client, own, {
    ...applyOptionsFor({ ...rendered, manifest }),
    intact,
  });

  await assertStillOwner();
  if (!holdingFinalizers.every((finalizer) => hasFinalizer(manifest, finalizer))) {
    await addFinalizers(controlPlane, manifest, holdingFinalizers, managers.applier);
    counters.requeued('manifest_add_finalizer', 'intended');
  }
  const listed = new Set(before.map(keyOf));
  if (!continues && before.length > 0) await deleteFailedJobs(runtime.client, own);
  await markAdopted(
    runtime.client,
    own.filter((object) => !listed.has(keyOf(object))),
  );
  const shipped = new Set(objects.map(keyOf));
  const stale = before.filter((id) => !shipped.has(keyOf(id)));
  const keep = [
    ...objects.filter(keepMarkOf).map(shortKeyOf),
    ...stale.map(shortKeyOf).filter((key) => record?.keep?.includes(key)),
  ];
  const syncedLayer = manifest.metadata.annotations?.[annotations.syncedRef] ?? layer;
  const intent = {
    ...{ version, layer, checked: digest, applied: undefined, releasing: undefined },
    ...(!continues && {
      since: nextSince(deliveryTo(runtime, manifest), manifest, Date.now()),
      ran: undefined,
      erringUnder: await erringUnder(runtime.client, manifest),
    }),
    highest: record?.version === version ? record?.highest : highestVersionOf(record),
    replacing: replacedBy(version, record),
    revision: revision === version ? undefined : revision,
    ...(!repairing && { running: undefined }),
    objects: fingerprintsOf(objects, unchanged),
    keep: keep.length > 0 ? keep : undefined,
    upgrading: record?.upgrading || syncedLayer !== layer || (restored && stale.length > 0) || undefined,
  };
  // A run that finds the intent goes straight on to the apply, so what was recovered must be listed by then.
  if (before.length > syncedIds(rendered.manifest).length) {
    await store.setInventory(await store.record(rendered.manifest, { upgrading: true }), before);
  }
  const recorded = await store.record(manifest, intent, { [annotations.syncedRef]: syncedLayer });
  const { metadata, status } = await store.setInventory(recorded, [...objects, ...stale]);
  return { ...rendered, manifest: { ...manifest, metadata, status }, unchanged };
}

/** Resolves with the Manifest. Undefined if the check no longer counts, or another module applied alongside. */
export async function applyRelease(
  deps: KymaDeps,
  ref: ObjectRef,
  checked: Rendered,
): Promise<Manifest | undefined> {
  const { store, runtimes } = deps;
  const { manifest, digest, objects } = checked;
  const { version, revision, layer, since, objects: fingerprints } = recordOf(manifest) ?? {};
  await assertStillOwner();
  // Read again after the intent is recorded, so that of two modules with one object at least one sees the other.
  const [runtime, all] = await Promise.all([runtimes.claim(ref), store.recentManifests(ref, manifest)]);
  if (!since || (deliveryTo(runtime, manifest)?.since ?? 0) > since) return undefined;

  // First, so that the runtime never holds more than its record admits.
  const kinds = kindsOf(syncedIds(manifest));
  const delivery = { version, revision, layer, since, manifest: manifest.metadata.name, kinds };
  await recordDelivery(runtime, moduleNameOf(manifest), delivery);
  const own = appliedAmong(objects, manifest, appliers(runtime, all));
  const replies = await applyInStages(runtime.client, own, {
    ...applyOptionsFor({ ...checked, all }),
    checked: true,
    intact: checked.unchanged ?? (await intactAmong(runtime, own, fingerprints)),
  });
  // Only now, since the operator that holds such an object may be the one that this release mends.
  replies.forEach(assertStaying);

  await assertStillOwner();
  const applied = { applied: digest, objects: fingerprintsOf(objects, replies) };
  const complete = inventoryOf(manifest).stale.length === 0;
  const recorded = await (complete
    ? recordPruned(store, manifest, applied)
    : store.record(manifest, applied));
  const after = await store.recentManifests(ref, recorded);
  const alone = appliedAmong(objects, manifest, appliers(runtime, after)).length === own.length;
  return alone ? recorded : undefined;
}
