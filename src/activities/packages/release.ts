import { groupOf, idOf, keyOf, kinds } from '../../domain/objects.js';
import { runtimeStopped } from '../../domain/packages/conditions.js';
import { shippableKinds } from '../../domain/packages/contents.js';
import { annotations, webhookConfigurationName, webhookKinds } from '../../domain/packages/names.js';
import { controllerOf, isOfPackage, isOwnedBy, releasedOwners } from '../../domain/packages/ownership.js';
import { bindingKind } from '../../domain/packages/rbac.js';
import { asksForRun, isActive, isPaused, revisionsOf } from '../../domain/packages/revisions.js';
import type { Lineage, PackageKind, PackageRef, Revision, Target } from '../../domain/packages/types.js';
import { retryOnConflict } from '../../kube/edits.js';
import { ignoreAbsent } from '../../kube/errors.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { asPawl, listServed, type PackageContext, readLineage, updateStatus } from './context.js';
import { shippedObjects } from './establish.js';
import { deleteRuntimeObjects } from './runtime.js';

/** The metadata of every object that a package of this kind could own. One request for each kind. */
export async function listShippable(cluster: KubeClient, kind: PackageKind): Promise<KubeObject[]> {
  const lists = await mapLimited(shippableKinds[kind], 4, async (shippable) => {
    const served = await cluster.discoverAnyVersion(groupOf(shippable), shippable.kind);
    return served ? listServed(cluster, served, { metadataOnly: true }) : [];
  });
  return lists.flat();
}

/** A webhook that nobody serves blocks writes, so unlike a CRD it does not outlive its revision. */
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
export async function releaseObjects(
  { cluster, settings }: PackageContext,
  lineage: Lineage,
  objects: KubeObject[],
): Promise<void> {
  const held = objects.filter((live) => releasedOwners(live, lineage));
  await mapLimited(held, settings.concurrency, (listed) =>
    retryOnConflict(async () => {
      const live = await cluster.get(listed, { metadataOnly: true });
      const ownerReferences = live && releasedOwners(live, lineage);
      if (!live || !ownerReferences) return;
      const metadata = { resourceVersion: live.metadata.resourceVersion, ownerReferences };
      await cluster.patch(live, { metadata }, asPawl).catch(ignoreAbsent);
    }),
  );
}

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
  if (ref.kind === 'provider') {
    await pruneWebhooks(cluster, lineage, (live) => !kept.has(keyOf(live)));
    await deleteRuntimeObjects(context, [kinds.Deployment, bindingKind], stopped);
    for (const revision of stopped) await updateStatus(cluster, revision, {}, runtimeStopped);
  }
  const objects = stopped.length > 0 ? await listShippable(cluster, ref.kind) : [];
  const leftBehind = objects.filter((live) => !kept.has(keyOf(live)));
  for (const revision of stopped) await releaseObjects(context, { ...lineage, revision }, leftBehind);
  if (target.active && pkg.spec.revisionActivationPolicy !== 'Manual')
    await setState(cluster, current, 'Active');
}
