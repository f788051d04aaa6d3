import { convergedOf } from '../../engine/annotations.js';
import { hasFinalizer, isDeleting } from '../../lib/kube/objects.js';
import { packageFinalizer } from '../../operations/packages/rules/names.js';
import {
  awaitsFinalizing,
  inputsOf,
  knownDigest,
  lacksFinalizer,
  operationOf,
  revisionsOf,
  targetOf,
} from '../../operations/packages/rules/revisions.js';
import { isPaused } from '../../operations/packages/rules/serving.js';
import type {
  PackageState,
  Package,
  PackagePlan,
  PackageRef,
  Target,
} from '../../operations/packages/rules/types.js';
import { PawlError } from '../../lib/errors.js';
import { estateOf, type PackageContext, readPackageState } from './context.js';
import { planDependencies, unmet } from './dependencies.js';
import { listHoldings, unanchoredIn } from './holdings.js';
import type { Reader } from './installed.js';
import { revisionToRepair } from './repair.js';
import { isServed, overlapOf } from './serving.js';
import { findObstacle, isUninstalling } from './uninstall.js';

const choices = {
  revisionActivationPolicy: ['Automatic', 'Manual'],
  // `Never` is not supported, because it reads a prefilled cache and workers keep none.
  packagePullPolicy: ['IfNotPresent', 'Always'],
} as const;

/** Crossplane's CRDs take any text here, and a misspelt `Manual` must not activate anything. */
export function refusalOf({ spec }: Package): PackagePlan['refusal'] {
  for (const [field, known] of Object.entries(choices)) {
    const value = spec[field as keyof typeof choices];
    if (!value || known.some((each) => each === value)) continue;
    const message = `spec.${field} must be ${known.join(' or ')}; ${JSON.stringify(value)} is not supported`;
    return { errorClass: 'InvalidSpec', message };
  }
  return undefined;
}

type Work = Omit<PackagePlan, 'inputs'>;

export async function resolveTarget({ images }: Reader, { pkg, all }: PackageState): Promise<Target> {
  const { metadata, spec } = pkg;
  const revisions = revisionsOf(metadata.name, all);
  const route = await images.route(spec.package, spec);
  // After a change of rewrite, the tag may mean something else.
  const alike = revisions.filter(({ status }) => (status?.resolvedImage ?? route.image) === route.image);
  const known = spec.packagePullPolicy === 'Always' ? undefined : knownDigest(pkg, alike);
  return targetOf(pkg, revisions, route.image, known ?? (await images.lookUp(route)));
}

/** Returns the target with its dependencies, and why those cannot be met if that must keep it from being recorded. */
async function withDependencies(
  context: PackageContext,
  ref: PackageRef,
  { pkg, all }: PackageState,
  target: Target,
): Promise<{ target: Target; problems: string[] }> {
  if (pkg.spec.skipDependencyResolution || (!target.active && target.incumbents.length === 0))
    return { target, problems: [] };
  const revision = all.find(({ metadata }) => metadata.name === target.revision);
  try {
    const { dependencies, problems } = await planDependencies(context, ref, pkg, target.digest, revision);
    return { target: { ...target, dependencies }, problems: revision ? [] : problems };
  } catch (error) {
    // The step that unpacks the package meets the same error, and reports it on the revision.
    if (error instanceof PawlError) return { target, problems: [] };
    throw error;
  }
}

/** Fails with the reason why a plan left the package unresolved. */
export async function resolvePackage(context: PackageContext, ref: PackageRef): Promise<string> {
  const packageState = await readPackageState(context.cluster, ref);
  const target = await resolveTarget(context, packageState);
  const { problems } = await withDependencies(context, ref, packageState, target);
  if (problems.length > 0) throw unmet(problems);
  return target.digest;
}

async function planInstall(
  context: PackageContext,
  ref: PackageRef,
  packageState: PackageState,
  canFail: boolean,
): Promise<Work> {
  const { pkg, all } = packageState;
  const revisions = revisionsOf(pkg.metadata.name, all);
  const refusal = refusalOf(pkg);
  if (refusal) return { operation: 'Install', refusal };
  let target: Target;
  try {
    target = await resolveTarget(context, packageState);
  } catch (error) {
    if (canFail || !(error instanceof PawlError)) throw error;
    return { operation: 'Install', unresolved: true };
  }
  const described = {
    operation: operationOf(pkg, target, revisions),
    details: { package: target.resolvedImage, revision: target.revision },
  };
  const involved = [target.revision, ...target.incumbents];
  const paused = revisions.find((each) => isPaused(each) && involved.includes(each.metadata.name));
  if (paused) return { ...described, pausedRevision: paused.metadata.name };
  const resolved = await withDependencies(context, ref, packageState, target);
  return resolved.problems.length > 0
    ? { ...described, unresolved: true }
    : { ...described, target: resolved.target };
}

export async function planPackage(
  context: PackageContext,
  ref: PackageRef,
  live: Package | undefined,
): Promise<PackagePlan> {
  const packageState = await estateOf(context.cluster, ref, live);
  const { pkg } = packageState;
  const revisions = revisionsOf(ref.name, packageState.all);
  const inputs = inputsOf(live);
  if (!live && (revisions.length === 0 || !(await isServed(context, ref))))
    return { inputs, operation: 'Delete' };
  const overlap = await overlapOf(context, ref, packageState);
  if (overlap)
    return { inputs, generation: pkg.metadata.generation, operation: 'Reconcile', refusal: overlap };
  const holdings = await listHoldings(context, ref, packageState);
  const protect = lacksFinalizer(pkg) || unanchoredIn(holdings, packageState).length > 0;
  const base = { inputs, generation: pkg.metadata.generation, protect, operation: 'Delete' };
  if (isPaused(pkg)) return { ...base, operation: 'Pause', paused: true };

  // Deletions come before anything that needs the registry, whose outage must not hold them up.
  if (isUninstalling(packageState, holdings)) {
    const obstacle = await findObstacle(context, packageState, holdings.shipped);
    const pausedRevision = revisions.find(isPaused)?.metadata.name;
    if (!obstacle && !pausedRevision) return { ...base, uninstall: true };
    const repair = await revisionToRepair(context, packageState, holdings.shipped);
    return { ...base, repair, ...(obstacle ? { obstacle } : { pausedRevision }) };
  }
  if (isDeleting(pkg) && hasFinalizer(pkg, packageFinalizer)) return { ...base, orphan: true };
  const finalize = revisions.filter(awaitsFinalizing).map(({ metadata }) => metadata.name);
  if (finalize.length > 0) return { ...base, finalize };
  if (isDeleting(pkg)) return base;

  const repair = await revisionToRepair(context, packageState, holdings.shipped);
  // A failed plan has no steps. So if something must be repaired first, a later step reports the failure.
  const work = await planInstall(context, ref, packageState, !repair && !(protect && revisions.length > 0));
  // A routine run repairs the revision anyway. If it fails, the next plan finds the package unconverged.
  const isRoutine = !!convergedOf(pkg) && work.target?.revision === repair;
  return { ...base, ...work, repair: isRoutine ? undefined : repair };
}
