// What a shoot's workflow is told to do. It is stored in history, so it holds names and switches only.
import type { Plan } from '../../../engine/operation.js';
import type { Component } from './control-plane/description.js';
import type { ExtensionTarget } from './extensions/targets.js';
import type { Flow, ShootRecord } from './record.js';
import type { Credential, LastError, MoveDuty, MovePhase, OperationType } from './types.js';

/** Identifies a Shoot by UID as well, so that one recreated under the same name counts as another. */
export interface ShootRef {
  namespace: string;
  name: string;
  uid: string;
}

/** An operation, as its first step stores it on the Shoot. */
export interface Start {
  id: string;
  startedAt: string;
  /** The operation began earlier, and keeps the progress that it has made. */
  resumes: boolean;
  flow: Flow;
  type: OperationType;
  /** The generation that was planned from. */
  generation: number;
  /** The entries of `gardener.cloud/operation` that this operation answers. */
  requests: string[];
}

export type Part = Component | ExtensionTarget;

/** What still exists in the seed for a deletion to remove. */
export interface Remains {
  namespace: boolean;
  /** The shoot can be woken and emptied. */
  cleanable: boolean;
  controllerManager: boolean;
  controlPlaneExtension: boolean;
  references: boolean;
  /** The parts that are not known to be gone, including those that are terminating. */
  parts: Part[];
}

export interface ShootOperation extends Start {
  workers: boolean;
  hibernate: boolean;
  highlyAvailable?: boolean;
  skipReadiness: boolean;
  skipCleanup: boolean;
  /** The credentials whose rotation this operation prepares or completes. */
  rotating?: Credential[];
  /** Those whose rotation has ever begun. */
  rotated?: Credential[];
  /** The API server's Service must wait for the networks that the Infrastructure reports. */
  awaitsNetworks: boolean;
  /** A Kyma has, or is to have, an access Secret for this shoot. */
  kymaAccess: boolean;
  /** Whether anything can have been made in the seed. */
  initialized: boolean;
  creation?: ShootRecord['creation'];
  remains?: Remains;
  /** The phase of the move once this operation has started. */
  movePhase?: MovePhase;
  /** The tasks that `lastErrors` names. */
  tasksInError?: string[];
  /** Replaces every wait's own limit. */
  waitTimeoutMs?: number;
  /** The Shoot is `Failed` with these errors, and nothing runs until it is retried or changed. */
  failedWith?: LastError[];
}

/** Small jobs beside an operation, which Gardener leaves to other controllers. */
export type Chore = 'schedule' | 'maintenance' | 'kymaAccess' | 'cluster';

export interface ShootPlan extends Plan {
  shoot: ShootRef;
  plannedAt: string;
  /** The generation that was planned from. Absent if the Shoot is gone or another seed's. */
  generation?: number;
  chores: Chore[];
  run?: ShootOperation;
  /** The Shoot is another seed's, and is moving to or from this one. */
  duty?: MoveDuty;
  /** Why no operation may run. */
  stopped?: string;
}

/** The first step's ID, and its task ID in `lastErrors`. */
export const initializeTask = 'initializeOperation';
export const chorePrefix = 'chore/';
