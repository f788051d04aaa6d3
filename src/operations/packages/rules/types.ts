import type { Condition, KubeObject, ObjectId, OwnerReference } from '../../../lib/kube/types.js';
import type { Failure, ObjectRef, Plan } from '../../../engine/operation.js';

export type PackageKind = 'provider' | 'configuration' | 'function';

export interface PackageRef extends ObjectRef {
  kind: PackageKind;
}

/** What a revision copies from its package. */
export interface SharedSpec {
  packagePullPolicy?: string;
  packagePullSecrets?: { name: string }[];
  ignoreCrossplaneConstraints?: boolean;
  skipDependencyResolution?: boolean;
  commonLabels?: Record<string, string>;
  commonAnnotations?: Record<string, string>;
  runtimeConfigRef?: { name: string };
}

/** A Provider, Configuration or Function. */
export interface Package extends KubeObject {
  spec: SharedSpec & { package: string; revisionActivationPolicy?: string; revisionHistoryLimit?: number };
  status?: {
    conditions?: Condition[];
    currentRevision?: string;
    currentIdentifier?: string;
    resolvedPackage?: string;
    appliedImageConfigRefs?: { name: string; reason: string }[];
  };
}

export interface ObjectReference {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
  /** Known once the revision has controlled the object. */
  uid?: string;
}

export interface RevisionStatus {
  conditions?: Condition[];
  objectRefs?: ObjectReference[];
  capabilities?: string[];
  resolvedImage?: string;
  appliedImageConfigRefs?: { name: string; reason: string }[];
  foundDependencies?: number;
  installedDependencies?: number;
  invalidDependencies?: number;
  tlsServerSecretName?: string;
  tlsClientSecretName?: string;
  /** Where Crossplane calls a function. */
  endpoint?: string;
}

export interface Revision extends KubeObject {
  spec: SharedSpec & { image: string; revision: number; desiredState: string };
  status?: RevisionStatus;
}

/** A package, with the revisions and the anchor that decisions about its objects need. */
export interface PackageState {
  /** If the package is gone, this is a placeholder with its name that counts as being deleted. */
  pkg: Package;
  /** Every revision of this kind in the cluster, whatever its package. */
  all: Revision[];
  /** An owner that is never deleted. Every object gets it, so the garbage collector never takes one. */
  anchor: OwnerReference;
}

export interface Lineage extends PackageState {
  revision: Revision;
}

/** What a package's deletion waits for. */
export interface Obstacle {
  /** The first few definitions that have resources. */
  definitions: ObjectId[];
  waitingFor: string;
}

/** A dependency that is not ready yet. */
export interface PlannedDependency {
  kind: PackageKind;
  name: string;
  image: string;
  /** It has to be created. */
  isNew: boolean;
  /** Its own dependencies, as `<kind>/<name>`. */
  needs: string[];
}

/** The revision that a package's spec asks for, and the work needed to reach it. */
export interface Target {
  revision: string;
  /** The package's `spec.package`, and the same with its registry spelled out. */
  image: string;
  resolvedImage: string;
  digest: string;
  /** The revision's `desiredState` when this was planned, or the one to create it with. */
  state: string;
  /** Whether the revision should control its objects. */
  active: boolean;
  /** The other active revisions. They stay active until this one is known to be installable. */
  incumbents: string[];
  /** False for an inactive revision that already knows its objects: releasing them needs no image. */
  establish: boolean;
  /** Inactive revisions that have lost their list of objects. */
  lost: string[];
  prune: boolean;
  /** The package was handed over by Crossplane. */
  moved?: boolean;
  /** Each comes after all that it needs. */
  dependencies?: PlannedDependency[];
}

/** Of the members from `paused` on, at most one is set. */
export interface PackagePlan extends Plan {
  generation?: number;
  /** The package lacks its finalizer, or one of its objects lacks the anchor as an owner. */
  protect?: boolean;
  /** The running revision, if it has drifted and the other steps may not get as far as repairing it. */
  repair?: string;
  /** The package itself is paused. */
  paused?: true;
  /** A revision that would have to be written is paused. */
  pausedRevision?: string;
  /** Deleted revisions that wait for their finalizer to go. */
  finalize?: string[];
  /** The package was deleted, but users' resources remain. */
  obstacle?: Obstacle;
  uninstall?: true;
  /** The package was deleted with the orphan policy, so its objects stay. */
  orphan?: true;
  /** The image could not be looked up, or its dependencies cannot be met. */
  unresolved?: true;
  refusal?: Failure;
  target?: Target;
}

/** What `establishOwnership` is asked: `check` only dry-runs, `claim` writes. */
export interface OwnershipRequest {
  revision: string;
  stage: 'check' | 'claim';
  control: boolean;
}

/** Counts only, so that a history stays small whatever the package's size. */
export interface OwnershipSummary {
  objects: number;
  toWrite: number;
  adopted: number;
}

export const dependencyStepId = (id: string): string => `dependency/${id}`;

export const stepIds = {
  protect: 'protect',
  revision: 'revision',
  unpack: 'unpack',
  dependencies: 'dependencies',
  certificates: 'certificates',
  check: 'check',
  release: 'release',
  claim: 'claim',
  runtime: 'runtime',
} as const;
