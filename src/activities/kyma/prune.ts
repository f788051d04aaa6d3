import {
  claimedByOthers,
  departureOf,
  inventoryOf,
  recordOf,
  syncedIds,
} from '../../operations/kyma/rules/inventory.js';
import { isSkipped, moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { annotations, managers } from '../../operations/kyma/rules/names.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { isDeleting, keyOf } from '../../lib/kube/objects.js';
import { type ObjectRef, stalePlan } from '../../engine/operation.js';
import { deleteInWaves, type WaveOptions } from '../../lib/kube/apply/index.js';
import type { KubeClient, ObjectId } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import type { KymaDeps } from './deps.js';
import { inStep } from './inventory.js';
import { noteKept } from './kept.js';
import type { KymaStore } from './store.js';

export interface PruneRound {
  /** An object that is still being deleted. Call again once it is gone. */
  blocker?: ObjectId;
  /** An object stayed for another module, which must now apply it. */
  handedOver?: boolean;
}

/** The module's own dead webhook must not veto its deletions. */
export const deletionOptionsFor = (manifest: Manifest): WaveOptions => ({
  beforeStage: assertStillOwner,
  manager: managers.applier,
  ownWebhooks: syncedIds(manifest),
  inventory: syncedIds(manifest),
});

/** One round of deleting what the Manifest's record no longer ships. */
export async function dropStale(
  deps: KymaDeps,
  ref: ObjectRef,
  live: Manifest,
  runtime: KubeClient,
): Promise<PruneRound> {
  const { store } = deps;
  const { shipped, stale } = inventoryOf(live);
  if (stale.length === 0) return {};
  // Give up the claim before reading the others', or two modules that drop an object together both keep it.
  await assertStillOwner();
  const manifest = await store.record(live, { releasing: true });
  const all = await store.manifests(ref, [], manifest);
  const departure = departureOf(manifest, all, shipped);
  const options = { ...departure, ...deletionOptionsFor(manifest) };
  const { left, kept } = await deleteInWaves(runtime, departure.departing, options);
  await noteKept(deps, ref, moduleNameOf(manifest), kept);
  if (left[0]) return { blocker: left[0] };
  await store.setInventory(manifest, shipped);
  const claimed = claimedByOthers(manifest, all);
  return { handedOver: stale.some((id) => claimed.has(keyOf(id))) };
}

/** Notes that nothing is left of earlier releases. */
export const recordPruned = (store: KymaStore, manifest: Manifest, more?: object): Promise<Manifest> =>
  store.record(
    manifest,
    { ...more, upgrading: undefined, releasing: undefined, replacing: undefined },
    { [annotations.syncedRef]: recordOf(manifest)?.layer ?? '' },
  );

export async function pruneModule(deps: KymaDeps, ref: ObjectRef, name: string): Promise<PruneRound> {
  const { store, runtimes } = deps;
  const manifest = await store.manifest(ref, name);
  const record = manifest && recordOf(manifest);
  // Prune only after the release is fully applied, because until then the old objects are still needed.
  if (!record?.applied || !record.layer || !manifest || isSkipped(manifest)) return {};
  if (inventoryOf(manifest).stale.length > 0 && !record.upgrading && !isDeleting(manifest)) {
    const message =
      'resource syncTarget diff detected but in same oci layer, prevent sync resource to be deleted';
    throw new PawlError('InventoryMismatch', message, { retryable: false });
  }
  const runtime = await runtimes.require(ref);
  // After a restore the runtime may need the stale objects again, and only a new plan can tell.
  if (!inStep(runtime, manifest)) throw stalePlan('a cluster was restored');
  const round = await dropStale(deps, ref, manifest, runtime.client);
  if (!round.blocker) await recordPruned(store, manifest);
  return round;
}
