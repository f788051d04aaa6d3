// Which Kymas and Manifests a rollout reads, and how little of each it keeps.
import { lifecycleManagerRuns } from '../../engine/lease.js';
import { shardOf } from '../../engine/shards.js';
import { defaultShardHasServed, lifecycleManagersShare } from '../../operations/kyma/rules/serving.js';
import type { KymaDeps } from '../kyma/deps.js';
import { isWorkload } from '../../lib/kube/health/types.js';
import { isMeta } from '../../operations/kyma/rules/catalog.js';
import {
  recordAnnotation,
  recordOf,
  shortKeyOf,
  syncedIds,
  toSynced,
} from '../../operations/kyma/rules/inventory.js';
import { kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import type { Offer, WatcherOffer } from '../../operations/rollout/rules/offers.js';
import { mandatoryChannel } from '../../operations/rollout/rules/types.js';
import type { Query } from './fleet-watches.js';
import { withoutManagedFields } from '../../lib/kube/objects.js';

export interface FleetSnapshot {
  kymas: Kyma[];
  manifests: Manifest[];
}

/** Lifecycle Manager obeys no rollout, so its Kymas are in none. It cannot run beside the default shard. */
export async function servedByPawl(
  { settings, leaseHolder }: Pick<KymaDeps, 'settings' | 'leaseHolder'>,
  snapshot: FleetSnapshot,
): Promise<FleetSnapshot> {
  if (!settings.shard) return snapshot;
  const holder = await leaseHolder();
  const isPawls = (kyma: Kyma): boolean =>
    shardOf(kyma)
      ? !lifecycleManagerRuns(holder) || lifecycleManagersShare(kyma) !== 'all'
      : holder?.program !== 'lifecycle-manager' && defaultShardHasServed(kyma);
  return { ...snapshot, kymas: snapshot.kymas.filter(isPawls) };
}

export const kymasIn = (scope: string | undefined): Query<Kyma> => ({
  kind: kymaKinds.Kyma,
  options: { namespace: scope },
  keep: withoutManagedFields,
});

/** Most of a Manifest is its inventory, of which a rollout needs the workloads, and that there is one. */
function withoutInventory(manifest: Manifest): Manifest {
  const { metadata, status } = manifest;
  const ids = syncedIds(manifest).filter((id, index) => index === 0 || isWorkload(id));
  const [stored, keys] = [recordOf(manifest), ids.map(shortKeyOf)];
  const objects = stored?.objects && Object.entries(stored.objects).filter(([key]) => keys.includes(key));
  const record = JSON.stringify({ ...stored, objects: objects && Object.fromEntries(objects) });
  const annotations = { ...metadata.annotations, [recordAnnotation]: record };
  return {
    ...manifest,
    metadata: { ...metadata, annotations, managedFields: undefined },
    status: status && { ...status, synced: ids.map(toSynced) },
  };
}

export const allManifests = (scope: string | undefined): Query<Manifest> => ({
  kind: kymaKinds.Manifest,
  options: { namespace: scope },
  keep: withoutInventory,
});

/** Undefined for the watcher, which has none. */
export function manifestsOf(
  offer: Offer | WatcherOffer,
  scope: string | undefined,
): Query<Manifest> | undefined {
  if (!('source' in offer)) return undefined;
  const { source, module, channel, namespace } = offer;
  // Mandatory modules and legacy templates reach the Kymas of every namespace.
  const local = isMeta(source) && channel !== mandatoryChannel;
  const options = { namespace: local ? namespace : scope, labels: { [labels.moduleName]: module } };
  return { ...allManifests(scope), options };
}
