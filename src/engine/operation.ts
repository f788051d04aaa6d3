// The types that workflows, activities, the starter and the CLI share. Workflows load this file: keep it pure.
import type { ErrorClass } from '../lib/error-classes.js';
import { PawlError } from '../lib/errors.js';
import type { RunLink } from './links.js';

/** A workflow type, and the first part of its workflow IDs. */
export type OperationKind = string;

/** What follows the kind in a workflow ID, unless the kind says otherwise. */
export const namespacedId = ['namespace', 'name'];

/** The object that a workflow looks after. A rollout's name is `<module>/<channel>`. */
export interface ObjectRef {
  kind: OperationKind;
  /** Empty for cluster-scoped kinds. */
  namespace: string;
  name: string;
}

export const workflowIdOf = ({ kind, namespace, name }: ObjectRef): string =>
  [kind, namespace, name].filter(Boolean).join('/');

/** With `idParts`, the ID must have exactly those after its kind. */
export function parseWorkflowId(id: string, idParts?: string[]): ObjectRef | undefined {
  const [kind, ...rest] = id.split('/');
  if (!kind || rest.length === 0 || rest.includes('') || rest.length !== (idParts ?? rest).length)
    return undefined;
  const namespace = rest.length > 1 ? (rest.shift() ?? '') : '';
  return { kind, namespace, name: rest.join('/') };
}

export const signals = { changed: 'changed', retry: 'retry' } as const;
export const progressQuery = 'progress';

/** Waits have a task queue of their own, so that they never take a writer's slot. */
export const waitQueueOf = (taskQueue: string): string => `${taskQueue}-waits`;

/** The leading starter takes sweeps' findings from this queue. */
export const dispatchQueueOf = (taskQueue: string): string => `${taskQueue}-dispatch`;

/** A `KEYWORD_LIST` may also be a `KEYWORD`, as 0.1.0 registered it. It then has only the first value. */
export const searchAttributeTypes = {
  PawlOperation: 'KEYWORD',
  PawlState: 'KEYWORD_LIST',
  PawlStep: 'KEYWORD',
  PawlError: 'KEYWORD_LIST',
  PawlSince: 'DATETIME',
} as const;

export const operationStates = ['Running', 'Waiting', 'Retrying', 'Blocked', 'Held', 'Succeeded'] as const;
export type OperationState = (typeof operationStates)[number];

export type StepState =
  'Pending' | 'Running' | 'Waiting' | 'Retrying' | 'Blocked' | 'Succeeded' | 'Cancelled';

export interface Failure {
  errorClass: ErrorClass;
  message: string;
  codes?: string[];
}

/** What a step that waits or fails tells the person who looks at its run. */
export interface Advice {
  /** Replaces the state's usual one. Plain text, with commands between backticks. */
  nextAction?: string;
  links?: RunLink[];
}

export interface StepProgress extends Advice {
  /** Stable identity; `name` is for people. */
  id: string;
  name: string;
  state: StepState;
  attempts: number;
  /** The last failure's message. It stays until the step succeeds. */
  error?: string;
  errorClass?: ErrorClass;
  errorCodes?: string[];
  /** When the present run of failures began. */
  failingSince?: string;
  nextAttemptAt?: string;
  waitingFor?: string;
  waitingSince?: string;
  startedAt?: string;
  endedAt?: string;
}

/** Who asked for a retry or a cancellation, and why. It is their own word, and proves nothing. */
export interface Author {
  by?: string;
  reason?: string;
}

/** Who holds an object, why, and what ends the hold besides a retry. */
export interface HoldTerms extends Author {
  /** It comes from `pawl hold`, so neither an edit nor a deletion releases it. */
  explicit?: boolean;
  /** When it ends by itself. */
  until?: string;
}

/** What a signal may carry. */
export interface Order extends Author {
  /** With `retry`: its sender knew of no hold, so one that has come since stays. */
  keepHold?: boolean;
  /** With `changed`: only the inputs changed, to this digest. A cache that gives it too is fresh enough. */
  inputs?: string;
}

/** What set a run off. */
export interface Trigger {
  reason: string;
  /** A field manager, or a signal's sender. Each names itself, so this proves nothing. */
  by?: string;
  /** The run that it comes from. */
  link?: RunLink;
}

/** An install has no `from`, and a removal no `to`. */
export interface Change {
  module: string;
  from?: string;
  to?: string;
}

/** A signal as its run received it. */
export interface SentSignal extends Author {
  signal: string;
  at: string;
}

/** An order that an object's own record holds. */
export interface AnsweredOrder extends Author {
  what: string;
  at: string;
  /** Why it was not carried out. */
  refused?: string;
  /** It is recorded, and is carried out once the object's hold ends. */
  waitsForHold?: boolean;
}

export const longestNote = 500;

/** The memo that holds a run's latest error, so that a list of runs needs no query to show it. */
export const lastErrorMemo = 'lastError';

/** The run that the starter ended to open this one, since no worker could move it on. */
export interface Replaced {
  runId: string;
  /** How many runs in a row were replaced because a workflow task kept failing. */
  taskFailures: number;
}

export const taskFailuresMemo = 'taskFailures';

/** The answer to the `progress` query. */
export interface Progress {
  /** What is being done, such as `Reconcile` or `Delete`. */
  operation: string;
  state: OperationState;
  /** When `state` began. */
  since: string;
  percent: number;
  /** The step that explains `state`, and its error if it has one. */
  step?: string;
  error?: string;
  errorClass?: ErrorClass;
  errorCodes?: string[];
  /** What a person can do about it. */
  nextAction?: string;
  /** While it is held. */
  cancelled?: HoldTerms;
  /** How many times this run has planned. */
  passes: number;
  /** Facts about the object worth showing beside its steps. */
  details?: Record<string, string>;
  /** What started the run, and what brought it further changes. */
  triggers?: Trigger[];
  changes?: Change[];
  links?: RunLink[];
  /** The latest signals that mean nothing to this kind of run. */
  ignored?: SentSignal[];
  /** The latest few, oldest first. */
  orders?: AnsweredOrder[];
  steps: StepProgress[];
  /** Finished steps that later plans left out. They count in `percent`. */
  doneEarlier?: Pick<StepProgress, 'id' | 'name'>[];
}

/** What a run's first plan has learned of the run before. */
export interface Recalled {
  /** The run that asked. A reset replays its answer in another, which must ask again. */
  runId: string;
  terminated?: Pick<Progress, 'state' | 'since' | 'step'> & { errorClass?: string };
  cancelled?: { runId: string; work?: Pick<Progress, 'operation' | 'steps' | 'doneEarlier'> };
}

/** What a run tells its worker's metrics. `step` is a step's ID. */
export type Measure =
  | { event: 'stepRetried'; step: string }
  | { event: 'stepFailed'; step: string; errorClass: ErrorClass }
  | { event: 'stepSucceeded'; step: string; seconds: number }
  | { event: 'operationEnded'; operation: string; outcome: 'Succeeded' | 'Held'; seconds: number };

/** What a wait activity answers when it returns. */
export type WaitResult<T = undefined> =
  | { done: true; value: T }
  | {
      done: false;
      waitingFor: string;
      /** The worker had no slot to spare for lingering: ask again after a pause. */
      crowded?: boolean;
      /** For work that knows its own pace: the pause before it is called again. */
      pauseMs?: number;
    };

/** What every plan says. It is stored in history: names and digests only, never secrets or manifests. */
export interface Plan {
  operation: string;
  /** Digest of the inputs that were planned from, stored on the object when it converges. */
  inputs: string;
  /** Plans that differ only in this count as the same. */
  plannedAt?: string;
  /** When the object needs a run even if nothing changes: a window, a renewal, a schedule. */
  dueAt?: string;
  /** Finished steps are not run again by a later plan of this run that has the same key. */
  resumeKey?: string;
  /** When it changes, unfinished steps start without the errors of their earlier attempts. */
  attemptKey?: string;
  /** Write none of Pawl's marks on the object: its owner asked for it to be left alone. */
  unannotated?: boolean;
  /** What a hold would be about, if the plan has read more than the object's own spec. */
  specs?: SpecDigests;
  details?: Record<string, string>;
  /** Other runs that the run's page points to. Without any, those of the last plan stay. */
  links?: RunLink[];
  /** For each module, what is installed and what is to be. Absent if the plan cannot tell. */
  versions?: Change[];
  /** For a run that changes no cluster itself: what it releases. Each is added to its changes. */
  release?: Change;
  /** An edit that the plan has found, and that no signal could name. */
  edit?: Trigger;
}

/** Digests of the specs that a hold is about, by where each lives. One that cannot be read is left out. */
export type SpecDigests = Record<string, string>;

/** The state of things that a run planned from. A hold lasts until it differs. */
export interface Basis {
  specs: SpecDigests;
  deleting: boolean;
}

export interface Backoff {
  baseMs: number;
  maxMs: number;
}

/** Travels with an activity's failure. Workflows have no flags, so the worker's backoff comes this way. */
export interface FailureDetails {
  codes: string[];
  backoff?: Backoff;
  recalled?: Recalled;
}

/** An activity refuses a plan that another run made. */
export const plannedByHeader = 'pawl-planned-by';

/** Thrown by a step or its activity to end the step without a failure, and have the run plan again. */
export const stalePlan = (why: string): PawlError => new PawlError('StalePlan', why, { retryable: false });

/** An activity also refuses a run of another build, whose arguments may mean something else. */
export const buildHeader = 'pawl-build';

/** A wait may linger for its activity's time limit less this, which is left for its last check. */
export const waitMarginMs = 60_000;

/** The heartbeat of an activity that costs its worker next to nothing for now. */
export const idleHeartbeat = 'waiting for the cluster';

/** The `PawlOperation` of a run that waits because all writes are frozen. The starter wakes it. */
export const frozenOperation = 'Frozen';

/** The runner's own steps. They count for nothing in `percent`. */
export const planStepId = 'plan';
export const reportStepId = 'report';

export interface Report<P extends Plan = Plan> {
  /** Absent while no plan has succeeded: the failure is then in `progress`. */
  plan?: P;
  progress: Progress;
}
