// What a run does about a Kyma that has moved into its shard, or out of it.
import { Context } from '@temporalio/activity';
import { lifecycleManagerRuns } from '../../engine/lease.js';
import type { ObjectRef } from '../../engine/operation.js';
import { shardLabel, shardOf, shardQueueOf } from '../../engine/shards.js';
import { hasPollers } from '../../engine/temporal/pollers.js';
import { mapLimited } from '../../lib/concurrency.js';
import { annotate, relabel } from '../../lib/kube/edits.js';
import { isDeleting } from '../../lib/kube/objects.js';
import {
  isMoved,
  lifecycleManagersShare,
  manifestsShardAnnotation,
  skipLabelsFor,
} from '../../operations/kyma/rules/serving.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { assertStillOwner } from '../runner/ownership.js';
import type { KymaDeps } from './deps.js';

/** What Lifecycle Manager is doing with the Kyma, if it runs. */
export async function leftToLifecycleManager(
  { leaseHolder }: Pick<KymaDeps, 'leaseHolder'>,
  kyma: Kyma,
): Promise<'all' | 'deletion' | undefined> {
  const share = lifecycleManagersShare(kyma);
  return share && lifecycleManagerRuns(await leaseHolder()) ? share : undefined;
}

export async function servedElsewhere(
  deps: KymaDeps,
  kyma: Kyma | undefined,
): Promise<{ taskQueue?: string } | undefined> {
  if (!kyma) return undefined;
  if (shardOf(kyma) === deps.settings.shard)
    return (await leftToLifecycleManager(deps, kyma)) === 'all' ? {} : undefined;
  // Without workers the run would stay open, perhaps for ever. A shard that starts later finds the Kyma by itself.
  const taskQueue = shardQueueOf(deps.taskQueue, shardOf(kyma));
  return (await hasPollers(Context.current().client, taskQueue)) ? { taskQueue } : {};
}

/** Labels a newcomer's Manifests for this shard. It comes before the plan, since the watch cache selects by that. */
export async function takeManifests(deps: KymaDeps, ref: ObjectRef, kyma: Kyma): Promise<void> {
  const { controlPlane, store, settings } = deps;
  const { shard } = settings;
  const noted = kyma.metadata.annotations?.[manifestsShardAnnotation] ?? '';
  // Lifecycle Manager may be the writer of a Kyma that is being deleted, so its note is neither kept nor believed.
  if (noted === shard && !(shard && isDeleting(kyma))) return;
  const note = async (value: string | null): Promise<unknown> =>
    isDeleting(kyma) || annotate(controlPlane, kyma, { [manifestsShardAnnotation]: value }, 'pawl');
  const [manifests] = await Promise.all([store.everyManifest(ref), assertStillOwner()]);
  // If this is cut short and the Kyma returns, its last shard must not take the Manifests for its own.
  if (manifests.length > 0) await note('-');
  await mapLimited(manifests, 8, async (manifest) => {
    const changes = { [shardLabel]: shard || null, ...(isMoved(kyma) && skipLabelsFor(manifest, true)) };
    const labelled = await relabel(controlPlane, manifest, changes, 'pawl');
    // This waits until the cache has it.
    if (labelled) await store.recentManifests(ref, labelled);
  });
  await note(shard || null);
}
