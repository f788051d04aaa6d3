import { claimedByOthers, inventoryOf, isPermanent, recordOf } from '../../domain/kyma/inventory.js';
import { annotations } from '../../domain/kyma/names.js';
import type { Crd } from '../../domain/kyma/purge.js';
import type { Manifest } from '../../domain/kyma/types.js';
import { describe, isDeleting, isKind, keyOf, kinds } from '../../domain/objects.js';
import type { ObjectRef } from '../../domain/operation.js';
import { deleteInWaves } from '../../kube/apply/index.js';
import type { KubeClient, ObjectId } from '../../kube/types.js';
import { PawlError } from '../../support/errors.js';
import { assertStillOwner } from '../runtime/ownership.js';
import type { KymaDeps } from './deps.js';
import type { KymaStore } from './store.js';

export interface PruneRound {
  /** An object that is still on its way out. Call again once it has gone. */
  blocker?: ObjectId;
  /** An object stayed for another module, which must now apply it. */
  handedOver?: boolean;
  /** Nothing was deleted: this object holds users' data, and may be about to move to another module. */
  spared?: string;
}

async function holdsData(runtime: KubeClient, id: ObjectId, doomed: ObjectId[]): Promise<boolean> {
  if (id.kind === 'PersistentVolumeClaim') return true;
  const crd = isKind(id, kinds.CustomResourceDefinition) && (await runtime.get<Crd>(id));
  const kind = crd && (await runtime.discoverAnyVersion(crd.spec.group, crd.spec.names.kind));
  const ours = new Set(doomed.map(keyOf));
  return (
    !!kind && (await runtime.list(kind, { metadataOnly: true })).some((object) => !ours.has(keyOf(object)))
  );
}

/** One round of deleting what the Manifest's record no longer ships. `inDoubt`: a module has yet to claim. */
export async function dropStale(
  { store }: KymaDeps,
  ref: ObjectRef,
  live: Manifest,
  runtime: KubeClient,
  inDoubt: boolean,
): Promise<PruneRound> {
  const { shipped, stale } = inventoryOf(live);
  if (stale.length === 0) return {};
  // Let go first and look second: of two modules that drop an object together, one must see the other go.
  await assertStillOwner();
  const manifest = await store.record(live, { releasing: true });
  const claimed = claimedByOthers(manifest, await store.manifests(ref, [], manifest));
  const needed = new Set([...claimed, ...shipped.map(keyOf)]);
  const doomed = stale.filter((id) => !isPermanent(id) && !claimed.has(keyOf(id)));
  for (const id of inDoubt ? doomed : []) {
    if (await holdsData(runtime, id, doomed)) return { spared: describe(id) };
  }
  // The server may know an entry by another key, such as one without the namespace that it was listed with.
  const keep = (object: ObjectId): boolean => needed.has(keyOf(object)) || isPermanent(object);
  const [blocker] = (await deleteInWaves(runtime, doomed, { beforeStage: assertStillOwner, spare: keep }))
    .left;
  if (blocker) return { blocker };
  await store.setInventory(manifest, shipped);
  return { handedOver: stale.some((id) => claimed.has(keyOf(id))) };
}

/** Notes that nothing is left of earlier releases. */
export const recordPruned = (store: KymaStore, manifest: Manifest, more?: object): Promise<Manifest> =>
  store.record(
    manifest,
    { ...more, upgrading: undefined, releasing: undefined },
    { [annotations.syncedRef]: recordOf(manifest)?.layer ?? '' },
  );

export async function pruneModule(
  deps: KymaDeps,
  ref: ObjectRef,
  name: string,
  inDoubt: boolean,
): Promise<PruneRound> {
  const { store, runtimes } = deps;
  const manifest = await store.manifest(ref, name);
  const record = manifest && recordOf(manifest);
  // Until the release is applied whole, what it replaces is still needed.
  if (!record?.applied || !record.layer || !manifest) return {};
  if (inventoryOf(manifest).stale.length > 0 && !record.upgrading && !isDeleting(manifest)) {
    const message =
      'resource syncTarget diff detected but in same oci layer, prevent sync resource to be deleted';
    throw new PawlError('InventoryMismatch', message, { retryable: false });
  }
  const round = await dropStale(deps, ref, manifest, await runtimes.require(ref), inDoubt);
  if (round.blocker || round.spared) return round;
  await recordPruned(store, manifest);
  return round;
}
