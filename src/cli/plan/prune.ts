// What a prune or a removal would do to each object, by the deletion guard's verdicts.
import type { Removal } from '../../activities/kyma/removal.js';
import type { Departure } from '../../operations/kyma/rules/inventory.js';
import { isKind, keyOf, kinds } from '../../lib/kube/objects.js';
import type { ObjectChange } from '../../operations/rollout/rules/preview/types.js';
import { DeletionGuard, getAtAnyVersion } from '../../lib/kube/apply/index.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { describeSome } from '../../lib/naming.js';
import { isStorage } from '../../lib/retention.js';
import { changeOf } from './objects.js';

/** `arriving` is what the cluster's modules would ship by then, which may not exist yet. */
export async function previewPrune(
  runtime: KubeClient,
  departure: Departure,
  arriving: KubeObject[] = [],
): Promise<ObjectChange[]> {
  const guard = new DeletionGuard(runtime, departure);
  const changes = await mapLimited(departure.departing, 8, async (id) => {
    const live = await getAtAnyVersion(runtime, id);
    if (!live || departure.spare(live)) return [];
    const inside = arriving.filter(
      ({ metadata }) => isKind(id, kinds.Namespace) && metadata.namespace === id.metadata.name,
    );
    const reason =
      (await guard.judge(live))?.reason ?? (inside[0] && `it would hold ${describeSome(inside)}`);
    if (reason) return [changeOf('kept', id, { note: reason })];
    return [changeOf('pruned', id, { note: isStorage(id) ? 'and perhaps its data' : undefined })];
  });
  return changes.flat();
}

/** Like `previewPrune`, but includes the module's default CR. */
export async function previewRemoval(
  runtime: KubeClient,
  removal: Removal,
  { departing, spare }: Departure,
): Promise<ObjectChange[]> {
  const resource = await removal.defaultResource();
  if (!resource) return previewPrune(runtime, { departing, spare });
  const isDefault = (object: KubeObject): boolean => keyOf(object) === keyOf(resource);
  const [first, ...rest] = await previewPrune(runtime, {
    departing: [resource, ...departing.filter((id) => !isDefault(id))],
    spare: (live) => !isDefault(live) && spare(live),
  });
  return first ? [{ ...first, note: first.note ?? "the module's default resource" }, ...rest] : [];
}
