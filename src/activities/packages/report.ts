import { idOf } from '../../lib/kube/objects.js';
import type { Report } from '../../engine/operation.js';
import {
  packageConditions,
  revisionConditions,
  unresolvedConditions,
} from '../../operations/packages/rules/conditions.js';
import { packageRef, revisionKinds } from '../../operations/packages/rules/names.js';
import { isControlledBy } from '../../operations/packages/rules/ownership.js';
import type { Package, PackageKind, PackagePlan, Revision } from '../../operations/packages/rules/types.js';
import { appliedStatus } from './admission.js';
import { type PackageContext, updateStatus } from './context.js';
import { isServed } from './serving.js';

export async function reportPackage(
  context: PackageContext,
  kind: PackageKind,
  live: Package,
  report: Report<PackagePlan>,
): Promise<void> {
  const { cluster, events } = context;
  const { plan, progress } = report;
  if (!(await isServed(context, packageRef(kind, live.metadata.name), live))) return;
  // Conditions refer to the generation that was planned from, which may no longer be the newest.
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
    ...appliedStatus(pkg, revision.status?.appliedImageConfigRefs),
  };
  await updateStatus(cluster, pkg, fields, packageConditions(revision, conditions, report));
}
