// Repairs a module's inventory after a restore of either cluster, when the runtime may hold objects of a
// release that the control plane does not list.
import { syncedIds, wasShipped } from '../../operations/kyma/rules/inventory.js';
import { moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { labels } from '../../operations/kyma/rules/names.js';
import { runtimeLabels } from '../../operations/kyma/rules/runtime-objects.js';
import {
  agrees,
  type Delivery,
  deliveryOf,
  forgottenUpgrade,
} from '../../operations/kyma/rules/runtime-record.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { keyOf } from '../../lib/kube/objects.js';
import type { Kind, KubeObject, ObjectId } from '../../lib/kube/types.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';
import { mapLimited } from '../../lib/concurrency.js';
import type { Runtime } from './runtime-record.js';

export const kindsOf = (ids: readonly Kind[]): Kind[] => [
  ...new Map(ids.map(({ apiVersion, kind }) => [`${apiVersion}/${kind}`, { apiVersion, kind }])).values(),
];

export const deliveryTo = ({ record }: Runtime, manifest: Manifest): Delivery | undefined =>
  deliveryOf(record, moduleNameOf(manifest));

export const inStep = (runtime: Runtime, manifest: Manifest): boolean =>
  runtime.standing === 'shared' || agrees(deliveryTo(runtime, manifest), manifest);

/** Leaves out modules whose downgrade is refused. They apply nothing, not even shared objects. */
export const appliers = (runtime: Runtime, all: Manifest[]): Manifest[] =>
  all.filter((each) => !forgottenUpgrade(deliveryTo(runtime, each), each, each.spec.version));

/** Objects with an owner are excluded, because controllers copy labels and annotations to their children. */
const wasApplied = (live: KubeObject): boolean => wasShipped(live) && !live.metadata.ownerReferences?.length;

/** Returns the inventory plus the module's other objects on the runtime. Unlistable kinds are skipped. */
export async function recoveredInventory(runtime: Runtime, manifest: Manifest): Promise<ObjectId[]> {
  const known = syncedIds(manifest);
  if (inStep(runtime, manifest)) return known;
  const delivery = deliveryTo(runtime, manifest);
  const selector = { ...runtimeLabels, [labels.component]: delivery?.manifest ?? manifest.metadata.name };
  const lists = await mapLimited(kindsOf([...known, ...(delivery?.kinds ?? [])]), 4, (kind) =>
    runtime.client.list(kind, { labels: selector, metadataOnly: true }).catch(unlessUnreachable([])),
  );
  const found = lists.flat().filter(wasApplied);
  return [...new Map([...found, ...known].map((id) => [keyOf(id), id])).values()];
}
