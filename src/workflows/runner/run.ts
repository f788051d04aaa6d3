import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Planned, SharedActivities } from '../../activities/shared.js';
import type { PlanContext } from '../../activities/subject.js';
import {
  type Author,
  type Basis,
  type ObjectRef,
  parseWorkflowId,
  type Plan,
  planStepId,
  type Progress,
  progressQuery,
  reportStepId,
} from '../../domain/operation.js';
import { workActivities } from './activities.js';
import { Board, type BoardState, now } from './board.js';
import { Brake } from './brake.js';
import { display } from './display.js';
import { Executor } from './executor.js';
import { Inbox } from './inbox.js';
import { actOnPlanOf } from './interceptors.js';
import { measure, secondsSince } from './measures.js';
import { Reporter } from './reporter.js';
import { checkOrder, type Operation, type Step } from './step.js';

/** What crosses continue-as-new. A first run takes no argument: its workflow ID names the object. */
export interface Carried {
  board: BoardState;
  asked: PlanContext;
}

type Next<P, A, W> = { heldSince: string; cancelled?: Author } | { plan: P; steps: Step<A, W>[] };

class Run<P extends Plan, A, W> {
  private readonly board: Board;
  private readonly inbox: Inbox;
  private readonly executor: Executor;
  private readonly reporter: Reporter;
  private readonly brake: Brake;
  private readonly refreshDisplay: () => void;
  private current?: { plan: P; basis: Basis };

  constructor(
    private readonly ref: ObjectRef,
    private readonly operation: Operation<P, A, W>,
    carried?: Carried,
  ) {
    this.board = new Board(carried?.board);
    this.inbox = new Inbox(carried?.asked);
    this.executor = new Executor(this.board, this.inbox, operation.replanAfterFailures);
    this.reporter = new Reporter(ref, this.board);
    this.brake = new Brake(this.board, this.inbox);
    this.refreshDisplay = display(this.board);
    setHandler(defineQuery<Progress>(progressQuery), () => this.board.shown());
  }

  async untilConverged(): Promise<void> {
    const root = CancellationScope.current();
    // Only a retry sent after a cancellation may undo it.
    root.cancelRequested.catch(() => this.inbox.forgetRetries());
    for (;;) {
      const converged = await this.pass();
      if (converged && !this.inbox.interrupted() && !root.consideredCancelled) {
        this.measureEnd('Succeeded');
        return this.refreshDisplay();
      }
      if (root.consideredCancelled) {
        await CancellationScope.nonCancellable(() => this.hold());
        await root.cancelRequested;
      }
      if (this.inbox.historyIsFull) {
        const carried: Carried = { board: this.board.state, asked: this.inbox.asked };
        await continueAsNew(carried);
      }
    }
  }

  private async pass(): Promise<boolean> {
    const next = await this.plan();
    if (!next) return false;
    if ('heldSince' in next) {
      this.board.conclude('Held', next.heldSince || this.board.state.runningSince, next.cancelled);
      await condition(this.inbox.interrupted).catch(() => undefined);
      // Time on hold is not time at work.
      this.board.state.runningSince = now();
      return false;
    }
    const { plan, steps } = next;
    this.board.install(plan, steps);
    this.brake.beforeSteps(plan);
    const done = await this.reporter.during(plan, () => this.executor.runGraph(steps));
    await this.brake.afterSteps(this.executor.backoff);
    return done && !this.inbox.interrupted() && this.finish(plan);
  }

  /** Planning is a step like any other, so its failures show, back off and obey `retry`. */
  private async plan(): Promise<Next<P, A, W> | undefined> {
    let next: Next<P, A, W> | undefined;
    const step: Step<SharedActivities, never> = {
      id: planStepId,
      name: 'Plan',
      run: async ({ work }) => {
        const asked = this.inbox.take();
        actOnPlanOf(undefined);
        this.board.state.passes += 1;
        if (this.board.state.outcome?.state === 'Succeeded') this.board.state.outcome = undefined;
        try {
          const planned = (await work.planOperation(this.ref, asked)) as Planned<P>;
          this.executor.backoff = planned.backoff;
          if ('plan' in planned) actOnPlanOf(planned.runId);
          this.current = 'plan' in planned ? planned : undefined;
          next =
            'plan' in planned
              ? { ...planned, steps: checkOrder(this.operation.steps(planned.plan, this.ref)) }
              : planned;
        } catch (error) {
          if (!CancellationScope.current().consideredCancelled) {
            // The request stands until a plan has honoured it.
            this.inbox.ask(asked);
            this.current = undefined;
            this.board.state.outcome = this.board.state.circling = undefined;
          }
          throw error;
        }
      },
    };
    await this.reporter.during(undefined, () => this.executor.retry(step));
    return next;
  }

  private async finish(plan: P): Promise<boolean> {
    const progress = this.board.progress({ state: 'Succeeded', since: now() });
    const reported = await this.executor.retry<SharedActivities, never>({
      id: reportStepId,
      name: 'Report progress',
      run: ({ work }) => work.reportProgress(this.ref, { plan, progress }),
    });
    if (reported) this.board.conclude('Succeeded');
    return reported;
  }

  private measureEnd(outcome: 'Succeeded' | 'Held'): void {
    const { operation, runningSince } = this.board.state;
    measure({ event: 'operationEnded', operation, outcome, seconds: secondsSince(runningSince) });
  }

  private async hold(): Promise<void> {
    if (this.board.state.outcome?.state !== 'Held') this.measureEnd('Held');
    actOnPlanOf(undefined);
    this.board.conclude('Held');
    this.refreshDisplay();
    // Without the record the next run would carry on, so this tries for as long as it takes.
    const shared = workActivities<SharedActivities>('Hold', { retry: { maximumInterval: '30s' } });
    await shared.recordHold(this.ref, this.current?.basis, {
      plan: this.current?.plan,
      progress: this.board.progress(),
    });
    if (this.inbox.releasesHold) await shared.releaseHold(this.ref);
  }
}

/** The workflow for one kind of operation. Export it under the kind's name. */
export function workflowFor<P extends Plan, A, W>(
  operation: Operation<P, A, W>,
): (carried?: Carried) => Promise<void> {
  return async (carried) => {
    const { workflowId, workflowType } = workflowInfo();
    const ref = parseWorkflowId(workflowId);
    if (ref?.kind !== workflowType) {
      throw ApplicationFailure.nonRetryable(
        `${workflowId} names no ${workflowType} object`,
        'InvalidWorkflowId',
      );
    }
    await new Run(ref, operation, carried).untilConverged();
  };
}
