import { condition } from '@temporalio/workflow';
import type { Backoff, Plan } from '../../domain/operation.js';
import { backoffDelay, isFailing } from '../../domain/progress.js';
import { type Board, now } from './board.js';
import type { Inbox } from './inbox.js';
import { measure } from './measures.js';

const freeRepeats = 3;

/** Steps that ask for another plan, and get the same one again and again, must neither spin nor look well. */
export class Brake {
  private plan?: string;
  private samePlan = false;
  private repeats = 0;
  private startedAt = 0;

  constructor(
    private readonly board: Board,
    private readonly inbox: Inbox,
  ) {}

  beforeSteps(plan: Plan): void {
    const text = JSON.stringify(plan);
    this.samePlan = text === this.plan;
    // A run that has just continued as new has no plan to compare with.
    if (this.plan && !this.samePlan) this.board.state.circling = undefined;
    this.plan = text;
    this.startedAt = Date.now();
  }

  async afterSteps(backoff: Backoff): Promise<void> {
    const { inbox } = this;
    this.repeats = this.samePlan && inbox.interrupted() && !inbox.signalled ? this.repeats + 1 : 0;
    if (this.repeats <= freeRepeats) return;
    const delay = backoffDelay(backoff, this.repeats - freeRepeats, 0);
    const ms = this.startedAt + delay - Date.now();
    if (ms <= 0) return;
    if (delay >= backoff.maxMs) this.flag();
    await condition(() => inbox.signalled, ms).catch(() => undefined);
  }

  private flag(): void {
    const { state } = this.board;
    const step = state.records.find(({ id }) => id === this.inbox.replanAskedBy);
    // A failure of the step's own says more.
    if (!step || isFailing(step)) return;
    state.circling = { id: step.id, since: state.circling?.since ?? now() };
    measure({ event: 'stepFailed', step: step.id, errorClass: 'NoProgress' });
  }
}
