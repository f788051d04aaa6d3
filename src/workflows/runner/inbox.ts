import { defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { signals } from '../../domain/operation.js';

/** Well under Temporal's own limits, so that a worker which takes a run over replays it quickly. */
const maxHistoryEvents = 3000;

/** Signals are hints: all that is kept of them is that the plan may be out of date. */
export class Inbox {
  /** The first step to have asked for another plan. */
  replanAskedBy?: string;
  /** A signal came, as opposed to a step asking for another plan. */
  signalled = false;

  constructor(public retried: boolean) {
    setHandler(defineSignal(signals.changed), () => void (this.signalled = true), {
      description: 'Plan again from live state. A hold stays',
    });
    setHandler(defineSignal(signals.retry), () => void (this.signalled = this.retried = true), {
      description: 'Try again now: skips a backoff, or releases a hold. Needs no data',
    });
  }

  replan(stepId: string): void {
    this.replanAskedBy ??= stepId;
  }

  /** The plan about to be made covers everything heard so far. Returns whether that includes a retry. */
  take(): boolean {
    const { retried } = this;
    this.signalled = this.retried = false;
    this.replanAskedBy = undefined;
    return retried;
  }

  get historyIsFull(): boolean {
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    return continueAsNewSuggested || historyLength > maxHistoryEvents;
  }

  /** Waits and backoffs end when this holds. */
  readonly interrupted = (): boolean => this.signalled || !!this.replanAskedBy || this.historyIsFull;
}
