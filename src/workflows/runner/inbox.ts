import { defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import type { PlanContext } from '../../engine/handler.js';
import { type Order, type SentSignal, signals, type Trigger } from '../../engine/operation.js';
import { signalTrigger, withTriggers } from '../../engine/triggers.js';
import { claim, noteOf } from './senders.js';

/** Well under Temporal's own limits, so that a worker which takes a run over replays it quickly. */
const maxHistoryEvents = 3000;
/** Of more than this, the latest are kept, so that a flood cannot make a plan's input too large. */
const maxOrders = 100;

/** `changed` is a hint that the plan may be out of date. Retries and orders are kept for the next plan. */
export class Inbox {
  /** The first step to have asked for another plan. */
  replanAskedBy?: string;
  /** A signal came, as opposed to a step asking for another plan. */
  signalled = false;
  /** The last signal's digest of the inputs. Null after a signal without one, and after the first plan. */
  private inputs?: string | null;
  private heard: Trigger[] = [];

  constructor(
    public asked: PlanContext = { retried: false },
    ownSignals: Record<string, string> = {},
  ) {
    const changed = (order?: Order): void => {
      const sent = claim(signals.changed, order);
      // The starter only passes a change on, and is not its author.
      this.hear(order?.reason ? { ...sent, by: noteOf(order.by) } : sent);
      this.signalled = true;
      if (this.inputs !== null) this.inputs = typeof order?.inputs === 'string' ? order.inputs : null;
    };
    setHandler(defineSignal<[Order?]>(signals.changed), changed, {
      description: 'Plan again from live state. A hold stays',
    });
    const retry = (order?: Order): void => {
      this.hear(claim(signals.retry, order));
      this.signalled = true;
      this.ask({ retried: true, keepHold: order?.keepHold === true });
    };
    setHandler(defineSignal<[Order?]>(signals.retry), retry, {
      description: 'Try again now: skips a backoff, or releases a hold. Needs no data',
    });
    for (const [name, description] of Object.entries(ownSignals))
      setHandler(defineSignal<[unknown?]>(name), (payload) => this.order(claim(name, payload)), {
        description,
      });
  }

  private hear(sent: SentSignal): void {
    this.heard = withTriggers(this.heard, [signalTrigger(sent)]);
  }

  /** The signals since the last call. */
  takeTriggers(): Trigger[] {
    return this.heard.splice(0);
  }

  private order(sent: SentSignal): void {
    this.hear(sent);
    this.signalled = true;
    this.inputs = null;
    this.asked = { ...this.asked, orders: [...(this.asked.orders ?? []), sent].slice(-maxOrders) };
  }

  /** Of several retries, one that releases a hold is enough. Orders that are given back go first. */
  ask(context: PlanContext): void {
    const orders = [...(context.orders ?? []), ...(this.asked.orders ?? [])].slice(-maxOrders);
    if (context.retried && !this.releasesHold) this.asked = context;
    this.asked = { ...this.asked, orders: orders.length > 0 ? orders : undefined };
  }

  get releasesHold(): boolean {
    return this.asked.retried && !this.asked.keepHold;
  }

  forgetRetries(): void {
    this.asked = { retried: false, orders: this.asked.orders };
  }

  replan(stepId: string): void {
    this.replanAskedBy ??= stepId;
  }

  /** The plan about to be made covers everything heard so far. Returns whether that includes a retry. */
  take(): PlanContext {
    const asked = { ...this.asked, inputs: (!this.asked.retried && this.inputs) || undefined };
    this.inputs = null;
    this.asked = { retried: false };
    this.signalled = false;
    this.replanAskedBy = undefined;
    return asked;
  }

  get historyIsFull(): boolean {
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    return continueAsNewSuggested || historyLength > maxHistoryEvents;
  }

  /** Waits and backoffs end when this holds. */
  readonly interrupted = (): boolean => this.signalled || !!this.replanAskedBy || this.historyIsFull;
}
