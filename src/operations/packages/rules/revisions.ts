import type { KubeObject, ObjectId } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { groupOf, hasFinalizer, isDeleting, versionOf } from '../../../lib/kube/objects.js';
import { annotations, labels, packageFinalizer, revisionFinalizer } from './names.js';
import { hasDigest, revisionFor } from './naming.js';
import { isMoved, isPaused, markOf } from './serving.js';
import type { ObjectReference, Package, Revision, SharedSpec, Target } from './types.js';

export const isActive = ({ spec }: Revision): boolean => spec.desiredState === 'Active';

export const packageNameOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.labels?.[labels.package];

export const inputsOf = (pkg: Package | undefined): string =>
  digestOf(
    pkg && [
      pkg.metadata.uid,
      pkg.spec,
      isPaused(pkg),
      isDeleting(pkg),
      ...(markOf(pkg) ? [markOf(pkg)] : []),
    ],
  );

/** A package's revisions, the lowest number first. */
export const revisionsOf = (packageName: string, all: Revision[]): Revision[] =>
  all.filter((each) => packageNameOf(each) === packageName).sort((a, b) => a.spec.revision - b.spec.revision);

/** The revision that has taken control and was not asked to give it up, unless it is paused. */
export const runningRevision = (revisions: Revision[]): Revision | undefined =>
  revisions.find((each) => {
    const stored = each.metadata.annotations ?? {};
    return (
      isActive(each) &&
      !isPaused(each) &&
      stored[annotations.state] === 'Active' &&
      stored[annotations.fingerprint]
    );
  });

export const lacksFinalizer = (pkg: Package): boolean =>
  !isDeleting(pkg) && !hasFinalizer(pkg, packageFinalizer);

export const awaitsFinalizing = (revision: Revision): boolean =>
  isDeleting(revision) && hasFinalizer(revision, revisionFinalizer) && !isPaused(revision);

/** Whether someone has deleted the revision or changed its state, and no run has handled that yet. */
export const asksForRun = (revision: Revision): boolean =>
  awaitsFinalizing(revision) ||
  (!isPaused(revision) && revision.spec.desiredState !== revision.metadata.annotations?.[annotations.state]);

const knowsObjects = ({ kind, metadata, status }: Revision): boolean =>
  !!status?.objectRefs || kind === 'FunctionRevision' || !!metadata.annotations?.[annotations.empty];

/** Whether a restore from backup dropped the revision's object list. An unhealthy one may never have one. */
export const hasLostObjects = (revision: Revision): boolean =>
  !knowsObjects(revision) &&
  !revision.status?.conditions?.some((each) => each.type === 'RevisionHealthy' && each.status !== 'True');

/** The digest that the package's reference was last seen to have. */
export const knownDigest = ({ spec }: Package, revisions: Revision[]): string | undefined =>
  revisions.findLast((each) => each.spec.image === spec.package)?.metadata.annotations?.[annotations.digest];

export const sharedSpecOf = ({ spec }: Package): SharedSpec => ({
  packagePullPolicy: spec.packagePullPolicy,
  packagePullSecrets: spec.packagePullSecrets,
  ignoreCrossplaneConstraints: spec.ignoreCrossplaneConstraints,
  skipDependencyResolution: spec.skipDependencyResolution,
  commonLabels: spec.commonLabels,
  commonAnnotations: spec.commonAnnotations,
  runtimeConfigRef: spec.runtimeConfigRef,
});

/** The current revision has the highest number, also after a rollback. */
export function numberFor(name: string, revisions: Revision[]): number {
  const numberOf = (own: boolean): number =>
    Math.max(
      0,
      ...revisions.filter((each) => (each.metadata.name === name) === own).map(({ spec }) => spec.revision),
    );
  return Math.max(numberOf(true), numberOf(false) + 1);
}

/** The oldest revisions beyond the history limit. One that is active or paused stays, whatever its age. */
export function surplusRevisions({ spec }: Package, revisions: Revision[], current: string): Revision[] {
  const limit = spec.revisionHistoryLimit ?? 1;
  const old = revisions.filter((each) => each.metadata.name !== current && !isDeleting(each));
  if (limit <= 0 || old.length <= limit) return [];
  return old.filter((each) => !isActive(each) && !isPaused(each)).slice(0, old.length - limit);
}

export function targetOf(pkg: Package, revisions: Revision[], resolvedImage: string, digest: string): Target {
  const name = revisionFor(pkg, revisions, digest);
  const current = revisions.find(({ metadata }) => metadata.name === name);
  const others = revisions.filter((each) => each !== current && !isDeleting(each));
  // A revision that is being deleted counts too, because it runs while a pause or finalizer holds it.
  const incumbents = revisions
    .filter((each) => each !== current && isActive(each))
    .map(({ metadata }) => metadata.name);
  const automatic = pkg.spec.revisionActivationPolicy !== 'Manual';
  const initialState = automatic ? (incumbents.length > 0 ? 'Inactive' : 'Active') : '';
  const active = automatic || (!!current && isActive(current));
  const surplus = surplusRevisions(pkg, revisions, name);
  return {
    revision: name,
    image: pkg.spec.package,
    resolvedImage,
    digest,
    state: current?.spec.desiredState ?? initialState,
    active,
    incumbents,
    establish: active || incumbents.length > 0 || !current?.status?.objectRefs,
    lost: others
      .filter((each) => hasLostObjects(each) && !isPaused(each) && !surplus.includes(each))
      .map(({ metadata }) => metadata.name),
    prune: surplus.length > 0 || (incumbents.length > 0 && others.length > 1),
    moved: isMoved(pkg) || undefined,
  };
}

export function operationOf(
  pkg: Package,
  { digest, active, incumbents }: Target,
  revisions: Revision[],
): string {
  const hasRun = ({ metadata, status }: Revision): boolean =>
    !!(status?.objectRefs ?? metadata.annotations?.[annotations.empty]);
  const known = revisions.filter((each) => hasDigest(pkg, each, digest) && hasRun(each));
  if (known.length === 0) return incumbents.length > 0 ? 'Upgrade' : 'Install';
  if (incumbents.length > 0 && !known.some(isActive)) return 'Rollback';
  return active ? 'Reconcile' : 'Deactivate';
}

export const idOfReference = ({ apiVersion, kind, name, namespace }: ObjectReference): ObjectId => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

/** Descending by group, version, kind and name, as Crossplane lists them. */
export function sortReferences(references: ObjectReference[]): ObjectReference[] {
  const order = (each: ObjectReference): string =>
    [groupOf(each), versionOf(each), each.kind, each.name, each.namespace].join('\0');
  return references.toSorted((a, b) => (order(a) < order(b) ? 1 : -1));
}
