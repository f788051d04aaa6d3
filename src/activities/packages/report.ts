import { idOf } from '../../domain/objects.js';
import type { Report } from '../../domain/operation.js';
import {
  packageConditions,
  revisionConditions,
  unresolvedConditions,
} from '../../domain/packages/conditions.js';
import { revisionKinds } from '../../domain/packages/names.js';
import { isControlledBy } from '../../domain/packages/ownership.js';
import type { Package, PackageKind, PackagePlan, Revision } from '../../domain/packages/types.js';
import { type PackageContext, updateStatus } from './context.js';

export async function reportPackage(
  { cluster, events }: PackageContext,
  kind: PackageKind,
  live: Package,
  report: Report<PackagePlan>,
): Promise<void> {
  const { plan, progress } = report;
  // Conditions speak of the spec that was planned from, which may no longer be the newest.
  const pkg = {
    ...live,
    metadata: { ...live.metadata, generation: plan?.generation ?? live.metadata.generation },
  };
  if (progress.error) await events.warning(pkg, progress.errorClass ?? 'Failed', progress.error);

  const target = plan?.target;
  const revision = target && (await cluster.get<Revision>(idOf(revisionKinds[kind], target.revision)));
  if (!revision || !isControlledBy(revision, pkg))
    return updateStatus(cluster, pkg, {}, unresolvedConditions(pkg, report));

  const conditions = revisionConditions(pkg, revision, progress);
  await updateStatus(cluster, revision, {}, conditions);
  const fields = {
    currentRevision: target.revision,
    currentIdentifier: target.image,
    resolvedPackage: target.resolvedImage,
  };
  await updateStatus(cluster, pkg, fields, packageConditions(revision, conditions, report));
}
