import type { Advice, Failure, ObjectRef, Plan, WaitResult } from '../../engine/operation.js';

/** What a step may use. `A` are its kind's activities and `W` its waits. */
export interface StepContext<A, W> {
  /** Short effects. Each gets one quick second try before the step fails, and a cancel waits for it. */
  work: A;
  /**
   * Repeats a wait activity until it is done. Meanwhile the step shows as `Waiting`, and any signal
   * interrupts it. Past `timeoutMs` the step fails as `TimedOut`, so that its trigger is retried with it.
   */
  until<T>(wait: (waits: W) => Promise<WaitResult<T>>, options?: { timeoutMs?: number }): Promise<T>;
  /** Like `until`, for work that writes as it goes. Each call is short, and a cancellation waits for it. */
  advance(attempt: (work: A) => Promise<WaitResult>, options?: { timeoutMs?: number }): Promise<void>;
  /** This step has failed or been interrupted before, so whatever it waits for may need asking again. */
  again: boolean;
  /** A durable timer, shown and interrupted like a wait. Without a time it waits for a signal. */
  sleepUntil(time: string | undefined, waitingFor: string): Promise<void>;
  /** Asks for another plan after this step, which changed what it would find. To stop the step, throw `stalePlan`. */
  replan(): void;
  /** Shown while this step waits or fails, until it gives other advice or succeeds. */
  advise(advice: Advice): void;
}

export interface Step<A = unknown, W = unknown> {
  id: string;
  name: string;
  /** Steps that must have succeeded first. Each stands earlier in the list, or the plan left it out. */
  after?: string[];
  /** Steps that must have had their turn first: succeeded, or been seen to fail or wait. */
  notBefore?: string[];
  /** Errors and attempts follow a step into the next plan only while this stays the same. */
  key?: string;
  /** The object's status is written when this step succeeds: always, or only while another is blocked. */
  milestone?: boolean | 'besideBlocked';
  /** The plan already knows that this cannot be done: the step is `Blocked` and never runs. */
  blockedBy?: Failure;
  run(context: StepContext<A, W>): Promise<unknown>;
}

export interface RetryOptions {
  /** After this many failures in a row, a step's retry starts from a new plan. Default: never. */
  replanAfterFailures?: number;
  /** A step that has long been `Unreachable` stops retrying. The starter must probe this kind: see `probeWith`. */
  sleepsWhileUnreachable?: boolean;
}

/** One kind of operation: its plan, turned into steps. */
export interface Operation<P extends Plan, A, W> extends RetryOptions {
  /** Default: a namespace and a name. */
  idParts?: string[];
  /** Further signals, each with its description in the UI. They start a new plan, as its context's `orders`. */
  signals?: Record<string, string>;
  steps(plan: P, ref: ObjectRef): Step<A, W>[];
}

/** Chains steps, leaving out those that the plan does not need. */
export function inOrder<A, W>(...steps: (Step<A, W> | false | undefined)[]): Step<A, W>[] {
  const needed = steps.filter((step) => !!step);
  return needed.map((step, index) => {
    const previous = needed[index - 1];
    return previous ? { ...step, after: [previous.id, ...(step.after ?? [])] } : step;
  });
}

export const blocked = <A, W>(id: string, name: string, blockedBy: Failure): Step<A, W> => ({
  id,
  name,
  blockedBy,
  run: () => Promise.resolve(),
});

/** Checks a graph as it is built: a step that named a later one would not wait for it. */
export function checkOrder<A, W>(steps: Step<A, W>[]): Step<A, W>[] {
  const later = new Set(steps.map(({ id }) => id));
  if (later.size < steps.length) throw new Error('two steps have the same id');
  for (const { id, after = [] } of steps) {
    const misplaced = after.find((other) => later.has(other));
    if (misplaced) throw new Error(`step ${id} must be listed after ${misplaced}`);
    later.delete(id);
  }
  return steps;
}
