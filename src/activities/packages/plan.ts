import { isDeleting } from '../../domain/objects.js';
import {
  awaitsFinalizing,
  inputsOf,
  isPaused,
  knownDigest,
  revisionsOf,
  targetOf,
} from '../../domain/packages/revisions.js';
import type { Package, PackagePlan, PackageRef, Revision, Target } from '../../domain/packages/types.js';
import { listRevisions, type PackageContext } from './context.js';

const choices = {
  revisionActivationPolicy: ['Automatic', 'Manual'],
  // `Never` reads a cache that somebody has filled beforehand, and workers keep none.
  packagePullPolicy: ['IfNotPresent', 'Always'],
} as const;

/** Crossplane's CRDs take any text here, and a misspelt `Manual` must not activate anything. */
function refusalOf({ spec }: Package): PackagePlan['refusal'] {
  for (const [field, known] of Object.entries(choices)) {
    const value = spec[field as keyof typeof choices];
    if (!value || known.some((each) => each === value)) continue;
    const message = `spec.${field} must be ${known.join(' or ')}; ${JSON.stringify(value)} is not supported`;
    return { errorClass: 'InvalidSpec', message };
  }
  return undefined;
}

function operationOf({ revision, active, incumbents }: Target, revisions: Revision[]): string {
  const known = revisions.find(({ metadata }) => metadata.name === revision)?.status?.objectRefs;
  if (incumbents.length > 0) return known ? 'Rollback' : 'Upgrade';
  return known ? (active ? 'Reconcile' : 'Deactivate') : 'Install';
}

export async function planPackage(
  { cluster, images }: PackageContext,
  ref: PackageRef,
  pkg: Package | undefined,
): Promise<PackagePlan> {
  const base = { inputs: inputsOf(pkg), generation: pkg?.metadata.generation };
  if (pkg && isPaused(pkg)) return { ...base, operation: 'Pause', paused: true };
  const revisions = revisionsOf(ref.name, await listRevisions(cluster, ref));
  // Before anything that needs the registry, whose outage must not hold up a deletion.
  const finalize = revisions.filter(awaitsFinalizing).map(({ metadata }) => metadata.name);
  if (finalize.length > 0) return { ...base, operation: 'Delete', finalize };
  if (!pkg || isDeleting(pkg)) return { ...base, operation: 'Delete' };
  const refusal = refusalOf(pkg);
  if (refusal) return { ...base, operation: 'Install', refusal };

  const { spec } = pkg;
  const known = spec.packagePullPolicy === 'Always' ? undefined : knownDigest(pkg, revisions);
  const digest = known ?? (await images.digestOf(spec.package, spec));
  const target = targetOf(pkg, revisions, images.fullName(spec.package), digest);
  const described = {
    ...base,
    operation: operationOf(target, revisions),
    details: { package: target.resolvedImage, revision: target.revision },
  };
  const involved = [target.revision, ...target.incumbents];
  const paused = revisions.find((each) => isPaused(each) && involved.includes(each.metadata.name));
  return paused ? { ...described, pausedRevision: paused.metadata.name } : { ...described, target };
}
