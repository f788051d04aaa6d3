import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  makeContinueAsNewFunc,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Planned, SharedActivities } from '../../activities/runner/shared.js';
import type { PlanContext } from '../../engine/handler.js';
import type { TakeOverActivities } from '../../activities/runner/take-over.js';
import {
  type Basis,
  frozenOperation,
  type HoldTerms,
  namespacedId,
  type ObjectRef,
  parseWorkflowId,
  type Plan,
  planStepId,
  type Progress,
  progressQuery,
  type Recalled,
  type Replaced,
  reportStepId,
  type Trigger,
} from '../../engine/operation.js';
import { checkSteps } from '../../engine/payloads.js';
import { unfreezeAction } from '../../engine/progress.js';
import { describeChange, describeTrigger, withTriggers } from '../../engine/triggers.js';
import { buildId } from '../../engine/build-id.js';
import { PawlError } from '../../lib/errors.js';
import { failureOf, workActivities } from './activities.js';
import { StepRecords, type RunState, now } from './step-records.js';
import { ReplanBackoff } from './replan-backoff.js';
import { display } from './display.js';
import { Executor } from './executor.js';
import { Inbox } from './inbox.js';
import { actOnPlanOf } from './interceptors.js';
import { measure, secondsSince } from './measures.js';
import { startingTriggers } from './memo.js';
import { Reporter } from './reporter.js';
import { checkOrder, type Operation, type Step } from './step.js';

/** What a run gets from the one before it. A first run takes no argument: its workflow ID names the object. */
export interface Carried {
  /** The build that made `board`. No other reads it. */
  build?: string;
  stepRecords?: RunState;
  asked?: PlanContext;
  /** Until the run has taken over from it. */
  replaces?: Replaced;
}

/** The UI shows a run's result on its first page, with no worker. */
export interface Result {
  triggeredBy: string[];
  changes: string[];
}

type Next<P, A, W> =
  | { elsewhere: { taskQueue?: string } }
  | { heldSince: string; cancelled?: HoldTerms }
  | { frozen: string }
  | { plan: P; steps: Step<A, W>[] };

class Run<P extends Plan, A, W> {
  private readonly stepRecords: StepRecords;
  private readonly inbox: Inbox;
  private readonly executor: Executor;
  private readonly reporter: Reporter;
  private readonly replanBackoff: ReplanBackoff;
  private readonly refreshDisplay: () => void;
  private current?: { plan: P; basis: Basis };
  private replaces?: Replaced;
  private recalledBy?: string;
  /** The signals since the last plan that succeeded. */
  private heard: Trigger[] = [];

  constructor(
    private readonly ref: ObjectRef,
    private readonly operation: Operation<P, A, W>,
    carried?: Carried,
  ) {
    this.stepRecords = new StepRecords(carried?.build === buildId ? carried.stepRecords : undefined);
    this.replaces = carried?.replaces;
    this.inbox = new Inbox(carried?.asked, operation.signals);
    const starting = [...startingTriggers(), ...this.inbox.takeTriggers()];
    this.stepRecords.state.triggers ??= withTriggers([], starting);
    this.executor = new Executor(this.stepRecords, this.inbox, operation);
    this.reporter = new Reporter(ref, this.stepRecords);
    this.replanBackoff = new ReplanBackoff(this.stepRecords, this.inbox);
    this.refreshDisplay = display(this.stepRecords);
    setHandler(defineQuery<Progress>(progressQuery), () => this.stepRecords.shown());
  }

  async untilConverged(): Promise<Result> {
    const root = CancellationScope.current();
    // Only a retry sent after a cancellation may undo it.
    root.cancelRequested.catch(() => this.inbox.forgetRetries());
    for (;;) {
      const converged = await this.pass();
      if (converged && !this.inbox.interrupted() && !root.consideredCancelled) {
        this.measureEnd('Succeeded');
        this.refreshDisplay();
        const { triggers = [], changes = [] } = this.stepRecords.state;
        return { triggeredBy: triggers.map(describeTrigger), changes: changes.map(describeChange) };
      }
      if (root.consideredCancelled) {
        await CancellationScope.nonCancellable(() => this.hold());
        await root.cancelRequested;
      }
      if (this.inbox.historyIsFull) {
        const carried: Carried = {
          build: buildId,
          stepRecords: this.stepRecords.carried(),
          asked: this.inbox.asked,
          replaces: this.replaces,
        };
        await continueAsNew(carried);
      }
    }
  }

  private async pass(): Promise<boolean> {
    const next = await this.plan();
    if (!next) return false;
    if ('elsewhere' in next) return this.handOver(next.elsewhere.taskQueue);
    if ('frozen' in next) return this.awaitUnfreeze(next.frozen);
    if ('heldSince' in next) {
      this.stepRecords.conclude(
        'Held',
        next.heldSince || this.stepRecords.state.runningSince,
        next.cancelled,
      );
      await condition(this.inbox.interrupted).catch(() => undefined);
      // Time on hold is not time at work.
      this.stepRecords.state.runningSince = now();
      return false;
    }
    const { plan, steps } = next;
    this.stepRecords.install(plan, steps);
    this.stepRecords.noteChanges(plan, this.heard.splice(0));
    this.replanBackoff.beforeSteps(plan);
    const done = await this.reporter.during(plan, () => this.executor.runGraph(steps));
    await this.replanBackoff.afterSteps(this.executor.backoff);
    return done && !this.inbox.interrupted() && this.finish(plan);
  }

  /** No status is written meanwhile, since that would be a write. */
  private async awaitUnfreeze(waitingFor: string): Promise<false> {
    const step: Step = {
      id: 'freeze',
      name: 'Wait for the freeze to end',
      run: ({ advise, sleepUntil }) => {
        advise({ nextAction: unfreezeAction });
        return sleepUntil(undefined, waitingFor);
      },
    };
    this.stepRecords.install({ operation: frozenOperation, inputs: '' }, [step]);
    await this.executor.retry(step);
    this.stepRecords.state.runningSince = now();
    return false;
  }

  /** The workflow ID stays, so the old shard has stopped writing before the new one plans. */
  private async handOver(taskQueue: string | undefined): Promise<boolean> {
    if (CancellationScope.current().consideredCancelled) return false;
    this.stepRecords.install({ operation: 'HandOver', inputs: '' }, []);
    if (taskQueue) await makeContinueAsNewFunc({ taskQueue })({ asked: this.inbox.asked } satisfies Carried);
    this.stepRecords.conclude('Succeeded');
    return true;
  }

  /** Planning is a step like any other, so its failures show, back off and obey `retry`. */
  private async plan(): Promise<Next<P, A, W> | undefined> {
    let next: Next<P, A, W> | undefined;
    const step: Step<SharedActivities, never> = {
      id: planStepId,
      name: 'Plan',
      run: async ({ work }) => {
        let asked = this.inbox.take();
        actOnPlanOf(undefined);
        this.stepRecords.state.passes += 1;
        if (this.stepRecords.state.outcome?.state === 'Succeeded') this.stepRecords.state.outcome = undefined;
        try {
          if (this.replaces) {
            await this.takeOver(this.replaces, step);
            this.inbox.ask(asked);
            asked = this.inbox.take();
          }
          this.heard = withTriggers([], [...this.heard, ...this.inbox.takeTriggers()]);
          const planned = (await work.planOperation(this.ref, {
            ...asked,
            recalledBy: this.recalledBy,
          })) as Planned<P>;
          this.inherit(planned.recalled);
          this.stepRecords.state.listAttributes = planned.listAttributes;
          this.executor.backoff = planned.backoff;
          this.stepRecords.state.orders = planned.orders ?? this.stepRecords.state.orders;
          if ('elsewhere' in planned) this.inbox.ask(asked);
          // The retry has released any hold that it was meant to, and the rest of it waits.
          if ('frozen' in planned) this.inbox.ask({ ...asked, keepHold: true });
          if ('plan' in planned) actOnPlanOf(planned.runId);
          this.current = 'plan' in planned ? planned : undefined;
          next = 'plan' in planned ? { ...planned, steps: this.stepsOf(planned.plan) } : planned;
        } catch (error) {
          if (!CancellationScope.current().consideredCancelled) {
            // The request stands until a plan has honoured it.
            this.inbox.ask(asked);
            this.inherit(failureOf(error).recalled);
            this.current = undefined;
            // It is this failure that the run now waits on.
            if (this.stepRecords.state.operation === frozenOperation)
              this.stepRecords.install({ operation: 'Plan', inputs: '' }, []);
            this.stepRecords.state.outcome = this.stepRecords.state.repeating = undefined;
          }
          throw error;
        }
      },
    };
    await this.reporter.during(undefined, () => this.executor.retry(step));
    return next;
  }

  private inherit(recalled: Recalled | undefined): void {
    if (!recalled) return;
    this.recalledBy = recalled.runId;
    this.stepRecords.inherit(workflowInfo().workflowId, recalled);
  }

  private stepsOf(plan: P): Step<A, W>[] {
    const steps = this.operation.steps(plan, this.ref);
    checkSteps(steps);
    return checkOrder(steps);
  }

  /** When replacing the run has not helped, that shows and backs off as a failure of the plan. */
  private async takeOver(
    { runId, taskFailures }: Replaced,
    planStep: Step<SharedActivities, never>,
  ): Promise<void> {
    await workActivities<TakeOverActivities>('Take over from the last run').takeOver(runId);
    this.replaces = undefined;
    if (taskFailures < 2) return;
    this.stepRecords.recordOf(planStep).failures = taskFailures - 2;
    throw new PawlError(
      'Internal',
      `the workflow task of its last ${taskFailures} runs kept failing: see the worker's log`,
    );
  }

  private async finish(plan: P): Promise<boolean> {
    const progress = this.stepRecords.progress({ state: 'Succeeded', since: now() });
    const reported = await this.executor.retry<SharedActivities, never>({
      id: reportStepId,
      name: 'Report progress',
      run: ({ work }) => work.reportProgress(this.ref, { plan, progress }),
    });
    if (reported) this.stepRecords.conclude('Succeeded');
    return reported;
  }

  private measureEnd(outcome: 'Succeeded' | 'Held'): void {
    const { operation, runningSince } = this.stepRecords.state;
    measure({ event: 'operationEnded', operation, outcome, seconds: secondsSince(runningSince) });
  }

  private async hold(): Promise<void> {
    if (this.stepRecords.state.outcome?.state !== 'Held') {
      this.measureEnd('Held');
      this.stepRecords.state.cancelledRun = undefined;
    }
    actOnPlanOf(undefined);
    this.stepRecords.conclude('Held');
    this.refreshDisplay();
    // Without the record the next run would carry on, so this tries for as long as it takes.
    const shared = workActivities<SharedActivities>('Hold', { retry: { maximumInterval: '30s' } });
    await shared.recordHold(this.ref, this.current?.basis, {
      plan: this.current?.plan,
      progress: this.stepRecords.progress(),
    });
    if (this.inbox.releasesHold) await shared.releaseHold(this.ref);
  }
}

/** The workflow for one kind of operation. Export it under the kind's name. */
export function workflowFor<P extends Plan, A, W>(
  operation: Operation<P, A, W>,
): (carried?: Carried) => Promise<Result> {
  return async (carried) => {
    const { workflowId, workflowType } = workflowInfo();
    const ref = parseWorkflowId(workflowId, operation.idParts ?? namespacedId);
    if (ref?.kind !== workflowType) {
      throw ApplicationFailure.nonRetryable(
        `${workflowId} names no ${workflowType} object`,
        'InvalidWorkflowId',
      );
    }
    return new Run(ref, operation, carried).untilConverged();
  };
}
