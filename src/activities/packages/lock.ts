// Keeps a package's entry in the Lock, which Crossplane's packages share. A cluster may have no such kind.
import { digestOf } from '../../lib/digest.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { kindIn, type Lock, type LockEntry, withEntry } from '../../operations/packages/rules/lock.js';
import { lockId } from '../../operations/packages/rules/names.js';
import { isOfPackage } from '../../operations/packages/rules/ownership.js';
import { isActive, revisionsOf } from '../../operations/packages/rules/revisions.js';
import type { PackageRef, PackageState, Revision } from '../../operations/packages/rules/types.js';
import { asPawl, type PackageContext, readPackageState } from './context.js';
import { recordedDependencies, sourceOrText } from './installed.js';

/** Undefined if the Lock is right. */
async function changedLock(
  context: PackageContext,
  packageState: PackageState,
  revision: Revision | undefined,
): Promise<Lock | undefined> {
  const { cluster, images } = context;
  if (!(await cluster.discover(lockId))) return undefined;
  const { apiVersion, kind } = packageState.pkg;
  const lock: Lock = (await cluster.get<Lock>(lockId)) ?? lockId;
  const isOwn = (entry: LockEntry): boolean => {
    const uid = packageState.all.find(({ metadata }) => metadata.name === entry.name)?.metadata.uid ?? '';
    return isOfPackage({ apiVersion, kind: `${kindIn(entry)}Revision`, name: entry.name, uid }, packageState);
  };
  const image = revision && images.parse(revision.spec.image);
  const own = image && {
    ...{ apiVersion, kind, name: revision.metadata.name },
    source: `${image.host}/${image.path}`,
    version: image.digest ?? image.tag ?? 'latest',
    dependsOn: recordedDependencies(revision) ?? [],
  };
  const packages = withEntry(lock.packages ?? [], isOwn, own, (name) => sourceOrText(context, name));
  return digestOf(packages) === digestOf(lock.packages ?? []) ? undefined : { ...lock, packages };
}

export const lockHasDrifted = async (
  context: PackageContext,
  packageState: PackageState,
  revision: Revision,
): Promise<boolean> => !!(await changedLock(context, packageState, revision));

/** One write swaps the entries, since Crossplane would install a dependency that is missing for a moment. */
export const updateLock = (
  context: PackageContext,
  ref: PackageRef,
  { leaving = false } = {},
): Promise<void> =>
  retryOnConflict(async () => {
    const { cluster } = context;
    const packageState = await readPackageState(cluster, ref);
    const active = revisionsOf(ref.name, packageState.all).findLast(
      (each) => isActive(each) && !isDeleting(each),
    );
    const lock = await changedLock(context, packageState, leaving ? undefined : active);
    if (!lock) return;
    await context.beforeWrites();
    await (lock.metadata.resourceVersion ? cluster.replace(lock, asPawl) : cluster.create(lock, asPawl));
  });
