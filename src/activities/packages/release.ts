import { controllerOf, idOf, isOwnedBy, keyOf, webhookKinds } from '../../lib/kube/objects.js';
import { runtimeStopped } from '../../operations/packages/rules/conditions.js';
import { asShipped } from '../../operations/packages/rules/kept.js';
import { annotations, hasRuntime, webhookConfigurationName } from '../../operations/packages/rules/names.js';
import { isOfPackage, releasedOwners } from '../../operations/packages/rules/ownership.js';
import { asksForRun, isActive, revisionsOf } from '../../operations/packages/rules/revisions.js';
import { isPaused } from '../../operations/packages/rules/serving.js';
import type { Lineage, PackageRef, Revision, Target } from '../../operations/packages/rules/types.js';
import { DeletionGuard } from '../../lib/kube/apply/index.js';
import { annotate, retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { asPawl, type PackageContext, readLineage, updateStatus } from './context.js';
import { shippedObjects } from './establish.js';
import { editOwners, listShippable } from './holdings.js';
import { updateLock } from './lock.js';
import { stopProviders } from './runtime.js';

/** Deletes webhook configurations with their revision, because a webhook that nobody serves blocks writes. */
export async function pruneWebhooks(
  cluster: KubeClient,
  lineage: Lineage,
  goes: (live: KubeObject) => boolean,
): Promise<void> {
  for (const kind of webhookKinds) {
    await retryOnConflict(async () => {
      const live = await cluster.get(idOf(kind, webhookConfigurationName(lineage.pkg)), {
        metadataOnly: true,
      });
      const controller = controllerOf(live);
      const ours = live && (controller ? isOfPackage(controller, lineage) : isOwnedBy(live, lineage.pkg));
      if (!ours || !goes(live)) return;
      const guard = new DeletionGuard(cluster, { departing: asShipped([live], lineage) });
      if (await guard.judge(live)) return;
      await cluster.delete(live, { uid: live.metadata.uid, resourceVersion: live.metadata.resourceVersion });
    });
  }
}

async function setState(cluster: KubeClient, revision: Revision, desiredState: string): Promise<void> {
  if (revision.spec.desiredState === desiredState && !asksForRun(revision)) return;
  const metadata = { uid: revision.metadata.uid, annotations: { [annotations.state]: desiredState } };
  await cluster.patch(revision, { metadata, spec: { desiredState } }, asPawl);
}

/** Gives up control of whatever the revision holds, found by its UID. Needs no image and deletes nothing. */
export const releaseObjects = (
  context: PackageContext,
  lineage: Lineage,
  objects: KubeObject[],
): Promise<void> => editOwners(context, objects, (live) => releasedOwners(live, lineage));

/**
 * Stops every revision but the one that is to be active, and activates that. What the successor ships is
 * not released here: it takes each such object over in one write.
 */
export async function releaseRevisions(
  context: PackageContext,
  ref: PackageRef,
  target: Target,
): Promise<void> {
  const { cluster } = context;
  const lineage = await readLineage(cluster, ref, target.revision);
  const { pkg, revision: current, all } = lineage;
  const others = revisionsOf(ref.name, all).filter((each) => each !== current && !isPaused(each));
  const stopped = target.active ? others : [...others, current];
  const kept = new Set(target.active ? (await shippedObjects(context, ref, lineage)).map(keyOf) : []);

  await context.beforeWrites();
  for (const revision of others)
    await setState(cluster, revision, isActive(revision) ? 'Inactive' : revision.spec.desiredState);
  for (const revision of stopped)
    await annotate(cluster, revision, { [annotations.fingerprint]: null }, asPawl.manager);
  if (hasRuntime(ref)) {
    await pruneWebhooks(cluster, lineage, (live) => !kept.has(keyOf(live)));
    await stopProviders(context, lineage, stopped);
    for (const revision of stopped) await updateStatus(cluster, revision, {}, runtimeStopped);
  }
  const objects = stopped.length > 0 ? await listShippable(cluster, ref.kind) : [];
  const leftBehind = objects.filter((live) => !kept.has(keyOf(live)));
  for (const revision of stopped) await releaseObjects(context, { ...lineage, revision }, leftBehind);
  if (target.active && pkg.spec.revisionActivationPolicy !== 'Manual')
    await setState(cluster, current, 'Active');
  await updateLock(context, ref);
}
