import { condition } from '@temporalio/workflow';
import type { Backoff, Plan } from '../../engine/operation.js';
import { isFailing } from '../../engine/progress.js';
import { type StepRecords, now } from './step-records.js';
import type { Inbox } from './inbox.js';
import { measure } from './measures.js';
import { Repeats } from './repeats.js';

/** Slows a run whose steps keep asking for another plan and get the same one, and shows that as a failure. */
export class ReplanBackoff {
  private readonly repeats = new Repeats();
  private startedAt = 0;

  constructor(
    private readonly stepRecords: StepRecords,
    private readonly inbox: Inbox,
  ) {}

  beforeSteps(plan: Plan): void {
    if (this.repeats.begin(plan)) this.stepRecords.state.repeating = undefined;
    this.startedAt = Date.now();
  }

  async afterSteps(backoff: Backoff): Promise<void> {
    const { inbox } = this;
    const { state } = this.stepRecords;
    const asker = inbox.signalled ? undefined : state.records.find(({ id }) => id === inbox.replanAskedBy);
    const { delayMs, repeating } = this.repeats.end(asker && { failing: isFailing(asker) }, backoff);
    const ms = this.startedAt + delayMs - Date.now();
    if (!asker || ms <= 0) return;
    if (repeating) {
      state.repeating = { id: asker.id, since: state.repeating?.since ?? now() };
      measure({ event: 'stepFailed', step: asker.id, errorClass: 'NoProgress' });
    }
    await condition(() => inbox.signalled, ms).catch(() => undefined);
  }
}
