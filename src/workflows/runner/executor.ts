import { CancellationScope, condition } from '@temporalio/workflow';
import type { Backoff } from '../../engine/operation.js';
import { backoffDelay, hasBeenUnreachable, isFailing, sleepingBackoff } from '../../engine/progress.js';
import { failureOf } from './activities.js';
import { begin, type StepRecords, fail, type StepRecord, succeed } from './step-records.js';
import { contextFor, Interruption } from './context.js';
import type { Inbox } from './inbox.js';
import { measure, secondsSince } from './measures.js';
import type { RetryOptions, Step } from './step.js';

const firstGraceMs = 3000;
/** When only a step has asked for another plan, the others get long enough to outlive a lost worker. */
const patienceMs = 30_000;
const longestGraceMs = 600_000;

/** Runs steps: in the order that they ask for, retrying each, until they are done or superseded. */
export class Executor {
  /** Replaced by the worker's own as soon as any activity answers. */
  backoff: Backoff = { baseMs: 5000, maxMs: 30_000 };
  private graceMs = firstGraceMs;
  /** Steps that have failed or waited in this pass and not yet succeeded. */
  private readonly stalled = new Set<string>();

  constructor(
    private readonly stepRecords: StepRecords,
    private readonly inbox: Inbox,
    private readonly options: RetryOptions,
  ) {}

  /** True if every step succeeded. However it ends, no step is still writing by then. */
  async runGraph<A, W>(steps: Step<A, W>[]): Promise<boolean> {
    const scope = new CancellationScope();
    let settled = false;
    const outcome = scope.run(() => this.startAll(steps));
    void outcome.catch(() => undefined).then(() => (settled = true));

    await CancellationScope.nonCancellable(async () => {
      await condition(() => settled || this.inbox.interrupted());
      if (!settled && !this.inbox.signalled)
        await condition(() => settled || this.inbox.signalled, patienceMs);
      // A signal ends waits and backoffs at once, but writers get a moment to finish. It grows each time
      // it proves too short, so a stream of signals cannot keep a slow step from ever finishing.
      const finished = settled || (await condition(() => settled, this.graceMs));
      this.graceMs = finished ? firstGraceMs : Math.min(this.graceMs * 2, longestGraceMs);
      if (!finished) scope.cancel();
    });
    return outcome;
  }

  private async startAll<A, W>(steps: Step<A, W>[]): Promise<boolean> {
    const outcomes = new Map<string, Promise<boolean>>();
    const ended = new Set<string>();
    const byId = new Map(steps.map((step) => [step.id, step]));
    // Behind a stalled step, another has had all the turn that it will get for now.
    const isStalled = (id: string): boolean => this.stalled.has(id) || !!byId.get(id)?.after?.some(isStalled);
    const hadTurn = (id: string): boolean => !byId.has(id) || ended.has(id) || isStalled(id);

    const run = async (step: Step<A, W>): Promise<boolean> => {
      const before = await Promise.all((step.after ?? []).map(async (id) => outcomes.get(id) ?? true));
      if (!before.every(Boolean)) return false;
      if (this.stepRecords.recordOf(step).state === 'Succeeded') return true;
      const { notBefore } = step;
      if (notBefore) await CancellationScope.nonCancellable(() => condition(() => notBefore.every(hadTurn)));
      return this.retry(step);
    };

    this.stalled.clear();
    for (const step of steps)
      outcomes.set(
        step.id,
        run(step).finally(() => ended.add(step.id)),
      );
    return (await Promise.all(outcomes.values())).every(Boolean);
  }

  /** Tries one step until it succeeds (true), or is interrupted or cancelled (false). Never throws. */
  async retry<A, W>(step: Step<A, W>): Promise<boolean> {
    const record = this.stepRecords.recordOf(step);
    const stalled = (): unknown => this.stalled.add(step.id);
    const scope = CancellationScope.current();
    if (step.blockedBy) {
      // A plan that repeats the step's own failure knows less about it than the step did.
      const known = record.error === step.blockedBy.message && record.errorClass;
      if (!known) measure({ event: 'stepFailed', step: step.id, errorClass: step.blockedBy.errorClass });
      fail(record, { ...step.blockedBy, errorClass: known || step.blockedBy.errorClass }, 'Blocked');
      stalled();
      await this.interruptedWithin(undefined);
      return false;
    }
    for (let failures = 1; !scope.consideredCancelled; failures++) {
      const again = record.startedAt !== undefined;
      if (isFailing(record)) measure({ event: 'stepRetried', step: step.id });
      begin(record);
      try {
        await step.run(contextFor(record, this.inbox, stalled, again));
        succeed(record);
        this.stepRecords.endTrouble(step.name);
        if (!this.inbox.replanAskedBy) this.stepRecords.clearNoProgress(step.id);
        measure({ event: 'stepSucceeded', step: step.id, seconds: secondsSince(record.startedAt) });
        this.stalled.delete(step.id);
        return true;
      } catch (error) {
        if (error instanceof Interruption || scope.consideredCancelled) break;
        const { retryable, backoff, ...failure } = failureOf(error);
        if (failure.errorClass === 'StalePlan') {
          this.inbox.replan(step.id);
          break;
        }
        this.backoff = backoff ?? this.backoff;
        fail(record, failure, retryable ? 'Retrying' : 'Blocked');
        measure({ event: 'stepFailed', step: step.id, errorClass: failure.errorClass });
        stalled();
        const delay = retryable ? this.delayAfter(record) : undefined;
        if (delay) record.nextAttemptAt = new Date(Date.now() + delay).toISOString();
        if (await this.interruptedWithin(delay)) break;
        if (failures >= (this.options.replanAfterFailures ?? Infinity)) {
          this.inbox.replan(step.id);
          break;
        }
      }
    }
    if (record.state === 'Running') record.state = 'Cancelled';
    return false;
  }

  private delayAfter({ errorClass, failingSince = '', failures }: StepRecord): number {
    const { backoff, options } = this;
    const sleeps =
      options.sleepsWhileUnreachable &&
      hasBeenUnreachable(errorClass, Date.now() - Date.parse(failingSince), backoff);
    return backoffDelay(sleeps ? sleepingBackoff(backoff) : backoff, failures, Math.random());
  }

  private async interruptedWithin(ms: number | undefined): Promise<boolean> {
    const { interrupted } = this.inbox;
    if (interrupted()) return true;
    // A condition rejects only when its scope is cancelled.
    const waited = ms === undefined ? condition(interrupted).then(() => true) : condition(interrupted, ms);
    return waited.catch(() => true);
  }
}
