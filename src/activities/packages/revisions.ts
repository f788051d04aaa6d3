import { controllerOf, describe, hasFinalizer, idOf, isDeleting, kinds } from '../../lib/kube/objects.js';
import { unknownHealth } from '../../operations/packages/rules/conditions.js';
import {
  assertCompatible,
  holds,
  invalidPackage,
  nameSome,
  underFinalNames,
} from '../../operations/packages/rules/contents.js';
import {
  annotations,
  certificateUsesOf,
  hasRuntime,
  labels,
  revisionFinalizer,
  revisionKinds,
  secretName,
} from '../../operations/packages/rules/names.js';
import { asController, hasOwnerIn, isControlledBy } from '../../operations/packages/rules/ownership.js';
import {
  awaitsFinalizing,
  isActive,
  numberFor,
  packageNameOf,
  revisionsOf,
  sharedSpecOf,
  surplusRevisions,
} from '../../operations/packages/rules/revisions.js';
import { runtimeKinds } from '../../operations/packages/rules/runtime.js';
import { hasPauseAnnotation, isMoved, movedMarks } from '../../operations/packages/rules/serving.js';
import type {
  Lineage,
  Package,
  PackageRef,
  Revision,
  Target,
} from '../../operations/packages/rules/types.js';
import { removeFinalizers, retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import {
  asPawl,
  gone,
  listRevisions,
  type PackageContext,
  readPackageState,
  readLineage,
  readPackage,
  updateStatus,
} from './context.js';
import { recordAdmission } from './admission.js';
import { listShippable } from './holdings.js';
import { updateLock } from './lock.js';
import { pruneWebhooks, releaseObjects } from './release.js';
import { deleteRuntimeObjects } from './runtime.js';

const secretFields = { server: 'tlsServerSecretName', client: 'tlsClientSecretName' };

const secretNames = (pkg: Package): object =>
  hasRuntime(pkg)
    ? Object.fromEntries(certificateUsesOf(pkg).map((use) => [secretFields[use], secretName(pkg, use)]))
    : {};

function wantedRevision(pkg: Package, target: Target, base: KubeObject, siblings: Revision[]): Revision {
  const { metadata, spec } = base as Partial<Revision> & KubeObject;
  const otherOwners = metadata.ownerReferences?.filter(
    ({ controller, uid }) => !controller && uid !== pkg.metadata.uid,
  );
  // A revision is paused from its creation, so Crossplane never sees it as its own.
  const marks = isMoved(pkg) && !hasPauseAnnotation(base) ? movedMarks : undefined;
  return {
    ...base,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...marks?.labels, [labels.package]: pkg.metadata.name },
      annotations: {
        ...metadata.annotations,
        ...marks?.annotations,
        [annotations.digest]: target.digest,
        [annotations.state]: target.state,
      },
      finalizers: [...new Set([...(metadata.finalizers ?? []), revisionFinalizer])],
      ownerReferences: [asController(pkg), ...(otherOwners ?? [])],
    },
    spec: {
      ...spec,
      ...sharedSpecOf(pkg),
      ...secretNames(pkg),
      image: target.image,
      revision: numberFor(target.revision, siblings),
      desiredState: spec?.desiredState ?? target.state,
    },
  };
}

/** Creates the revision, or updates an earlier one with the same digest and gives it the highest number. */
export async function recordRevision(
  context: PackageContext,
  ref: PackageRef,
  target: Target,
): Promise<void> {
  const { cluster } = context;
  await retryOnConflict(async () => {
    const [pkg, all] = await Promise.all([
      readPackage(cluster, ref),
      listRevisions(cluster, ref),
      context.beforeWrites(),
    ]);
    if (!pkg || isDeleting(pkg)) throw gone(`package ${ref.name}`);
    const live = all.find(({ metadata }) => metadata.name === target.revision);
    const owner = live && packageNameOf(live);
    if (live && isDeleting(live))
      throw new PawlError('Terminating', `${describe(live)} is still being deleted`);
    if (owner && owner !== ref.name) {
      throw new PawlError(
        'Conflict',
        `${describe(live)} belongs to package ${owner}; give this package another name`,
      );
    }
    const base = live ?? idOf(revisionKinds[ref.kind], target.revision);
    const wanted = wantedRevision(pkg, target, base, revisionsOf(ref.name, all));
    const saved = live ?? (await cluster.create<Revision>(wanted, asPawl));
    if (live && digestOf(live) !== digestOf(wanted)) await cluster.replace(wanted, asPawl);
    const status = { resolvedImage: target.resolvedImage, ...secretNames(pkg) };
    await updateStatus(cluster, saved, status, live ? undefined : unknownHealth);
  });
}

/** Drops the keys with which a package could pause itself, change its parent or write Pawl's records. */
const harmless = (entries: Record<string, string> | null | undefined): Record<string, string> =>
  Object.fromEntries(
    Object.entries(entries ?? {}).filter(
      ([key]) => !key.startsWith('pawl.dev/') && key !== labels.package && key !== annotations.paused,
    ),
  );

/** Pulls and validates the package, and copies what its meta object says onto the revision. */
export async function unpackRevision(context: PackageContext, ref: PackageRef, name: string): Promise<void> {
  const { cluster, events, images, settings } = context;
  const { pkg, revision } = await readLineage(cluster, ref, name);
  const { meta, objects, dropped } = await images.contents(revision, ref.kind);
  underFinalNames(objects, pkg);
  if (dropped.length > 0) {
    await events.warning(revision, 'DroppedObjects', `a ${pkg.kind} does not install ${nameSome(dropped)}`);
  }
  // A function ships nothing, and a Configuration may only gather dependencies.
  const mayBeEmpty = ref.kind === 'function' || !!meta.spec?.dependsOn?.length || revision.status?.objectRefs;
  if (objects.length === 0 && !mayBeEmpty) throw invalidPackage('it ships no objects');
  const metadata = {
    uid: revision.metadata.uid,
    labels: harmless(meta.metadata.labels),
    annotations: {
      ...harmless(meta.metadata.annotations),
      [annotations.dependsOn]: JSON.stringify(meta.spec?.dependsOn ?? []),
      ...(objects.length === 0 && { [annotations.empty]: 'true' }),
    },
  };
  if (!holds(revision.metadata, metadata)) await cluster.patch(revision, { metadata }, asPawl);
  await recordAdmission(context, revision);
  // Functions that are older than capabilities all compose.
  const capabilities = meta.spec?.capabilities ?? (ref.kind === 'function' ? ['composition'] : undefined);
  if (capabilities) await updateStatus(cluster, revision, { capabilities });
  assertCompatible(revision, meta.spec?.crossplane?.version, settings.crossplaneVersion);
}

/** Deletes a revision's runtime objects and removes its finalizer. The Service stays with the package. */
async function retire(context: PackageContext, ref: PackageRef, lineage: Lineage): Promise<void> {
  const ofKinds = runtimeKinds.filter((kind) => kind !== kinds.Service);
  const isOrphaning = isDeleting(lineage.pkg) && hasFinalizer(lineage.revision, 'orphan');
  if (hasRuntime(ref) && !isOrphaning) await deleteRuntimeObjects(context, lineage, ofKinds);
  await removeFinalizers(context.cluster, lineage.revision, [revisionFinalizer], asPawl.manager);
}

/** Deletes revisions beyond the history limit. What they shipped stays, owned by the package. */
export async function pruneRevisions(
  context: PackageContext,
  ref: PackageRef,
  current: string,
): Promise<void> {
  const { cluster } = context;
  const packageState = await readPackageState(cluster, ref);
  if (isDeleting(packageState.pkg)) throw gone(`package ${ref.name}`);
  for (const revision of surplusRevisions(
    packageState.pkg,
    revisionsOf(ref.name, packageState.all),
    current,
  )) {
    await context.beforeWrites();
    // Release first, because pruning also runs after a handover that failed before its release step.
    await releaseObjects(context, { ...packageState, revision }, await listShippable(cluster, ref.kind));
    // The finalizer goes first, or the deletion would look like a person's and interrupt this run.
    await retire(context, ref, { ...packageState, revision });
    await cluster.delete(revision, { uid: revision.metadata.uid });
  }
}

/** Lets deleted revisions go without releasing their objects, because the anchor keeps those alive. */
export async function finalizeRevisions(
  context: PackageContext,
  ref: PackageRef,
  names: string[],
): Promise<void> {
  const { cluster } = context;
  const [packageState] = await Promise.all([readPackageState(cluster, ref), context.beforeWrites()]);
  const revisions = revisionsOf(ref.name, packageState.all);
  // The package may have been deleted since the plan, and then its provider must keep running for now.
  if (isDeleting(packageState.pkg) && revisions.some((each) => hasOwnerIn(each, packageState))) return;
  // A package that stays gets its revision again, and keeps its entry meanwhile.
  if (isDeleting(packageState.pkg)) await updateLock(context, ref);
  for (const revision of revisions.filter(
    (each) => names.includes(each.metadata.name) && awaitsFinalizing(each),
  )) {
    const lineage = { ...packageState, revision };
    // The current revision is recreated and serves its webhooks again, but an older one's would stay dead.
    if (!isDeleting(packageState.pkg) && revision !== revisions.at(-1)) {
      await pruneWebhooks(cluster, lineage, (live) =>
        controllerOf(live) ? isControlledBy(live, revision) : isActive(revision),
      );
    }
    await retire(context, ref, lineage);
  }
}
