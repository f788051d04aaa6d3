// Keeps Pawl's runs away from the packages that are Crossplane's.
import { stalePlan } from '../../engine/operation.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { annotations } from '../../operations/packages/rules/names.js';
import { revisionsOf } from '../../operations/packages/rules/revisions.js';
import {
  hasPauseAnnotation,
  isHandedOver,
  isMoved,
  isStray,
  serves,
} from '../../operations/packages/rules/serving.js';
import type {
  Package,
  PackagePlan,
  PackageRef,
  PackageState,
} from '../../operations/packages/rules/types.js';
import { listRevisions, type PackageContext, readPackage } from './context.js';
import { findCrossplane, presenceOf } from './crossplane.js';

/** For a package that is gone, its revisions tell. */
export async function isServed(context: PackageContext, ref: PackageRef, pkg?: Package): Promise<boolean> {
  if (pkg) return isHandedOver(pkg) || serves(pkg, await presenceOf(context));
  const revisions = revisionsOf(ref.name, await listRevisions(context.cluster, ref));
  if (revisions.length === 0 || revisions.some(isMoved)) return true;
  const werePawls = revisions.some(({ metadata }) => metadata.annotations?.[annotations.digest]);
  const presence = await presenceOf(context);
  return presence === 'absent' || (presence === 'stopped' && werePawls);
}

export async function servedElsewhere(
  context: PackageContext,
  ref: PackageRef,
  pkg: Package,
): Promise<object | undefined> {
  if (await isServed(context, ref, pkg)) return undefined;
  if (isStray(pkg)) {
    const advice = `run "pawl migrate ${ref.kind}/${ref.name}" with --to pawl or --back`;
    await context.events.warning(
      pkg,
      'LeftToCrossplane',
      `Crossplane serves it, so Pawl has stopped; ${advice}`,
    );
  }
  return {};
}

/** A context whose writes stop as soon as the package is no longer Pawl's. */
export const fenced = (context: PackageContext, ref: PackageRef): PackageContext => ({
  ...context,
  async beforeWrites() {
    const [pkg] = await Promise.all([readPackage(context.cluster, ref), context.beforeWrites()]);
    if (!(await isServed(context, ref, pkg))) throw stalePlan("the package is no longer Pawl's");
  },
});

/** Why Pawl and Crossplane would both write what belongs to a package that was handed to Pawl. */
export async function overlapOf(
  { cluster, settings }: PackageContext,
  ref: PackageRef,
  { pkg, all }: PackageState,
): Promise<PackagePlan['refusal']> {
  if (!isMoved(pkg)) return undefined;
  const { presence, namespace } = await findCrossplane(cluster, settings);
  if (presence !== 'running') return undefined;
  if (namespace !== settings.namespace) {
    const message = `Crossplane runs in the namespace ${namespace}, so --package-namespace must name that`;
    return { errorClass: 'Misconfigured', message };
  }
  const open = revisionsOf(ref.name, all).find((each) => !hasPauseAnnotation(each) && !isDeleting(each));
  const advice = `run "pawl migrate ${ref.kind}/${ref.name} --to pawl"`;
  return (
    open && {
      errorClass: 'Conflict',
      message: `revision ${open.metadata.name} is not paused, so Crossplane serves it; ${advice}`,
    }
  );
}
