// The sweep over packages. It writes nothing, and asks a registry only under the pull policy `Always`.
import { convergedOf, holdOf } from '../../domain/marks.js';
import { isDeleting } from '../../domain/objects.js';
import type { ObjectRef } from '../../domain/operation.js';
import { annotations, packageKinds, packageRef } from '../../domain/packages/names.js';
import { fingerprintOfObjects } from '../../domain/packages/ownership.js';
import {
  asksForRun,
  awaitsFinalizing,
  hasLostObjects,
  inputsOf,
  isActive,
  isPaused,
  knownDigest,
  packageNameOf,
  revisionsOf,
} from '../../domain/packages/revisions.js';
import type { Lineage, Package, PackageKind, Revision } from '../../domain/packages/types.js';
import type { KubeObject } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { classOf } from '../../support/errors.js';
import type { Finding } from '../subject.js';
import { needsCertificates } from './certificates.js';
import { listRevisions, type PackageContext } from './context.js';
import { dependenciesOf } from './dependencies.js';
import { listShippable } from './release.js';
import { runtimeHasDrifted } from './runtime.js';

/** Every package, and every deleted one that has left a revision to finalize. */
export async function listPackages({ cluster }: PackageContext, kind: PackageKind): Promise<ObjectRef[]> {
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
  const recorded = revision.metadata.annotations?.[annotations.fingerprint];
  const shipped = new Set(revision.status?.objectRefs?.map(({ uid }) => uid));
  const own = objects.filter(({ metadata }) => shipped.has(metadata.uid));
  if (fingerprintOfObjects(own, lineage) !== recorded) return 'an object has drifted';
  if ((await dependenciesOf(context, revision)).problems.length > 0) return 'a dependency is unmet';
  if (pkg.kind !== 'Provider') return undefined;
  if (await needsCertificates(context, lineage)) return 'a certificate is due';
  return (await runtimeHasDrifted(context, lineage)) ? 'the runtime has drifted' : undefined;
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
  pkg: Package,
  all: Revision[],
  objects: KubeObject[],
): Promise<string | undefined> {
  const mark = convergedOf(pkg);
  if (mark && mark.inputs !== inputsOf(pkg)) return 'changed';
  if (isPaused(pkg) || holdOf(pkg)) return undefined;
  const revisions = revisionsOf(pkg.metadata.name, all);
  if (revisions.some(awaitsFinalizing)) return 'a revision was deleted';
  if (isDeleting(pkg)) return undefined;
  if (await tagHasMoved(context, pkg, revisions)) return 'the tag has moved';
  // A signal would cut a long install short at every sweep. The starter replaces a run that was lost.
  if (!mark) return undefined;

  const revision = revisions.find(({ metadata }) => metadata.name === pkg.status?.currentRevision);
  if (!revision) return 'the current revision is missing';
  if (revisions.some((each) => asksForRun(each) || (hasLostObjects(each) && !isPaused(each))))
    return 'a revision has changed';
  return isActive(revision) && !isPaused(revision)
    ? driftOf(context, { pkg, revision, all }, objects)
    : undefined;
}

export async function probePackages(
  context: PackageContext,
  kind: PackageKind,
  refs: ObjectRef[],
): Promise<Finding[]> {
  const { cluster } = context;
  // In this order, so that a package which counts as converged is not judged by what preceded its run.
  const packages = await cluster.list<Package>(packageKinds[kind]);
  const [all, objects] = await Promise.all([listRevisions(cluster, { kind }), listShippable(cluster, kind)]);
  const findings = await mapLimited(refs, 8, async (ref) => {
    const pkg = packages.find(({ metadata }) => metadata.name === ref.name);
    // The run meets the same failure, and shows it.
    const reason = pkg
      ? await reasonFor(context, pkg, all, objects).catch(
          (error: unknown) => `it cannot be checked: ${classOf(error)}`,
        )
      : 'deleted';
    return reason ? [{ ref, reason }] : [];
  });
  return findings.flat();
}
