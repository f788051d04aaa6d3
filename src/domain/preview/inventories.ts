// Who would apply and who would prune each object, once every module of a cluster has made its change.
import type { KubeObject, ObjectId } from '../../kube/types.js';
import { appliedByOthers, claimedByOthers, isPermanent, syncedIds, toSynced } from '../kyma/inventory.js';
import type { Manifest } from '../kyma/types.js';
import { keyOf } from '../objects.js';

export interface Shipment {
  manifest: Manifest;
  /** None, for a module that is removed. */
  objects: KubeObject[];
}

const shipping = ({ manifest, objects }: Shipment): Manifest => ({
  ...manifest,
  metadata: { name: manifest.metadata.name },
  status: { state: 'Ready', synced: objects.map(toSynced) },
});

export function shareOf(
  { manifest, objects }: Shipment,
  shipments: Shipment[],
  present: Manifest[],
): { applied: KubeObject[]; pruned: ObjectId[] } {
  const byName = new Map([...present, ...shipments.map(shipping)].map((each) => [each.metadata.name, each]));
  const all = [...byName.values()];
  const theirs = appliedByOthers(manifest, all);
  const needed = new Set([...claimedByOthers(manifest, all), ...objects.map(keyOf)]);
  const before = present
    .filter(({ metadata }) => metadata.name === manifest.metadata.name)
    .flatMap(syncedIds);
  return {
    applied: objects.filter((object) => !theirs.has(keyOf(object))),
    pruned: before.filter((id) => !isPermanent(id) && !needed.has(keyOf(id))),
  };
}
