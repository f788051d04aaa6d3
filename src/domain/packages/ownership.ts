// Who may own and control a package's objects. Each function answers with the owner list to write.
import type { KubeObject, OwnerReference } from '../../kube/types.js';
import { digestOf } from '../../support/digest.js';
import { fingerprintOf } from '../fingerprint.js';
import { isKind, keyOf } from '../objects.js';
import { fieldManagerOf, revisionName } from './names.js';
import { packageNameOf } from './revisions.js';
import type { Lineage } from './types.js';

export type Decision =
  | { action: 'skip' }
  | { action: 'refuse'; controller: OwnerReference }
  /** `control` writes the packaged content too; `own` changes nothing but the owners. */
  | { action: 'control' | 'own'; owners: OwnerReference[]; adopts: boolean };

export const referenceTo = ({ apiVersion, kind, metadata }: KubeObject): OwnerReference => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid ?? '',
});

export const asController = (owner: KubeObject): OwnerReference => ({
  ...referenceTo(owner),
  controller: true,
  blockOwnerDeletion: true,
});

/** The package owns what its revisions ship, so that a CRD and its resources outlive any one revision. */
export const asKeeper = (pkg: KubeObject): OwnerReference => ({ ...asController(pkg), controller: false });

const ownersOf = (live: KubeObject | undefined): OwnerReference[] => live?.metadata.ownerReferences ?? [];

export const controllerOf = (live: KubeObject | undefined): OwnerReference | undefined =>
  ownersOf(live).find(({ controller }) => controller);

export const isControlledBy = (live: KubeObject, owner: KubeObject): boolean =>
  controllerOf(live)?.uid === owner.metadata.uid;

export const isOwnedBy = (live: KubeObject, owner: KubeObject): boolean =>
  ownersOf(live).some(({ uid }) => uid === owner.metadata.uid);

/** Entries are matched by UID and overwritten in place, otherwise appended. */
export const withOwners = (owners: OwnerReference[], ...entries: OwnerReference[]): OwnerReference[] => [
  ...new Map([...owners, ...entries].map((entry) => [entry.uid, entry])).values(),
];

/** Whether an owner is the package or one of its revisions, which may be gone and have left only its name. */
export function isOfPackage(owner: OwnerReference, { pkg, revision, all }: Lineage): boolean {
  const { name } = pkg.metadata;
  if (isKind(owner, pkg)) return owner.name === name;
  if (!isKind(owner, revision)) return false;
  const existing = all.find(({ metadata }) => metadata.uid === owner.uid);
  return existing
    ? packageNameOf(existing) === name
    : owner.name === revisionName(name, owner.name.slice(-12));
}

const demoted = (owner: OwnerReference): OwnerReference =>
  owner.controller ? { ...owner, controller: false } : owner;

/**
 * An active revision controls, and an inactive one only owns what exists. Control passes from another
 * revision of the package in the same write, so no rival ever finds the object without a controller.
 */
export function decideOwnership(live: KubeObject | undefined, lineage: Lineage, control: boolean): Decision {
  const { pkg, revision } = lineage;
  const owners = ownersOf(live);
  const adopts = !!live && !owners.some((owner) => isOfPackage(owner, lineage));
  if (!control) {
    if (!live) return { action: 'skip' };
    const standing = owners.find(({ uid, controller }) => uid === revision.metadata.uid && !controller);
    return {
      action: 'own',
      owners: withOwners(owners, asKeeper(pkg), standing ?? referenceTo(revision)),
      adopts,
    };
  }
  const controller = controllerOf(live);
  if (controller && !isOfPackage(controller, lineage)) return { action: 'refuse', controller };
  return {
    action: 'control',
    owners: withOwners(owners.map(demoted), asKeeper(pkg), asController(revision)),
    adopts,
  };
}

/**
 * The owners of an object once a revision has let go of it; undefined if there is nothing to write.
 * A namesake that somebody else made is not touched: owning it would get it deleted with the package.
 */
export function releasedOwners(
  live: KubeObject,
  { pkg, revision }: Pick<Lineage, 'pkg' | 'revision'>,
): OwnerReference[] | undefined {
  const owners = ownersOf(live);
  if (isControlledBy(live, revision)) return withOwners(owners.map(demoted), asKeeper(pkg));
  // A package that was made anew has another UID, and owns nothing yet.
  if (isOwnedBy(live, revision)) return isOwnedBy(live, pkg) ? undefined : withOwners(owners, asKeeper(pkg));
  const wasOurs = revision.status?.objectRefs?.some(
    (reference) =>
      isKind(reference, live) &&
      reference.name === live.metadata.name &&
      (reference.uid ? reference.uid === live.metadata.uid : isOwnedBy(live, pkg)),
  );
  return wasOurs ? withOwners(owners, asKeeper(pkg), referenceTo(revision)) : undefined;
}

/** Changes when an object that the revision controls goes, changes hands or has an applied field edited. */
export function fingerprintOfObjects(
  objects: KubeObject[],
  { pkg, revision }: Pick<Lineage, 'pkg' | 'revision'>,
): string {
  const prints = objects
    .filter((live) => isControlledBy(live, revision))
    .map((live) => `${keyOf(live)} ${fingerprintOf(withoutOwnerFields(live), fieldManagerOf(pkg))}`);
  return digestOf(prints.sort());
}

/** The garbage collector takes a pruned revision off every object, and that is no drift. */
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
