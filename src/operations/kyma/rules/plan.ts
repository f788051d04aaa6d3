// What a Kyma's run is to do. Workflows load this file, so keep it pure.
import type { Failure, ObjectRef, Plan } from '../../../engine/operation.js';
import type { Problem, ResourcePolicy, Rest, TrackedObject } from './types.js';

/** A set of objects on the runtime that is applied, and checked for drift, as a whole. */
export type Part = 'namespace' | 'crds' | 'pullSecret' | 'catalog' | 'watcher';

/** The release that a Manifest is to be written from. */
export interface ReleaseTarget {
  module: string;
  manifest: string;
  template: { name: string; namespace: string };
  componentName: string;
  version: string;
  /** Absent if it is just the version. */
  revision?: string;
  /** The version that the catalog offered, if the gate chose the release. */
  offered?: string;
  /** The Manifest names this revision already, so its content stays as it is. */
  keep?: boolean;
  /** It is the release that the runtime says it runs. */
  recovered?: { layer?: string };
  digest: string;
  legacy: boolean;
  /** Absent for a mandatory module. */
  channel?: string;
  policy: ResourcePolicy;
  /** Whether to create the Manifest. One that is on its way out is only ever updated. */
  create: boolean;
  /** The last attempt at this release failed: look again at a tag that may have been mended. */
  fresh?: boolean;
}

/** What a Kyma needs of a rollout that is holding a release back. */
export interface RolloutNeed {
  rollout: ObjectRef;
  /** The record has not heard of the release. This is its resource version, or empty if there is none. */
  seen?: string;
  /** The rollout may be at rest, unaware of this cluster. */
  wake?: boolean;
}

/** What a module's entry in the Kyma's status says beyond what its Manifest does. */
export interface ModuleEntry {
  channel?: string;
  template?: TrackedObject;
  clusterScoped?: boolean;
  /** Whether the spec still asks for the module. */
  wanted: boolean;
  unmanaged?: boolean;
  maintenance?: boolean;
}

export interface ModulePlan {
  name: string;
  /** Leads the IDs of the module's steps. */
  branch: string;
  /** Absent if there is none and none is to be made. */
  manifest?: string;
  /** `leave` is for a Manifest with the skip label, a module that has none, and one that must not be touched. */
  action: 'install' | 'remove' | 'unmanage' | 'orphan' | 'leave';
  /** Absent for mandatory modules and orphans, which the Kyma's status does not list. */
  entry?: ModuleEntry;
  /** `pawl pin` keeps it at its version. */
  pinned?: boolean;
  problem?: Problem;
  need?: RolloutNeed;
  write?: ReleaseTarget;
  /** The write makes its Manifest. */
  isNew?: boolean;
  /** The Manifest is to be deleted, and is not yet. */
  delete?: boolean;
  /** Why its objects are to be applied. */
  apply?: string;
  /** The Manifest needs that work even if no new release can be written to it. */
  repair?: boolean;
  prune?: boolean;
  createResource?: boolean;
  awaitReady?: boolean;
  /** Users' resources of its default CR's kind hold up its removal, and until they go nothing is applied. */
  inUse?: boolean;
  /** Errors belong to one release, and are forgotten with it. */
  key?: string;
}

export interface KymaPlan extends Plan {
  /** `Skip` leaves the Kyma alone but keeps its Manifests running. `CleanUp` is for a Kyma that is gone. */
  operation: 'Reconcile' | 'Skip' | 'Delete' | 'CleanUp';
  /** Digest of the catalog that was planned from. */
  catalog?: string;
  /** The resource versions of the Manifests that have no step. Only a plan made from the cache has them. */
  untouched?: Record<string, string | undefined>;
  /** The default channel in force, which is the runtime's. */
  channel?: string;
  /** One whose state is `Warning` holds up nothing else. */
  problem?: Failure & { state?: Problem['state'] };
  /** There is no access Secret, so nothing is known of the runtime. */
  disconnected?: boolean;
  /** The runtime is known to be away, which is no failure. */
  rest?: Rest;
  /** Whether the runtime gets anything but modules, and which conditions the status therefore has. */
  syncs: boolean;
  conditions: string[];
  /** The Kyma lacks a finalizer or its label, or has a finalizer that it should not. */
  adopt?: boolean;
  /** The parts that differ from what was last applied. */
  parts: Part[];
  /**
   * The runtime's Kyma is missing, lacks metadata, or has a spec that is not yet remembered. The digest is of
   * the spec that was planned from. `canWait`: it is no reason to start a run.
   */
  runtimeKyma?: { specDigest: string; canWait?: boolean };
  /** Objects that were kept may have gone, emptied, or been shipped again. */
  reviewKept?: boolean;
  watcher?: { issue: boolean; rotate: boolean; awaitReady: boolean; need?: RolloutNeed };
  modules: ModulePlan[];
  /** Which of Pawl's two finalizers the Kyma still has. Without `purgeAt` there is nothing to purge. */
  deletion?: { tearDown: boolean; purge: boolean; purgeAt?: string };
}

export const stepId = (branch: string, step: string): string => `${branch}:${step}`;

export const problemStepId = stepId('kyma', 'check');

/** Steps of a module whose failure is the Kyma's business and not its Manifest's. */
export const resolveStep = 'resolve';
export const writeStep = 'write';
export const resourceStep = 'resource';
export const usersStep = 'users';

export function moduleWork(module: ModulePlan): string | undefined {
  const { action, problem, write, apply, prune, createResource, awaitReady } = module;
  if (problem) return problem.errorClass;
  if (write) return 'another release';
  if (action !== 'install') return action === 'leave' && !module.delete ? undefined : action;
  return (
    apply ??
    ((prune && 'stale objects') ||
      (createResource && 'no default CR') ||
      (awaitReady && 'not ready') ||
      undefined)
  );
}

/** The first thing that the plan has to do, in a few words; undefined if everything already holds. */
export function workIn(plan: KymaPlan): string | undefined {
  const { watcher } = plan;
  const [first] = [
    plan.problem?.errorClass,
    plan.deletion && 'deletion',
    plan.adopt && 'finalizers',
    plan.parts[0],
    plan.runtimeKyma && !plan.runtimeKyma.canWait && "the runtime's Kyma",
    (watcher?.issue || watcher?.rotate) && 'certificate',
    watcher?.awaitReady && 'watcher not ready',
    ...plan.modules.map((module) => moduleWork(module) && `${module.name}: ${moduleWork(module)}`),
    plan.reviewKept && 'kept objects',
  ].filter((work) => typeof work === 'string');
  return first;
}
