import type { AnsweredOrder, Basis, ObjectRef, Plan, Report, SentSignal, SpecDigests } from './operation.js';
import type { KubeClient, KubeObject } from '../lib/kube/types.js';
import type { Converged } from './annotations.js';

export interface PlanContext {
  /** A person asked for a retry since the last plan. */
  retried: boolean;
  /** Nobody who asked for it meant to release a hold. */
  keepHold?: boolean;
  /** The plan may be made from a cache, provided that it comes to this digest of the inputs. */
  inputs?: string;
  /** The operation's own signals since the last plan, oldest first. They come again until a plan succeeds. */
  orders?: SentSignal[];
  /** See `Recalled`. */
  recalledBy?: string;
}

/** A reason to signal an object, found by the sweep. */
export interface Finding {
  ref: ObjectRef;
  reason: string;
}

/**
 * What one kind of operation tells the shared activities. Holds, the converged mark, error visibility
 * and the sweep's batching are done for it.
 */
export interface OperationHandler<T extends KubeObject = KubeObject, P extends Plan = Plan> {
  /** The cluster that stores the object. */
  home: KubeClient;
  /** The object that carries Pawl's marks; undefined only if it is known not to exist. */
  read(ref: ObjectRef): Promise<T | undefined>;
  /** Undefined if the object is this shard's. Otherwise the run ends, or goes on in the task queue that is named. */
  servedElsewhere?(object: T | undefined): Promise<{ taskQueue?: string } | undefined>;
  /** What a hold is about. Default: the object's `spec`. Never anything that a tenant can edit on a runtime. */
  specDigests?(object: T): Promise<SpecDigests>;
  /**
   * A hold is about what the run planned from, so that an edit made during a cancellation releases it. This
   * brings up to date what must not release it: the run's own changes, and orders given before the hold.
   */
  basisAtHold?(object: T, planned: Basis, plan: P | undefined): Promise<Basis>;
  /** When the certificates that its runs renew expire, as reads that may each fail. Asked during a hold. */
  certificateExpiries?(object: T): Promise<Date[]>[];
  /** Says on the object that it is held, at each plan of its parked run. Default: a report, if no run was cancelled. */
  showHold?(object: T): Promise<void>;
  /** Its runs write only Pawl's own record of them, so they go on while all writes are frozen. */
  runsInFreeze?: boolean;
  /** Obeys the operation's own signals: before each plan, even during a hold, and without a context before a hold. */
  takeOrders?(ref: ObjectRef, context?: PlanContext): Promise<AnsweredOrder[] | undefined>;
  /** Decides from live state what is left to do. Writes belong in steps. */
  plan(ref: ObjectRef, object: T | undefined, context: PlanContext): Promise<P>;
  /**
   * Writes the object's status. Called, one at a time, when a milestone is passed, when an error or a wait
   * begins or ends, on a hold (`progress.state` is `Held`) and at the end (`Succeeded`). It may return what to store
   * in the converged annotation besides.
   */
  report(object: T, report: Report<P>): Promise<Pick<Converged, 'owned'> | void>;
  /** Checks and claims what a module or a package ships, before its first write. */
  establishOwnership?(ref: ObjectRef, target: never): Promise<unknown>;
  /** Absent: the starter's watch alone keeps this kind converged. */
  sweep?: {
    /** Every object of the kind. */
    list(): Promise<ObjectRef[]>;
    /** Looks at a batch and names those that need a run. One sick object must not fail the batch. */
    probe(refs: ObjectRef[]): Promise<Finding[]>;
  };
}
