// Decides who owns and controls a package's objects, and which owner references to write.
import type { KubeObject, OwnerReference } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { fingerprintOf } from '../../../lib/kube/fingerprint.js';
import {
  controllerOf,
  isDeleting,
  isKind,
  isOwnedBy,
  keyOf,
  referenceTo,
} from '../../../lib/kube/objects.js';
import { fieldManagerOf, revisionName } from './names.js';
import { packageNameOf } from './revisions.js';
import type { PackageState, Lineage } from './types.js';

export type Decision =
  | { action: 'skip' }
  | { action: 'refuse'; controller: OwnerReference }
  /** `control` writes the packaged content too; `own` changes nothing but the owners. */
  | { action: 'control' | 'own'; owners: OwnerReference[]; adopts: boolean };

export const asController = (owner: KubeObject): OwnerReference => ({
  ...referenceTo(owner),
  controller: true,
  blockOwnerDeletion: true,
});

/** The package owns what its revisions ship, so that a CRD and its resources outlive any one revision. */
export const asKeeper = (pkg: KubeObject): OwnerReference => ({ ...asController(pkg), controller: false });

const ownersOf = (live: KubeObject | undefined): OwnerReference[] => live?.metadata.ownerReferences ?? [];

export const isControlledBy = (live: KubeObject, owner: KubeObject): boolean =>
  controllerOf(live)?.uid === owner.metadata.uid;

/** Merges owner references by UID. A match is replaced in its position, and the rest are appended. */
export const withOwners = (owners: OwnerReference[], ...entries: OwnerReference[]): OwnerReference[] => [
  ...new Map([...owners, ...entries].map((entry) => [entry.uid, entry])).values(),
];

export const isAnchored = (live: KubeObject, { anchor }: PackageState): boolean =>
  ownersOf(live).some(({ uid }) => uid === anchor.uid);

/** Whether only the anchor is left, as after a foreground deletion has removed the other owners. */
export const hasOnlyAnchor = (live: KubeObject, packageState: PackageState): boolean =>
  isAnchored(live, packageState) && ownersOf(live).length === 1;

/** A package that is being deleted is not added as an owner, as the garbage collector would remove it. */
const keepersOf = ({ pkg }: PackageState): OwnerReference[] => (isDeleting(pkg) ? [] : [asKeeper(pkg)]);

/** Whether an owner is the package or one of its revisions. A deleted revision is recognized by name. */
export function isOfPackage(owner: OwnerReference, { pkg, all }: PackageState): boolean {
  const { name } = pkg.metadata;
  if (isKind(owner, pkg)) return owner.name === name;
  if (!isKind(owner, { ...pkg, kind: `${pkg.kind}Revision` })) return false;
  const existing = all.find(({ metadata }) => metadata.uid === owner.uid);
  return existing
    ? packageNameOf(existing) === name
    : owner.name === revisionName(name, owner.name.slice(-12));
}

export const hasOwnerIn = (live: KubeObject, packageState: PackageState): boolean =>
  ownersOf(live).some((owner) => isOfPackage(owner, packageState));

/** Whether the package wrote the object's content. Its Secrets are not applied, and are found by name. */
function wasWrittenBy(live: KubeObject, { pkg }: PackageState): boolean {
  if (live.kind === 'Secret') return true;
  return live.metadata.managedFields?.some(({ manager }) => manager === fieldManagerOf(pkg)) ?? false;
}

export const belongsTo = (live: KubeObject, packageState: PackageState): boolean =>
  hasOwnerIn(live, packageState) || (hasOnlyAnchor(live, packageState) && wasWrittenBy(live, packageState));

const strangersAmong = (live: KubeObject, packageState: PackageState): OwnerReference[] =>
  ownersOf(live).filter(
    (owner) => owner.uid !== packageState.anchor.uid && !isOfPackage(owner, packageState),
  );

/** Whether the object is deleted with the package. It stays if it has another owner or was never written. */
export function goesWithPackage(live: KubeObject, packageState: PackageState): boolean {
  if (!belongsTo(live, packageState) || strangersAmong(live, packageState).length > 0) return false;
  return wasWrittenBy(live, packageState) || !!controllerOf(live);
}

/** Returns the owners of an object that outlives the package. The anchor stays while others remain. */
export function ownersWithoutPackage(live: KubeObject, packageState: PackageState): OwnerReference[] {
  const strangers = strangersAmong(live, packageState);
  return strangers.length > 0 ? [...strangers, packageState.anchor] : [];
}

const demoted = (owner: OwnerReference): OwnerReference =>
  owner.controller ? { ...owner, controller: false } : owner;

/**
 * An active revision controls, and an inactive one only owns what exists. Control passes from another
 * revision of the package in the same write, so no rival ever finds the object without a controller.
 */
export function decideOwnership(live: KubeObject | undefined, lineage: Lineage, control: boolean): Decision {
  const { revision, anchor } = lineage;
  const owners = ownersOf(live);
  const adopts = !!live && !belongsTo(live, lineage);
  if (!control) {
    if (!live) return { action: 'skip' };
    const standing = owners.find(({ uid, controller }) => uid === revision.metadata.uid && !controller);
    return {
      action: 'own',
      owners: withOwners(owners, ...keepersOf(lineage), standing ?? referenceTo(revision), anchor),
      adopts,
    };
  }
  const controller = controllerOf(live);
  if (controller && !isOfPackage(controller, lineage)) return { action: 'refuse', controller };
  return {
    action: 'control',
    owners: withOwners(owners.map(demoted), ...keepersOf(lineage), asController(revision), anchor),
    adopts,
  };
}

/**
 * Returns an object's owners after a revision releases it, or undefined if there is nothing to write. Someone
 * else's object of the same name is not touched, because owning it would delete it with the package.
 */
export function releasedOwners(live: KubeObject, lineage: Lineage): OwnerReference[] | undefined {
  const { pkg, revision } = lineage;
  const keepers = keepersOf(lineage);
  const owners = ownersOf(live);
  if (isControlledBy(live, revision)) return withOwners(owners.map(demoted), ...keepers);
  // A recreated package has a new UID, so it must be added as an owner again.
  if (isOwnedBy(live, revision)) return isOwnedBy(live, pkg) ? undefined : withOwners(owners, ...keepers);
  const wasOurs = revision.status?.objectRefs?.some(
    (reference) =>
      isKind(reference, live) &&
      reference.name === live.metadata.name &&
      (reference.uid ? reference.uid === live.metadata.uid : isOwnedBy(live, pkg)),
  );
  return wasOurs ? withOwners(owners, ...keepers, referenceTo(revision), lineage.anchor) : undefined;
}

/** The fingerprint changes if a controlled object is deleted, taken over or has an applied field edited. */
export function fingerprintOfObjects(
  objects: KubeObject[],
  { pkg, revision }: Pick<Lineage, 'pkg' | 'revision'>,
): string {
  const prints = objects
    .filter((live) => isControlledBy(live, revision))
    .map((live) => `${keyOf(live)} ${fingerprintOf(withoutOwnerFields(live), fieldManagerOf(pkg))}`);
  return digestOf(prints.sort());
}

/** Ignores owner references, because the garbage collector's removal of a pruned revision is not drift. */
function withoutOwnerFields(live: KubeObject): KubeObject {
  const managedFields = live.metadata.managedFields?.map(({ fieldsV1, ...entry }) => ({
    ...entry,
    fieldsV1: {
      ...fieldsV1,
      'f:metadata': { ...(fieldsV1?.['f:metadata'] as object), 'f:ownerReferences': undefined },
    },
  }));
  return { ...live, metadata: { ...live.metadata, managedFields } };
}
