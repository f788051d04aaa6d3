// Keeps the list of kept objects up to date, and deletes those that no longer need to be kept.
import { inventoryOf, syncedIds } from '../../operations/kyma/rules/inventory.js';
import {
  entryOf,
  keptAnnotation,
  type KeptEntry,
  keptIn,
  keptKey,
  keptText,
} from '../../operations/kyma/rules/kept.js';
import { labels, managedBy } from '../../operations/kyma/rules/names.js';
import type { Kyma, Manifest, RuntimeRecord } from '../../operations/kyma/rules/types.js';
import { describe, isDeleting, keyOf } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { deleteInWaves, DeletionGuard, getAtAnyVersion, type Kept } from '../../lib/kube/apply/index.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { ignoreAbsent, unlessUnreachable } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { isPrunedAlways } from '../../lib/retention.js';
import { assertStillOwner } from '../runner/ownership.js';
import type { KymaDeps } from './deps.js';
import type { Runtime } from './runtime-record.js';

const options = { manager: 'pawl' };

/** Whether each of the list's two copies differs from this text. */
const differences = (
  text: string | null,
  kyma: Kyma | undefined,
  record: RuntimeRecord | undefined,
): { onKyma: boolean; onRuntime: boolean } => ({
  onKyma: !!kyma && text !== (kyma.metadata.annotations?.[keptAnnotation] ?? null),
  onRuntime: !!record && text !== (record.data?.[keptKey] ?? null),
});

/** Edits both copies of the list and returns the Kyma. It retries, as modules edit concurrently. */
export const editKept = (
  { controlPlane, store, runtimes }: KymaDeps,
  ref: ObjectRef,
  change: (entries: KeptEntry[]) => KeptEntry[],
): Promise<Kyma | undefined> =>
  retryOnConflict(async () => {
    const [kyma, runtime] = await Promise.all([store.kyma(ref), runtimes.find(ref)]);
    const record = runtime?.record;
    const text = keptText(change(keptIn(kyma, record)));
    const { onKyma, onRuntime } = differences(text, kyma, record);
    if (record && onRuntime) {
      const metadata = { resourceVersion: record.metadata.resourceVersion };
      await runtime.client.patch(record, { metadata, data: { [keptKey]: text } }, options);
    }
    if (kyma && onKyma) {
      const metadata = {
        resourceVersion: kyma.metadata.resourceVersion,
        annotations: { [keptAnnotation]: text },
      };
      await controlPlane.patch(kyma, { metadata }, options).catch(ignoreAbsent);
    }
    return kyma;
  });

/** Lists newly kept objects and emits an Event for each. `module` may also be a part, such as the watcher. */
export async function noteKept(deps: KymaDeps, ref: ObjectRef, module: string, kept: Kept[]): Promise<void> {
  if (kept.length === 0) return;
  const added = kept.map((each) => entryOf(module, each));
  const kyma = await editKept(deps, ref, (entries) => [...entries, ...added]);
  if (!kyma) return;
  for (const { id, reason } of added) {
    const note = `${module}: ${describe(id)} is kept, because ${reason}`;
    await deps.events.warning(kyma, 'ObjectKept', note, { noteLength: Infinity });
  }
}

/** Removing the label takes an object over. One that never had the label is reported once, in an Event. */
const isTakenOver = ({ metadata }: KubeObject): boolean =>
  metadata.labels?.[labels.managedBy] !== managedBy.runtime;

type Verdict = KeptEntry | 'forget' | 'delete';

/** Decides what to do with a kept object. While its holder still exists, that takes only one read. */
async function verdictOn(runtime: KubeClient, entry: KeptEntry): Promise<Verdict> {
  const [holder] = entry.holders ?? [];
  if (holder && (await getAtAnyVersion(runtime, holder))) return entry;
  const live = await getAtAnyVersion(runtime, entry.id);
  if (!live || isDeleting(live) || isTakenOver(live)) return 'forget';
  // Removing a keep annotation does not ask for deletion. Only `pawl.dev/prune: always` does.
  if (!entry.holders && !isPrunedAlways(live)) return entry;
  const kept = await new DeletionGuard(runtime, { departing: [] }).judge(live);
  return kept ? entryOf(entry.module, kept) : 'delete';
}

/** Returns a verdict for each entry, without writing anything. */
function verdictsOn(
  { client, record }: Runtime,
  kyma: Kyma,
  manifests: Manifest[],
): Promise<[KeptEntry, Verdict][]> {
  const shipped = new Set(manifests.flatMap((manifest) => inventoryOf(manifest).shipped).map(keyOf));
  const listed = new Set(manifests.flatMap(syncedIds).map(keyOf));
  return mapLimited(keptIn(kyma, record), 2, async (entry): Promise<[KeptEntry, Verdict]> => {
    // An object that is still in an inventory is either shipped again, or left to that module's prune.
    if (listed.has(keyOf(entry.id))) return [entry, shipped.has(keyOf(entry.id)) ? 'forget' : entry];
    return [entry, await verdictOn(client, entry).catch(unlessUnreachable(entry))];
  });
}

export async function needsReview(runtime: Runtime, kyma: Kyma, manifests: Manifest[]): Promise<boolean> {
  const verdicts = await verdictsOn(runtime, kyma, manifests);
  const entries = verdicts.flatMap(([, verdict]) => (typeof verdict === 'string' ? [] : [verdict]));
  const { onKyma, onRuntime } = differences(keptText(entries), kyma, runtime.record);
  return onKyma || onRuntime;
}

export async function reviewKept(deps: KymaDeps, ref: ObjectRef): Promise<void> {
  const { store, runtimes } = deps;
  const [kyma, runtime, manifests] = await Promise.all([
    store.requireKyma(ref),
    runtimes.claim(ref),
    store.manifests(ref, []),
  ]);
  const replacements = new Map<string, KeptEntry[]>();
  for (const [entry, verdict] of await verdictsOn(runtime, kyma, manifests)) {
    const toDelete = verdict === 'delete' ? [entry.id] : [];
    const { kept } = await deleteInWaves(runtime.client, toDelete, {
      beforeStage: assertStillOwner,
      spare: isTakenOver,
    });
    const still = typeof verdict === 'string' ? kept.map((each) => entryOf(entry.module, each)) : [verdict];
    replacements.set(JSON.stringify(entry), still);
  }
  await editKept(deps, ref, (entries) =>
    entries.flatMap((entry) => replacements.get(JSON.stringify(entry)) ?? [entry]),
  );
}
