// Who would apply and who would prune each object, once every module of a cluster has made its change.
import type { KubeObject } from '../../../../lib/kube/types.js';
import { appliedAmong, type Departure, departureOf, toSynced } from '../../../kyma/rules/inventory.js';
import type { Manifest } from '../../../kyma/rules/types.js';

export interface Shipment {
  manifest: Manifest;
  /** Empty for a module that is being removed. */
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
): { applied: KubeObject[]; departure: Departure; all: Manifest[] } {
  const byName = new Map([...present, ...shipments.map(shipping)].map((each) => [each.metadata.name, each]));
  const all = [...byName.values()];
  const before = present.find(({ metadata }) => metadata.name === manifest.metadata.name) ?? manifest;
  return { applied: appliedAmong(objects, manifest, all), departure: departureOf(before, all, objects), all };
}
