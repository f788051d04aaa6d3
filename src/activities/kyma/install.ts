import {
  appliedByOthers,
  inventoryOf,
  moduleFingerprintOf,
  recordOf,
  shortKeyOf,
  syncedIds,
} from '../../domain/kyma/inventory.js';
import { defaultResourceOf, isSkipped } from '../../domain/kyma/manifest.js';
import { waitingForReadiness } from '../../domain/kyma/module-status.js';
import { annotations, finalizers, managers } from '../../domain/kyma/names.js';
import { render, renderDigest } from '../../domain/kyma/render.js';
import type { Manifest } from '../../domain/kyma/types.js';
import { resourceWasCreated } from '../../domain/kyma/work.js';
import { describe, hasFinalizer, idOf, isDeleting, keyOf } from '../../domain/objects.js';
import type { ObjectRef, WaitResult } from '../../domain/operation.js';
import { isWorkload, troubleOf } from '../../domain/workload.js';
import { applyInStages, checkAll, normalize } from '../../kube/apply/index.js';
import { addFinalizers } from '../../kube/edits.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import { PawlError } from '../../support/errors.js';
import { assertStillOwner } from '../runtime/ownership.js';
import { pollUntil, waitingFor } from '../runtime/waits.js';
import type { KymaDeps } from './deps.js';
import { judgeWorkload } from './probe.js';
import { recordPruned } from './prune.js';

export const holdingFinalizers = [finalizers.manifest, finalizers.labelRemoval];

interface Rendered {
  manifest: Manifest;
  runtime: KubeClient;
  digest: string;
  objects: KubeObject[];
  /** The objects that no other module applies. */
  own: KubeObject[];
}

const ownAmong = (objects: KubeObject[], manifest: Manifest, all: Manifest[]): KubeObject[] => {
  const theirs = appliedByOthers(manifest, all);
  return objects.filter((object) => !theirs.has(keyOf(object)));
};

async function renderModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<Rendered | undefined> {
  const { store, runtimes, sources, settings } = deps;
  const [manifest, runtime, injectable] = await Promise.all([
    store.manifest(ref, name),
    runtimes.require(ref),
    store.injectableSecrets(),
  ]);
  // The skip label may have come after the plan.
  if (!manifest || isSkipped(manifest)) return undefined;
  const [all, layer] = await Promise.all([
    store.recentManifests(ref, manifest),
    sources.load(manifest.spec.install.source),
  ]);
  const objects = render(await normalize(runtime, layer), manifest, settings, injectable);
  const digest = renderDigest(manifest, settings, injectable);
  return { manifest, runtime, digest, objects, own: ownAmong(objects, manifest, all) };
}

/**
 * Dry-runs a release and, only if all of it would be taken, records what it is about to write. Until then
 * the runtime and the inventory stay as they are, and so does the version that runs.
 */
export async function establishModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { controlPlane, store, counters } = deps;
  const rendered = await renderModule(deps, ref, name);
  if (!rendered) return;
  const { manifest, runtime, digest, objects, own } = rendered;
  const before = syncedIds(manifest);
  await checkAll(runtime, own, { manager: managers.applier, ownWebhooks: before });

  await assertStillOwner();
  if (!holdingFinalizers.every((finalizer) => hasFinalizer(manifest, finalizer))) {
    await addFinalizers(controlPlane, manifest, holdingFinalizers, managers.applier);
    counters.requeued('manifest_add_finalizer', 'intended');
  }
  const record = recordOf(manifest);
  const layer = manifest.spec.install.source.ref;
  const syncedLayer = manifest.metadata.annotations?.[annotations.syncedRef] ?? layer;
  const workload = objects.find(isWorkload);
  const intent = {
    version: manifest.spec.version,
    layer,
    checked: digest,
    applied: undefined,
    objects: Object.fromEntries(objects.map((object) => [shortKeyOf(object), ''])),
    workload: workload && idOf(workload, workload.metadata.name, workload.metadata.namespace),
    upgrading: record?.upgrading || syncedLayer !== layer || undefined,
    releasing: undefined,
  };
  const recorded = await store.record(manifest, intent, { [annotations.syncedRef]: syncedLayer });
  const shipped = new Set(objects.map(keyOf));
  await store.setInventory(recorded, [...objects, ...before.filter((id) => !shipped.has(keyOf(id)))]);
}

/**
 * `complete`: applied, and there is nothing to prune. `outdated`: what was checked is no longer what is
 * wanted. `contested`: another module applied alongside.
 */
export type ApplyOutcome = 'complete' | 'applied' | 'outdated' | 'contested';

export async function applyModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<ApplyOutcome> {
  const { store, counters } = deps;
  const startedAt = Date.now();
  const rendered = await renderModule(deps, ref, name);
  if (!rendered || recordOf(rendered.manifest)?.checked !== rendered.digest) return 'outdated';
  const { manifest, runtime, digest, objects, own } = rendered;
  const options = {
    manager: managers.applier,
    ownWebhooks: syncedIds(manifest),
    beforeStage: assertStillOwner,
    checked: true,
  };
  const replies = await applyInStages(runtime, own, options);

  const fingerprints = Object.fromEntries([
    ...objects.map((object) => [shortKeyOf(object), ''] as const),
    ...replies.map((reply) => [shortKeyOf(reply), moduleFingerprintOf(reply)] as const),
  ]);
  await assertStillOwner();
  const applied = { applied: digest, objects: fingerprints };
  const complete = inventoryOf(manifest).stale.length === 0;
  const recorded = await (complete
    ? recordPruned(store, manifest, applied)
    : store.record(manifest, applied));
  const all = await store.recentManifests(ref, recorded);
  counters.requeued('manifest_sync_resources_enqueue_required', 'intended');
  counters.manifestPassTook(name, (Date.now() - startedAt) / 1000);
  if (ownAmong(objects, manifest, all).length !== own.length) return 'contested';
  return complete ? 'complete' : 'applied';
}

export async function createDefaultResource(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { controlPlane, store, runtimes } = deps;
  const manifest = await store.manifest(ref, name);
  const resource = manifest && defaultResourceOf(manifest);
  if (!resource || resourceWasCreated(manifest) || isDeleting(manifest)) return;
  const [runtime] = await Promise.all([runtimes.require(ref), assertStillOwner()]);
  if (!(await runtime.get(resource, { metadataOnly: true }))) {
    await runtime.create(resource, { manager: managers.moduleResource });
  }
  await addFinalizers(controlPlane, manifest, [finalizers.moduleResource], managers.moduleResource);
}

/** Done with false if the workload has gone, which only another apply can mend. */
export async function awaitModuleReady(
  { store, runtimes }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<WaitResult<boolean>> {
  const [manifest, runtime] = await Promise.all([store.manifest(ref, name), runtimes.require(ref)]);
  const id = manifest && recordOf(manifest)?.workload;
  if (!id) return { done: true, value: !!manifest };
  return pollUntil(async () => {
    const workload = await runtime.get(id);
    const state = workload && (await judgeWorkload(runtime, workload));
    const trouble = workload && troubleOf(workload);
    const cause = [describe(id), trouble].filter(Boolean).join(': ');
    if (state === 'Error') throw new PawlError('ModuleUnhealthy', `manager is in error state: ${cause}`);
    if (state !== 'Processing') return { done: true, value: !!workload };
    return waitingFor(trouble ? `${waitingForReadiness}: ${cause}` : waitingForReadiness);
  });
}
