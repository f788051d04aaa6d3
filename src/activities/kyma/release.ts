// Checks a module's release against its runtime, and applies it.
import {
  appliedAmong,
  asRunning,
  departureOf,
  inventoryOf,
  moduleFingerprintOf,
  recordOf,
  shortKeyOf,
  syncedIds,
  withInventory,
} from '../../operations/kyma/rules/inventory.js';
import { defaultResourceOf, isSkipped, moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { annotations, finalizers, managers } from '../../operations/kyma/rules/names.js';
import { render, renderDigest, sourceNamesOf } from '../../operations/kyma/rules/render.js';
import { namedRevision } from '../../operations/kyma/rules/revision.js';
import { forgottenUpgrade, highestVersionOf, nextSince } from '../../operations/kyma/rules/runtime-record.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { hasFinalizer, keyOf } from '../../lib/kube/objects.js';
import type { ObjectRef, WaitResult } from '../../engine/operation.js';
import {
  applyInStages,
  assertStaying,
  checkAll,
  type ApplyOptions,
  normalize,
} from '../../lib/kube/apply/index.js';
import { addFinalizers } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { keepMarkOf } from '../../lib/retention.js';
import { assertStillOwner } from '../runner/ownership.js';
import { done, waitingFor } from '../runner/waits.js';
import { markAdopted } from './adoption.js';
import { erringUnder } from './default-resource.js';
import type { KymaDeps } from './deps.js';
import { compare } from './findings.js';
import { appliers, deliveryTo, inStep, kindsOf, recoveredInventory } from './inventory.js';
import { Probe } from './probe.js';
import { pruneModule, recordPruned } from './prune.js';
import { deleteFailedJobs, readinessOf } from './readiness.js';
import { recordDelivery, type Runtime } from './runtime-record.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';
import { resourceWasCreated } from '../../operations/kyma/rules/work.js';

export const holdingFinalizers = [finalizers.manifest, finalizers.labelRemoval];

interface Rendered {
  manifest: Manifest;
  /** Every Manifest of the Kyma. */
  all: Manifest[];
  runtime: Runtime;
  digest: string;
  objects: KubeObject[];
}

/** Picks the release to work on. Without one there is nothing to do. */
type Choice = (manifest: Manifest) => Manifest | undefined;
const asNamed: Choice = (manifest) => manifest;

async function renderModule(
  { store, sources, settings }: KymaDeps,
  ref: ObjectRef,
  name: string,
  choose: Choice,
  opening: Promise<Runtime>,
): Promise<Rendered | undefined> {
  const [stored, runtime, injectable] = await Promise.all([
    store.manifest(ref, name),
    opening,
    store.injectableSecrets(),
  ]);
  // The skip label may have come after the plan.
  const manifest = stored && !isSkipped(stored) ? choose(stored) : undefined;
  if (!manifest) return undefined;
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

async function establish(deps: KymaDeps, ref: ObjectRef, name: string, choose: Choice): Promise<void> {
  const { controlPlane, store, runtimes, counters } = deps;
  const rendered = await renderModule(deps, ref, name, choose, runtimes.require(ref));
  if (!rendered) return;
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
    revision: revision === version ? undefined : revision,
    ...(choose === asNamed && { running: undefined }),
    objects: fingerprintsOf(objects, unchanged),
    keep: keep.length > 0 ? keep : undefined,
    upgrading: record?.upgrading || syncedLayer !== layer || (restored && stale.length > 0) || undefined,
  };
  // A run that finds the intent goes straight on to the apply, so what was recovered must be listed by then.
  if (before.length > syncedIds(rendered.manifest).length) {
    await store.setInventory(await store.record(rendered.manifest, { upgrading: true }), before);
  }
  const recorded = await store.record(manifest, intent, { [annotations.syncedRef]: syncedLayer });
  await store.setInventory(recorded, [...objects, ...stale]);
}

/** What an apply found, and so which of the module's later steps have nothing left to do. */
export interface Applied {
  pruned: boolean;
  needsResource: boolean;
  ready: boolean;
}

/** Undefined if what was checked is no longer wanted or no longer fits, or another module applied alongside. */
async function apply(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
  choose: Choice,
): Promise<Applied | undefined> {
  const { store, runtimes, settings, counters } = deps;
  const startedAt = Date.now();
  const claiming = assertStillOwner().then(() => runtimes.claim(ref));
  const rendered = await renderModule(deps, ref, name, choose, claiming);
  const record = rendered && recordOf(rendered.manifest);
  if (!rendered || record?.checked !== rendered.digest || !record.since) return undefined;
  const { manifest, all, runtime, digest, objects } = rendered;
  const { version, revision, layer, since } = record;
  if ((deliveryTo(runtime, manifest)?.since ?? 0) > since) return undefined;

  // First, so that the runtime never holds more than its record admits.
  const delivery = { version, revision, layer, since, manifest: name, kinds: kindsOf(syncedIds(manifest)) };
  await recordDelivery(runtime, moduleNameOf(manifest), delivery);
  const own = appliedAmong(objects, manifest, appliers(runtime, all));
  const replies = await applyInStages(runtime.client, own, {
    ...applyOptionsFor(rendered),
    checked: true,
    // Probed again, since the dry run may be long ago.
    intact: await intactAmong(runtime, own, record.objects),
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
  counters.requeued('manifest_sync_resources_enqueue_required', 'intended');
  counters.manifestPassTook(name, (Date.now() - startedAt) / 1000);
  if (appliedAmong(objects, manifest, appliers(runtime, after)).length !== own.length) return undefined;
  // A failed check is left to the wait, which reports it.
  const readiness = await readinessOf(runtime.client, recorded, settings.failAfterMs).catch(() => undefined);
  return {
    pruned: complete,
    needsResource: !!defaultResourceOf(recorded) && !resourceWasCreated(recorded),
    // A prune may take long, and readiness must then be checked after it.
    ready: complete && !!readiness && !readiness.unready && readiness.expiring.length === 0,
  };
}

export const applyModule = (deps: KymaDeps, ref: ObjectRef, name: string): Promise<Applied | undefined> =>
  apply(deps, ref, name, asNamed);

async function repairRunning(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { store, runtimes, settings } = deps;
  const stored = await store.manifest(ref, name);
  const manifest = stored && asRunning(stored);
  if (!manifest) return;
  const [runtime, manifests, injectable] = await Promise.all([
    runtimes.require(ref),
    store.recentManifests(ref, manifest),
    store.injectableSecrets(),
  ]);
  const context = { runtime, probe: new Probe(runtime.client), manifests, injectable, settings };
  const differs = !!(await compare(manifest, context)).difference;
  if (differs) {
    await establish(deps, ref, name, asRunning);
    await apply(deps, ref, name, asRunning);
  }
  // A restore brings back what only an earlier release shipped. Each attempt makes one round.
  if (differs || inventoryOf(manifest).stale.length > 0) await pruneModule(deps, ref, name);
}

/**
 * Dry-runs a release and, only if all of it would be taken, records what it is about to write. Until then
 * the version that runs stays, and each failed attempt repairs it.
 */
export async function establishModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<WaitResult> {
  try {
    await establish(deps, ref, name, asNamed);
    return done;
  } catch (error) {
    if (!(error instanceof PawlError) || ['Unreachable', 'Superseded'].includes(error.errorClass))
      throw error;
    await repairRunning(deps, ref, name).catch((failure: unknown) => {
      if (!(failure instanceof PawlError) || failure.errorClass === 'Superseded') throw failure;
      if (failure.message === error.message) return;
      const message = `${error.message}; the version that runs could not be repaired: ${messageOf(failure)}`;
      throw new PawlError(classOf(error), message, { cause: error });
    });
    // That is no fault of the release, and must not halt its rollout.
    if (error.errorClass === 'JobRunning') return waitingFor(error.message);
    throw error;
  }
}
