// Records which ImageConfigs a revision was admitted under.
import { annotate } from '../../lib/kube/edits.js';
import { type Route, stampAnnotation } from '../../operations/packages/rules/image-configs.js';
import type { Package, Revision } from '../../operations/packages/rules/types.js';
import { asPawl, type PackageContext, updateStatus } from './context.js';

/** The status field, which is left out until an ImageConfig has applied. */
export const appliedStatus = (
  { status }: Package | Revision,
  applied: Route['applied'] = [],
): { appliedImageConfigRefs?: Route['applied'] } =>
  applied.length > 0 || status?.appliedImageConfigRefs ? { appliedImageConfigRefs: applied } : {};

/** With the stamp on the revision, the sweep and a restarted worker need not ask the registry again. */
export async function recordAdmission(
  { cluster, images }: PackageContext,
  revision: Revision,
): Promise<void> {
  const { applied, stamp } = await images.admit(revision);
  const status = appliedStatus(revision, applied);
  if (status.appliedImageConfigRefs) await updateStatus(cluster, revision, status);
  if (stamp !== revision.metadata.annotations?.[stampAnnotation])
    await annotate(cluster, revision, { [stampAnnotation]: stamp ?? null }, asPawl.manager);
}
