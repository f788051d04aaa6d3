// Repairs the running revision while its package's run is held up by something else.
import { annotations, hasRuntime } from '../../operations/packages/rules/names.js';
import { fingerprintOfObjects } from '../../operations/packages/rules/ownership.js';
import { revisionsOf, runningRevision } from '../../operations/packages/rules/revisions.js';
import type { PackageState, Lineage, PackageRef } from '../../operations/packages/rules/types.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import { issueProviderCertificates, needsCertificates } from './certificates.js';
import { type PackageContext, readLineage } from './context.js';
import { establishOwnership } from './establish.js';
import { applyProviderRuntime, assessRuntime, checkRuntime } from './runtime.js';

export function objectsHaveDrifted(lineage: Lineage, objects: KubeObject[]): boolean {
  const { metadata, status } = lineage.revision;
  const shipped = new Set(status?.objectRefs?.map(({ uid }) => uid));
  const own = objects.filter((live) => shipped.has(live.metadata.uid));
  return fingerprintOfObjects(own, lineage) !== metadata.annotations?.[annotations.fingerprint];
}

async function runtimeHasDrifted(context: PackageContext, lineage: Lineage): Promise<boolean> {
  if (!hasRuntime(lineage.pkg)) return false;
  try {
    if (await needsCertificates(context, lineage)) return true;
    return (await assessRuntime(context, lineage)).some(({ pending }) => pending);
  } catch (error) {
    // Count it as drift, so that the repair hits the same failure and reports it.
    if (error instanceof PawlError) return true;
    throw error;
  }
}

/** Returns the running revision's name if it has drifted. `objects` must include all that it ships. */
export async function revisionToRepair(
  context: PackageContext,
  packageState: PackageState,
  objects: KubeObject[],
): Promise<string | undefined> {
  const revision = runningRevision(revisionsOf(packageState.pkg.metadata.name, packageState.all));
  if (!revision) return undefined;
  const lineage = { ...packageState, revision };
  const drifted = objectsHaveDrifted(lineage, objects) || (await runtimeHasDrifted(context, lineage));
  return drifted ? revision.metadata.name : undefined;
}

/**
 * Repairs certificates, objects and runtime in turn. A failed part is reported in an Event and left to the
 * next plan, so that it blocks neither the other parts nor an upgrade or deletion that may fix it.
 */
export async function repairRevision(
  context: PackageContext,
  ref: PackageRef,
  revision: string,
): Promise<void> {
  const lineage = await readLineage(context.cluster, ref, revision);
  if (runningRevision([lineage.revision]) === undefined) return;
  const certificates = (): Promise<void> => issueProviderCertificates(context, ref, revision);
  const objects = async (): Promise<void> => {
    for (const stage of ['check', 'claim'] as const)
      await establishOwnership(context, ref, { revision, stage, control: true }, { withRuntime: false });
  };
  const runtime = async (): Promise<void> => {
    await checkRuntime(context, lineage);
    await applyProviderRuntime(context, ref, revision);
  };
  for (const part of hasRuntime(ref) ? [certificates, objects, runtime] : [objects]) {
    await context.beforeWrites();
    await part().catch((error: unknown) => {
      if (!(error instanceof PawlError)) throw error;
      return context.events.warning(lineage.pkg, 'RepairFailed', `${revision}: ${messageOf(error)}`);
    });
  }
}
