// The plan for a rollout's workflow. It holds wave names and one message, whatever the size of the fleet.
import type { Advice, Failure, Plan } from '../../../engine/operation.js';

export interface RolloutPlan extends Plan {
  operation: 'Rollout' | 'Rollback' | 'Abort';
  /** Changes when the steps would: with another version, an abort, a rollback, or other waves. */
  shape: string;
  /** Absent if there is nothing to record. */
  version?: string;
  waves: { name: string; passed: boolean }[];
  /** A person asked for a retry, so a halted rollout judges its clusters again. */
  retried?: boolean;
}

/** The state of a rollout after a round. */
export interface Position {
  shape: string;
  passed: string[];
  /** Nothing is left for this run to do. */
  over: boolean;
  /** Something will change by itself soon. Otherwise only a signal, or `dueAt`, can move it on. */
  busy: boolean;
  /** This round admitted clusters. */
  moved: boolean;
  message: string;
  dueAt?: string;
  problem?: Failure;
  advice?: Advice;
}

export const rolloutIdParts = ['namespace', 'module', 'channel'];
