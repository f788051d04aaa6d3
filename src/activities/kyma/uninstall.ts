// A module's way out. With no access Secret there is no runtime to clean, and each of these lets it go.
import { claimedByOthers, isPermanent, syncedIds } from '../../domain/kyma/inventory.js';
import { manifestStatus } from '../../domain/kyma/module-status.js';
import { annotations, finalizers, labels, managers } from '../../domain/kyma/names.js';
import { describe, groupOf, isDeleting, keyOf, timestamp } from '../../domain/objects.js';
import type { ObjectRef, WaitResult } from '../../domain/operation.js';
import { addFinalizers, annotate, removeFinalizers } from '../../kube/edits.js';
import { ignoreAbsent } from '../../kube/errors.js';
import type { ObjectId } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { assertStillOwner } from '../runtime/ownership.js';
import { done, pollUntil, waitingFor } from '../runtime/waits.js';
import type { KymaDeps } from './deps.js';
import { holdingFinalizers } from './install.js';
import { moduleResources } from './module-resources.js';
import { dropStale, type PruneRound } from './prune.js';

export async function deleteManifest(
  { controlPlane, store }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<void> {
  const [manifest] = await Promise.all([store.manifest(ref, name), assertStillOwner()]);
  if (!manifest || isDeleting(manifest)) return;
  // Without a finalizer the inventory would vanish with the Manifest.
  if (manifest.status?.synced?.length)
    await addFinalizers(controlPlane, manifest, holdingFinalizers, managers.applier);
  await store.record(manifest, { removing: true });
  await controlPlane.delete(manifest, { uid: manifest.metadata.uid });
}

export async function awaitUsersResourcesGone(
  { store, runtimes }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<WaitResult> {
  const [manifest, runtime] = await Promise.all([store.manifest(ref, name), runtimes.find(ref)]);
  if (!manifest || !runtime) return done;
  return pollUntil(async () =>
    (await moduleResources(runtime, manifest)).users.length > 0
      ? waitingFor('waiting for module crs deletion')
      : done,
  );
}

/** Returns the default CR while its operator has yet to release it. */
export async function deleteDefaultResource(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<ObjectId | undefined> {
  const { store, runtimes, counters } = deps;
  const [manifest, runtime] = await Promise.all([store.manifest(ref, name), runtimes.find(ref)]);
  const resource = manifest && runtime && (await moduleResources(runtime, manifest)).defaultResource;
  if (!resource) return undefined;
  await assertStillOwner();
  counters.requeued('manifest_pre_delete_enqueue_required', 'intended');
  const { apiVersion, kind, metadata } = resource;
  if (!isDeleting(resource) && (await runtime.delete(resource, { uid: metadata.uid })) === 'gone')
    return undefined;
  return { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
}

/** `inUse` if a custom resource has appeared since the steps before this one looked. */
export async function uninstallModule(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
  inDoubt: boolean,
): Promise<PruneRound & { inUse?: boolean }> {
  const { store, runtimes } = deps;
  const [manifest, runtime] = await Promise.all([store.manifest(ref, name), runtimes.find(ref)]);
  if (!manifest || !runtime || !isDeleting(manifest)) return {};
  const { users, defaultResource } = await moduleResources(runtime, manifest);
  if (users.length > 0 || defaultResource) return { inUse: true };
  // By the inventory alone, so a registry that is down holds nothing up.
  return dropStale(
    deps,
    ref,
    await store.record(manifest, { objects: {}, checked: undefined, applied: undefined }),
    runtime,
    inDoubt,
  );
}

/** Returns the finalizers of others that still hold the Manifest, or undefined if it is not ready to go. */
export async function releaseManifest(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<string[] | undefined> {
  const { controlPlane, store, runtimes, counters } = deps;
  const [manifest, runtime] = await Promise.all([
    store.manifest(ref, name),
    runtimes.find(ref),
    assertStillOwner(),
  ]);
  if (!manifest) return [];
  if (!isDeleting(manifest) || (runtime && manifest.status?.synced?.length)) return undefined;
  const ours = [...holdingFinalizers, finalizers.moduleResource];
  const left = await removeFinalizers(controlPlane, manifest, runtime ? ours : 'all', managers.applier);
  counters.requeued('manifest_reconcile_finished', 'intended');
  counters.manifestPassTook(name, 0);
  return (
    left?.metadata.finalizers?.filter((finalizer) => runtime && !(ours as string[]).includes(finalizer)) ?? []
  );
}

/** Hands a module's objects to the runtime's users: all stay, without the label that says they are ours. */
export async function unmanageModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { controlPlane, store, runtimes, counters } = deps;
  const [all, runtime] = await Promise.all([
    store.manifests(ref, [name]),
    runtimes.find(ref),
    assertStillOwner(),
  ]);
  const manifest = all.find(({ metadata }) => metadata.name === name);
  if (!manifest) return;
  await annotate(controlPlane, manifest, { [annotations.unmanaged]: 'true' }, managers.lifecycle);
  const claimed = claimedByOthers(manifest, all);
  const released = syncedIds(manifest).filter((id) => !isPermanent(id) && !claimed.has(keyOf(id)));
  const patch = { metadata: { labels: { [labels.managedBy]: null } } };
  await mapLimited(released, 8, async (id) =>
    runtime?.patch(id, patch, { manager: managers.applier }).catch(ignoreAbsent),
  );
  await assertStillOwner();
  await store.record(manifest, { removing: true });
  await removeFinalizers(controlPlane, manifest, 'all', managers.applier);
  await controlPlane.delete(manifest, { uid: manifest.metadata.uid });
  counters.requeued('manifest_labels_removal', 'intended');
}

export async function reportOrphan(
  { store }: KymaDeps,
  ref: ObjectRef,
  name: string,
  operation: string,
): Promise<void> {
  const manifest = await store.manifest(ref, name);
  if (!manifest || manifest.status?.lastOperation?.operation === operation) return;
  const now = new Date();
  const status = manifestStatus(manifest, { state: 'Error', operation }, now);
  await store.patchStatus(manifest, {
    ...status,
    lastOperation: { operation, lastUpdateTime: timestamp(now) },
  });
}

/** Done once the object is gone, or is there again and so needs deleting again. */
export async function awaitRuntimeObjectGone(
  { runtimes }: KymaDeps,
  ref: ObjectRef,
  id: ObjectId,
): Promise<WaitResult> {
  const runtime = await runtimes.find(ref);
  const served = await runtime?.discoverAnyVersion(groupOf(id), id.kind);
  if (!runtime || !served) return done;
  return pollUntil(async () => {
    const live = await runtime.get({ ...id, apiVersion: served.apiVersion }, { metadataOnly: true });
    if (!live || !isDeleting(live)) return done;
    const holders = live.metadata.finalizers?.length
      ? `, held by ${live.metadata.finalizers.join(', ')}`
      : '';
    return waitingFor(`waiting for ${describe(id)} to be deleted${holders}`);
  });
}
