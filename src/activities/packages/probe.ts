// The sweep over packages. It writes nothing, and asks a registry only under the pull policy `Always`.
import { convergedOf, holdOf } from '../../engine/annotations.js';
import { hasFinalizer, isDeleting, isKind, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { nameKept } from '../../operations/packages/rules/kept.js';
import {
  annotations,
  hasRuntime,
  packageFinalizer,
  packageKinds,
  packageRef,
} from '../../operations/packages/rules/names.js';
import { belongsTo, isAnchored } from '../../operations/packages/rules/ownership.js';
import {
  asksForRun,
  awaitsFinalizing,
  hasLostObjects,
  idOfReference,
  inputsOf,
  isActive,
  knownDigest,
  lacksFinalizer,
  packageNameOf,
  revisionsOf,
} from '../../operations/packages/rules/revisions.js';
import {
  hasPauseAnnotation,
  isMoved,
  isPaused,
  isStray,
  serves,
} from '../../operations/packages/rules/serving.js';
import { whyUnready } from '../../lib/kube/health/workload.js';
import type {
  PackageState,
  Lineage,
  Package,
  PackageKind,
  Revision,
} from '../../operations/packages/rules/types.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { classOf } from '../../lib/errors.js';
import type { Finding } from '../../engine/handler.js';
import { needsCertificates } from './certificates.js';
import { listRevisions, type PackageContext, readAnchor } from './context.js';
import { presenceOf } from './crossplane.js';
import { dependenciesOf } from './dependencies.js';
import { listShippable } from './holdings.js';
import { lockHasDrifted } from './lock.js';
import { objectsHaveDrifted, revisionToRepair } from './repair.js';
import { assessRuntime } from './runtime.js';

/** Every package, and every deleted one that has left a revision to finalize. */
export async function listPackages({ cluster }: PackageContext, kind: PackageKind): Promise<ObjectRef[]> {
  if (!(await cluster.discover(packageKinds[kind]))) return [];
  const packages = await cluster.list(packageKinds[kind], { metadataOnly: true });
  const orphans = (await listRevisions(cluster, { kind })).filter(awaitsFinalizing);
  const names = [
    ...packages.map(({ metadata }) => metadata.name),
    ...orphans.flatMap((each) => packageNameOf(each) ?? []),
  ];
  return [...new Set(names)].map((name) => packageRef(kind, name));
}

async function driftOf(
  context: PackageContext,
  lineage: Lineage,
  objects: KubeObject[],
): Promise<string | undefined> {
  const { pkg, revision } = lineage;
  if (await context.images.hasChanged(revision)) return 'an ImageConfig has changed';
  if (objectsHaveDrifted(lineage, objects)) return 'an object has drifted';
  const own = (revision.status?.objectRefs ?? []).map(idOfReference);
  if (nameKept(objects, own, lineage) !== revision.metadata.annotations?.[annotations.kept])
    return 'what is kept has changed';
  if ((await dependenciesOf(context, revision)).problems.length > 0) return 'a dependency is unmet';
  if (await lockHasDrifted(context, lineage, revision)) return 'the Lock has drifted';
  if (!hasRuntime(pkg)) return undefined;
  if (await needsCertificates(context, lineage)) return 'a certificate is due';
  const drifted = (await assessRuntime(context, lineage)).some(
    ({ pending, live }) => pending || (live && isKind(live, kinds.Deployment) && whyUnready(live)),
  );
  return drifted ? 'the runtime has drifted' : undefined;
}

async function tagHasMoved(
  { images }: PackageContext,
  pkg: Package,
  revisions: Revision[],
): Promise<boolean> {
  const known = knownDigest(pkg, revisions);
  if (pkg.spec.packagePullPolicy !== 'Always' || !known) return false;
  // A registry that is down is no reason to disturb a running package.
  return (await images.digestOf(pkg.spec.package, pkg.spec).catch(() => known)) !== known;
}

async function reasonFor(
  context: PackageContext,
  packageState: PackageState,
  objects: KubeObject[],
): Promise<string | undefined> {
  const { pkg, all } = packageState;
  const converged = convergedOf(pkg);
  if (converged && converged.inputs !== inputsOf(pkg)) return 'changed';
  if (holdOf(pkg)) return undefined;
  const isExposed = objects.some((live) => belongsTo(live, packageState) && !isAnchored(live, packageState));
  if (isExposed || (converged && lacksFinalizer(pkg))) return 'it is open to the garbage collector';
  if (isPaused(pkg)) return undefined;
  const revisions = revisionsOf(pkg.metadata.name, all);
  if (
    converged &&
    isMoved(pkg) &&
    !revisions.every(hasPauseAnnotation) &&
    (await presenceOf(context)) === 'running'
  )
    return 'a revision is not paused';
  if (revisions.some(awaitsFinalizing)) return 'a revision was deleted';
  if (isDeleting(pkg)) return hasFinalizer(pkg, packageFinalizer) ? 'it is being deleted' : undefined;
  if (await tagHasMoved(context, pkg, revisions)) return 'the tag has moved';
  // An unconverged package has a run, and signalling it on every sweep would interrupt a long install.
  if (!converged)
    return (await revisionToRepair(context, packageState, objects)) && 'the running revision has drifted';

  const revision = revisions.find(({ metadata }) => metadata.name === pkg.status?.currentRevision);
  if (!revision) return 'the current revision is missing';
  if (revisions.some((each) => asksForRun(each) || (hasLostObjects(each) && !isPaused(each))))
    return 'a revision has changed';
  return isActive(revision) && !isPaused(revision)
    ? driftOf(context, { ...packageState, revision }, objects)
    : undefined;
}

export async function probePackages(
  context: PackageContext,
  kind: PackageKind,
  refs: ObjectRef[],
): Promise<Finding[]> {
  const { cluster } = context;
  // Read packages before their objects, so that a converged one is not compared with older state.
  const packages = await cluster.list<Package>(packageKinds[kind]);
  const [all, objects, anchor, crossplane] = await Promise.all([
    listRevisions(cluster, { kind }),
    listShippable(cluster, kind),
    readAnchor(cluster),
    presenceOf(context),
  ]);
  const findings = await mapLimited(refs, 8, async (ref) => {
    const pkg = packages.find(({ metadata }) => metadata.name === ref.name);
    if (pkg && !serves(pkg, crossplane))
      return isStray(pkg) ? [{ ref, reason: 'Crossplane has taken it' }] : [];
    // A failed check signals the package, so that its run hits the same failure and reports it.
    const reason = pkg
      ? await reasonFor(context, { pkg, all, anchor }, objects).catch(
          (error: unknown) => `it cannot be checked: ${classOf(error)}`,
        )
      : 'deleted';
    return reason ? [{ ref, reason }] : [];
  });
  return findings.flat();
}
