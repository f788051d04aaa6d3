// Deletes a package: waits for users' resources to go, then deletes what the deletion guard allows.
import { hasFinalizer, isDeleting } from '../../lib/kube/objects.js';
import type { WaitResult } from '../../engine/operation.js';
import { deletionWaits } from '../../operations/packages/rules/conditions.js';
import { asShipped } from '../../operations/packages/rules/kept.js';
import { packageFinalizer, revisionFinalizer } from '../../operations/packages/rules/names.js';
import {
  belongsTo,
  goesWithPackage,
  hasOwnerIn,
  ownersWithoutPackage,
} from '../../operations/packages/rules/ownership.js';
import { idOfReference, revisionsOf } from '../../operations/packages/rules/revisions.js';
import type { PackageState, Obstacle, PackageRef } from '../../operations/packages/rules/types.js';
import {
  deleteInWaves,
  DeletionGuard,
  getAtAnyVersion,
  type GuardOptions,
  hasContents,
  type Kept,
} from '../../lib/kube/apply/index.js';
import { removeFinalizers } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { describeSome } from '../../lib/naming.js';
import { done, waitingFor } from '../runner/waits.js';
import { engineOptions } from './claims.js';
import { asPawl, type PackageContext, readPackageState, readPackage, updateStatus } from './context.js';
import { describeKept, editOwners, type Holdings, listHoldings } from './holdings.js';
import { updateLock } from './lock.js';

/** The search stops at this many, which fill a message. A provider may have a thousand definitions. */
const definitionsSought = 6;

/**
 * Whether a deleted package's objects should go too. The `orphan` finalizer may have come and gone unseen, so
 * this goes by the revisions, which lose the package as an owner only in an orphaning deletion. Orphaned
 * objects are uninstalled once all the revisions are deleted as well.
 */
export function isUninstalling(packageState: PackageState, { shipped, runtime }: Holdings): boolean {
  const { pkg, all } = packageState;
  const revisions = revisionsOf(pkg.metadata.name, all);
  if (!isDeleting(pkg) || [pkg, ...revisions].some((each) => hasFinalizer(each, 'orphan'))) return false;
  const isOwned = (live: KubeObject): boolean => hasOwnerIn(live, packageState);
  return revisions.some(isOwned) || (revisions.every(isDeleting) && [...shipped, ...runtime].some(isOwned));
}

function guardOptions(packageState: PackageState, objects: KubeObject[]): GuardOptions {
  const { pkg, all } = packageState;
  const revisions = revisionsOf(pkg.metadata.name, all);
  const listed = revisions.flatMap(({ status }) => status?.objectRefs ?? []).map(idOfReference);
  return {
    departing: asShipped([...listed, ...objects], packageState),
    spare: (live) => !goesWithPackage(live, packageState),
    created: (live) => [pkg, ...revisions].some(({ metadata }) => metadata.uid === live.metadata.uid),
  };
}

/** Finds the definitions that still have users' resources. One kept by an annotation does not block. */
export async function findObstacle(
  { cluster, settings }: PackageContext,
  packageState: PackageState,
  objects: KubeObject[],
): Promise<Obstacle | undefined> {
  const guard = new DeletionGuard(cluster, guardOptions(packageState, objects));
  const definitions = objects.filter((live) => hasContents(live) && goesWithPackage(live, packageState));
  let found = 0;
  const verdicts = await mapLimited(definitions, settings.concurrency, async (live): Promise<Kept[]> => {
    const kept = found < definitionsSought ? await guard.judge(live) : undefined;
    if (!kept?.holders) return [];
    found += 1;
    return [kept];
  });
  const held = verdicts.flat().slice(0, definitionsSought);
  const [first] = held;
  if (!first) return undefined;
  const holders = held.flatMap((kept) => kept.holders ?? []);
  return {
    definitions: held.map(({ id }) => id),
    waitingFor:
      holders.length > 0 ? `waiting for the deletion of ${describeSome(holders)}` : describeKept([first]),
  };
}

/** Reports what a deletion waits for on the package or, if that is already gone, on its revisions. */
export async function reportObstacle(
  context: PackageContext,
  ref: PackageRef,
  obstacle: Obstacle,
): Promise<void> {
  const { cluster, events } = context;
  const { pkg, all } = await readPackageState(cluster, ref);
  await context.beforeWrites();
  await events.warning(pkg, 'DeletionBlocked', obstacle.waitingFor);
  for (const object of pkg.metadata.uid ? [pkg] : revisionsOf(ref.name, all))
    await updateStatus(cluster, object, {}, deletionWaits(obstacle.waitingFor));
}

/** Done as soon as the obstacle changes or goes. It reads only the definitions that the plan found. */
export async function checkObstacle(
  context: PackageContext,
  ref: PackageRef,
  obstacle: Obstacle,
): Promise<WaitResult> {
  const { cluster } = context;
  const packageState = await readPackageState(cluster, ref);
  const lives = await Promise.all(obstacle.definitions.map((id) => getAtAnyVersion(cluster, id)));
  const now = await findObstacle(
    context,
    packageState,
    lives.filter((live) => !!live),
  );
  return now?.waitingFor === obstacle.waitingFor ? waitingFor(now.waitingFor) : done;
}

export async function releasePackage(context: PackageContext, ref: PackageRef): Promise<void> {
  const [pkg] = await Promise.all([readPackage(context.cluster, ref), context.beforeWrites()]);
  if (pkg && isDeleting(pkg))
    await removeFinalizers(context.cluster, pkg, [packageFinalizer], asPawl.manager);
}

/** Runs one round of deleting: shipped objects first, then the provider, and the revisions last. */
export async function uninstallPackage(context: PackageContext, ref: PackageRef): Promise<WaitResult> {
  const { cluster, events } = context;
  const packageState = await readPackageState(cluster, ref);
  const holdings = await listHoldings(context, ref, packageState);
  if (!isUninstalling(packageState, holdings)) return done;

  for (const objects of [holdings.shipped, holdings.runtime]) {
    const options = { ...engineOptions(context, packageState, []), ...guardOptions(packageState, objects) };
    const { left, kept } = await deleteInWaves(cluster, objects, options);
    // A user created a resource after the plan. The next plan waits for it, and restores what was deleted.
    if (kept.some(({ holders }) => holders)) return done;
    if (left.length > 0) return waitingFor(`waiting for the deletion of ${describeSome(left)}`);
    if (kept.length > 0) await events.normal(packageState.pkg, 'ObjectsKept', describeKept(kept));
    await editOwners(context, objects, (live) =>
      belongsTo(live, packageState) ? ownersWithoutPackage(live, packageState) : undefined,
    );
  }
  await updateLock(context, ref, { leaving: true });
  await context.beforeWrites();
  for (const revision of revisionsOf(ref.name, packageState.all)) {
    await removeFinalizers(cluster, revision, [revisionFinalizer], asPawl.manager);
    await cluster.delete(revision, { uid: revision.metadata.uid });
  }
  await releasePackage(context, ref);
  return done;
}
