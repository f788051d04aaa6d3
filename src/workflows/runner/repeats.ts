import type { Backoff, Plan } from '../../engine/operation.js';
import { backoffDelay } from '../../engine/progress.js';

const freeRepeats = 3;

const delayAfter = (repeats: number, backoff: Backoff): number =>
  repeats > freeRepeats ? backoffDelay(backoff, repeats - freeRepeats, 0) : 0;

/** Counts the passes in a row that had the same plan and ended with a step asking for another. */
export class Repeats {
  private plan?: string;
  private samePlan = false;
  private all = 0;
  /** How many of those came in a row while the asking step had no error of its own to show. */
  private unexplained = 0;

  /** Returns whether the plan differs from the last. That is false for a run's first plan. */
  begin(plan: Plan): boolean {
    const [last, text] = [this.plan, JSON.stringify({ ...plan, plannedAt: undefined })];
    this.plan = text;
    this.samePlan = text === last;
    return last !== undefined && !this.samePlan;
  }

  /** `delayMs` is the least time from the start of this pass to the next. */
  end(asker: { failing: boolean } | undefined, backoff: Backoff): { delayMs: number; repeating: boolean } {
    const repeated = this.samePlan && asker;
    this.all = repeated ? this.all + 1 : 0;
    this.unexplained = repeated && !asker.failing ? this.unexplained + 1 : 0;
    return {
      delayMs: delayAfter(this.all, backoff),
      repeating: delayAfter(this.unexplained, backoff) >= backoff.maxMs,
    };
  }
}
