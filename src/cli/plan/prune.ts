// What a prune or a removal would do to each object, by the deletion guard's verdicts.
import { isCatalogCopy } from '../../activities/kyma/parts.js';
import type { Removal } from '../../activities/kyma/removal.js';
import { type Departure, syncedIds } from '../../operations/kyma/rules/inventory.js';
import type { KeptEntry } from '../../operations/kyma/rules/kept.js';
import { labels, managedBy } from '../../operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../operations/kyma/rules/runtime-objects.js';
import { runtimeRecordId } from '../../operations/kyma/rules/runtime-record.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { isDeleting, isKind, keyOf, kinds } from '../../lib/kube/objects.js';
import type { ObjectChange } from '../../operations/rollout/rules/preview/types.js';
import { DeletionGuard, getAtAnyVersion, type GuardOptions } from '../../lib/kube/apply/index.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { describeSome } from '../../lib/naming.js';
import { isPrunedAlways, isStorage } from '../../lib/retention.js';
import { changeOf } from './objects.js';

/** `arriving` is what the cluster's modules would ship by then, which may not exist yet. */
export async function previewPrune(
  runtime: KubeClient,
  departure: GuardOptions,
  arriving: KubeObject[] = [],
): Promise<ObjectChange[]> {
  const guard = new DeletionGuard(runtime, departure);
  const changes = await mapLimited(departure.departing, 8, async (id) => {
    const live = await getAtAnyVersion(runtime, id);
    if (!live || departure.spare?.(live)) return [];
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

/** What a Kyma's deletion removes from its runtime besides the modules. */
export const previewTearDown = (runtime: KubeClient): Promise<ObjectChange[]> =>
  previewPrune(runtime, {
    departing: [runtimeKymaId, ...Object.values(syncedCrds), runtimeRecordId],
    created: isCatalogCopy,
  });

/** The objects that the guard once kept, and would now let go. */
export async function previewKept(
  runtime: KubeClient,
  kept: KeptEntry[],
  manifests: Manifest[],
): Promise<ObjectChange[]> {
  const listed = new Set(manifests.flatMap(syncedIds).map(keyOf));
  const verdicts = await mapLimited(
    kept.filter(({ id }) => !listed.has(keyOf(id))),
    2,
    ({ id, holders }) =>
      previewPrune(runtime, {
        departing: [id],
        spare: (live) =>
          isDeleting(live) ||
          live.metadata.labels?.[labels.managedBy] !== managedBy.runtime ||
          !(holders || isPrunedAlways(live)),
      }),
  );
  return verdicts.flat().filter(({ change }) => change === 'pruned');
}
