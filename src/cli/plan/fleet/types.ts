// What `pawl plan --all` finds. With `-o json` this is its output.
import type { Move, ObjectChange } from '../../../operations/rollout/rules/preview/types.js';

/** The worst first. A cluster has the first that applies to it. */
export const outcomes = ['unknown', 'refused', 'changes', 'bookkeeping', 'nothing'] as const;
export type Outcome = (typeof outcomes)[number];

/** A finding as it is on the first of the clusters that share it. */
export type Shared<T> = T & { clusters: string[] };

export interface ModuleMove extends Move {
  name: string;
  note?: string;
}

export interface Deletion extends ObjectChange {
  /** The module, or the part such as the catalog. */
  owner: string;
}

export interface Failure {
  errorClass: string;
  /** Absent if it concerns the whole cluster. */
  name?: string;
  message: string;
}

export interface Note {
  name?: string;
  note: string;
}

export interface FleetPreview {
  notices: string[];
  clusters: Record<Outcome, string[]>;
  /** The clusters where pods would restart. */
  restarts: string[];
  /** Each of `objects` stands for the objects of its kind that change in the same way. */
  changes: Shared<ModuleMove & { objects: Shared<ObjectChange>[] }>[];
  deletions: Shared<Deletion>[];
  failures: Shared<Failure>[];
  skipped: Shared<Note>[];
  notes: Shared<Note>[];
}
