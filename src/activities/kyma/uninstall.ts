// The steps that remove a module. Without an access Secret there is no runtime, so they skip its cleanup.
import {
  claimedByOthers,
  isPermanent,
  recordOf,
  shortKeyOf,
  syncedIds,
  withInventory,
} from '../../operations/kyma/rules/inventory.js';
import { isSkipped, moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { manifestStatus } from '../../operations/kyma/rules/module-status.js';
import { annotations, finalizers, labels, managers } from '../../operations/kyma/rules/names.js';
import { deliveryOf } from '../../operations/kyma/rules/runtime-record.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { describe, groupOf, isDeleting, keyOf, timestamp } from '../../lib/kube/objects.js';
import type { ObjectRef, WaitResult } from '../../engine/operation.js';
import { bareId, deleteInWaves, getAtAnyVersion } from '../../lib/kube/apply/index.js';
import { addFinalizers, annotate, removeFinalizers } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { ObjectId } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { describeSome } from '../../lib/naming.js';
import { pruneAnnotation, retentionOf } from '../../lib/retention.js';
import { assertStillOwner } from '../runner/ownership.js';
import { done, pollUntil, waitingFor } from '../runner/waits.js';
import type { KymaDeps } from './deps.js';
import { recoveredInventory } from './inventory.js';
import { editKept, noteKept } from './kept.js';
import { deletionOptionsFor, dropStale, type PruneRound } from './prune.js';
import { holdingFinalizers } from './release.js';
import { type Obstacle, Removal, waitsForUsers } from './removal.js';
import { recordDelivery, type Runtime } from './runtime-record.js';

export async function deleteManifest(
  { controlPlane, store, runtimes }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<void> {
  const [manifest] = await Promise.all([store.manifest(ref, name), assertStillOwner()]);
  if (!manifest || isDeleting(manifest)) return;
  // Without a finalizer the Manifest would vanish before its objects. After a restore, only the runtime's
  // record may show that it has objects.
  if (
    manifest.status?.synced?.length ||
    deliveryOf((await runtimes.find(ref))?.record, moduleNameOf(manifest))
  )
    await addFinalizers(controlPlane, manifest, holdingFinalizers, managers.applier);
  await store.record(manifest, { removing: true });
  await controlPlane.delete(manifest, { uid: manifest.metadata.uid });
}

async function removalOf(
  { store, runtimes }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<{ manifest: Manifest; runtime: Runtime; removal: Removal } | undefined> {
  const [kyma, all, runtime] = await Promise.all([
    store.kyma(ref),
    store.manifests(ref, [name]),
    runtimes.find(ref),
  ]);
  const stored = all.find(({ metadata }) => metadata.name === name);
  if (!stored || !runtime || !isDeleting(stored) || isSkipped(stored)) return undefined;
  const manifest = withInventory(stored, await recoveredInventory(runtime, stored));
  return { manifest, runtime, removal: new Removal(runtime.client, manifest, all, kyma) };
}

export async function awaitUsersResourcesGone(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<WaitResult> {
  const found = await removalOf(deps, ref, name);
  if (!found) return done;
  let obstacle: Obstacle | undefined;
  return pollUntil(async () => {
    // This wait may last for months, so list again only once the first known resource is gone.
    const [first] = obstacle?.objects ?? [];
    if (!first || !(await getAtAnyVersion(found.runtime.client, first)))
      obstacle = await found.removal.nextObstacle();
    return obstacle && waitsForUsers(obstacle)
      ? waitingFor(`waiting for module crs deletion: ${describeSome(obstacle.objects)}`)
      : done;
  });
}

export interface RemovalRound extends PruneRound {
  /** Something that this activity may not delete blocks the removal. */
  inUse?: boolean;
}

/** Runs one round of deleting what the operator must finalize: the default CR, then other objects. */
export async function deleteModuleResources(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<RemovalRound> {
  const found = await removalOf(deps, ref, name);
  const obstacle = await found?.removal.nextObstacle();
  if (!found || !obstacle) return {};
  if (waitsForUsers(obstacle)) return { inUse: true };
  const { manifest, runtime } = found;
  const ids = obstacle.objects.map(bareId);
  await assertStillOwner();
  // Record them as removed, so that a repair of the operator does not recreate them.
  const listed = new Set(syncedIds(manifest).map(shortKeyOf));
  const removed = new Set([...(recordOf(manifest)?.removed ?? []), ...ids.map(shortKeyOf)]);
  await deps.store.record(manifest, { removed: [...removed].filter((key) => listed.has(key)) });
  deps.counters.requeued('manifest_pre_delete_enqueue_required', 'intended');
  const { left, kept } = await deleteInWaves(runtime.client, ids, deletionOptionsFor(manifest));
  await noteKept(deps, ref, moduleNameOf(manifest), kept);
  // Name a blocker even if it is already gone, so that the caller comes back for the next obstacle.
  return { blocker: left[0] ?? ids[0] };
}

/** Deletes the module's remaining objects. Returns `inUse` if a new obstacle has appeared. */
export async function uninstallModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<RemovalRound> {
  const { store } = deps;
  const found = await removalOf(deps, ref, name);
  if (!found) return {};
  const { manifest, runtime, removal } = found;
  if (await removal.nextObstacle()) return { inUse: true };
  const resource = await removal.defaultResource();
  const reason = resource && retentionOf(resource);
  await assertStillOwner();
  if (reason) await noteKept(deps, ref, moduleNameOf(manifest), [{ id: bareId(resource), reason }]);
  // Deletion uses only the inventory, so it works while the registry is down.
  const emptied = await store.record(manifest, { objects: {}, checked: undefined, applied: undefined });
  const round = await dropStale(
    deps,
    ref,
    await store.setInventory(emptied, syncedIds(manifest)),
    runtime.client,
  );
  if (!round.blocker) await recordDelivery(runtime, moduleNameOf(manifest), null);
  return round;
}

/** Removes Pawl's finalizers and returns the others, or undefined if the Manifest cannot go yet. */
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
  const released = syncedIds(manifest).filter((id) => !isPermanent(id));
  // Another module keeps applying a shared object, so annotate it to stop that module from deleting it.
  const patchOf = (id: ObjectId): object => ({
    metadata: claimed.has(keyOf(id))
      ? { annotations: { [pruneAnnotation]: 'never' } }
      : { labels: { [labels.managedBy]: null } },
  });
  await mapLimited(released, 8, async (id) =>
    runtime?.client.patch(id, patchOf(id), { manager: 'pawl' }).catch(ignoreAbsent),
  );
  await assertStillOwner();
  const module = moduleNameOf(manifest);
  if (runtime) await recordDelivery(runtime, module, null);
  await editKept(deps, ref, (entries) => entries.filter((entry) => entry.module !== module));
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
  const runtime = (await runtimes.find(ref))?.client;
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
