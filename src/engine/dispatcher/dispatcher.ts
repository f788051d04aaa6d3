import { setInterval } from 'node:timers/promises';
import { type Client, type WorkflowExecutionInfo, WorkflowNotFoundError } from '@temporalio/client';
import { type Converged, convergedOf, holdOf, stalenessOf } from '../annotations.js';
import { type ObjectRef, parseWorkflowId, workflowIdOf } from '../operation.js';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { untilIdle } from '../temporal/idle.js';
import { replaceRun, signalChanged } from '../temporal/signal.js';
import { Backlog } from './backlog.js';
import { createCoalescer } from './coalescer.js';
import { StalledRuns } from './stalled-runs.js';
import type { Dispatcher } from './types.js';

interface DispatcherDeps {
  client: Client;
  taskQueue: string;
  /** How many runs of a fleet-wide change may be at work at once. */
  slots: number;
  log: Logger;
  signal: AbortSignal;
}

interface Tracked {
  inputs: string;
  mark?: Converged;
  unannotated: boolean;
  /** The run that the present hold names, and the last that any hold named. */
  heldBy?: string;
  cancellingRun?: string;
  /** What the present hold says of the object's certificates. */
  certificateExpiresAt?: string;
  /** The last thing about the mark that was acted on, so that each is acted on once. */
  handled?: string;
  /** A held-back signal is on its way, so until then the mark is expected to be out of date. */
  quietUntil: number;
}

const tickMs = 1000;
const checkRunsMs = 10_000;

interface TrackingNotifier extends Dispatcher {
  /** Begins the checks that only the leading starter makes. */
  lead(): void;
  /** For each held object that has a certificate: its workflow ID, and when the first expires. */
  heldCertificates(): [string, string][];
}

export function createDispatcher({
  client,
  taskQueue,
  slots,
  log,
  signal,
}: DispatcherDeps): TrackingNotifier {
  const tracked = new Map<string, Tracked>();
  const stalled = new StalledRuns(client, taskQueue);

  /** True if the open run was one that takes no signal, and has been ended. */
  async function replaceIfStalled(workflowId: string, ref: ObjectRef | undefined): Promise<boolean> {
    const stall = await stalled.confirm(workflowId);
    if (!stall) return false;
    if (ref) await replaceRun(client, taskQueue, ref, stall);
    // A sweep's schedule starts the next.
    else await client.workflow.getHandle(workflowId, stall.runId).terminate(stall.reason);
    log[stall.taskFailures > 0 ? 'warn' : 'info']({ workflowId, ...stall }, 'replaced a run');
    return true;
  }

  const enqueue = createCoalescer({
    signal,
    async send(workflowId, reason) {
      const ref = parseWorkflowId(workflowId);
      try {
        if (await replaceIfStalled(workflowId, ref)) return true;
        if (await isCancelling(workflowId)) return false;
        // A cancelled run takes signals while it cleans up, and they die with it.
        return (
          !ref ||
          (await signalChanged(client, taskQueue, ref, reason)) !== tracked.get(workflowId)?.cancellingRun
        );
      } catch (error) {
        log.warn({ workflowId, error: messageOf(error) }, 'Temporal did not take a signal; trying again');
        return false;
      }
    },
  });

  const backlog = new Backlog({
    slots,
    run(workflowId, reason, finished) {
      enqueue(workflowId, reason);
      return untilIdle(client, workflowId, finished);
    },
  });
  // Without a mark it is new, or stuck, perhaps for want of this very change.
  const inTurn = (workflowId: string, reason: string): void =>
    backlog.add(workflowId, reason, tracked.get(workflowId)?.mark ? 'routine' : 'urgent');

  const notify: Dispatcher['notify'] = (ref, reason, { delayMs = 0, fleetWide, hasDeadline } = {}) => {
    const workflowId = workflowIdOf(ref);
    const send = (): void => {
      if (hasDeadline) return backlog.add(workflowId, reason, 'deadline');
      if (fleetWide) return inTurn(workflowId, reason);
      backlog.withdraw(workflowId);
      enqueue(workflowId, reason);
    };
    if (delayMs > 0) setTimeout(send, delayMs).unref();
    else send();
  };

  /** Catches what falls due, and a run that converged on inputs which had changed back meanwhile. */
  function checkMarks(): void {
    const now = Date.now();
    for (const [workflowId, entry] of tracked) {
      const { mark, inputs } = entry;
      if (!mark || entry.unannotated) continue;
      const due = mark.dueAt !== undefined && Date.parse(mark.dueAt) <= now;
      if (!due && (mark.inputs === inputs || now < entry.quietUntil || backlog.has(workflowId))) continue;
      const situation = `${mark.inputs}/${inputs}/${mark.dueAt}/${due}`;
      if (entry.handled === situation) continue;
      entry.handled = situation;
      if (due) backlog.add(workflowId, 'due', 'urgent');
      else enqueue(workflowId, 'changed');
    }
  }

  async function openRunOf(workflowId: string): Promise<string | undefined> {
    try {
      const { status, runId } = await client.workflow.getHandle(workflowId).describe();
      return status.name === 'RUNNING' ? runId : undefined;
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  /** A run cannot close while a signal is pending, so signalling a cancelled one can keep it open for ever. */
  async function isCancelling(workflowId: string): Promise<boolean> {
    const cancellingRun = tracked.get(workflowId)?.cancellingRun;
    if (!cancellingRun) return false;
    return (await client.withDeadline(Date.now() + 15_000, () => openRunOf(workflowId))) === cancellingRun;
  }

  /** An unconverged object without a run had it terminated, or Temporal has lost its data. */
  async function findMissingRuns(open: WorkflowExecutionInfo[]): Promise<void> {
    const needsRun = (entry: Tracked | undefined): boolean =>
      !!entry && (entry.heldBy !== undefined || (!entry.mark && !entry.unannotated));
    const missing = new Set(
      [...tracked].filter(([id, entry]) => needsRun(entry) && !backlog.has(id)).map(([id]) => id),
    );
    for (const { workflowId } of open) missing.delete(workflowId);
    for (const workflowId of missing) {
      // The list lags behind, and so does the watch.
      if (!(await openRunOf(workflowId)) && needsRun(tracked.get(workflowId)))
        inTurn(workflowId, 'unconverged');
    }
  }

  /** After an upgrade that is every open run, so they take turns. */
  async function findStalledRuns(open: WorkflowExecutionInfo[]): Promise<void> {
    for (const workflowId of await stalled.find(open)) {
      const needsNoTurn = backlog.isWorking(workflowId) || !parseWorkflowId(workflowId);
      if (needsNoTurn) enqueue(workflowId, 'unconverged');
      else inTurn(workflowId, 'unconverged');
    }
  }

  async function checkRuns(): Promise<void> {
    const open: WorkflowExecutionInfo[] = [];
    for await (const run of client.workflow.list({ query: 'ExecutionStatus = "Running"' })) open.push(run);
    await Promise.all([findMissingRuns(open), findStalledRuns(open)]);
  }

  async function every(ms: number, task: () => void | Promise<void>): Promise<void> {
    for await (const _ of setInterval(ms, undefined, { ref: false })) {
      if (signal.aborted) return;
      try {
        await client.withDeadline(Date.now() + 60_000, async () => task());
      } catch (error) {
        log.warn({ error: messageOf(error) }, 'could not check the open runs');
      }
    }
  }

  return {
    notify,
    lead() {
      void every(tickMs, checkMarks);
      void every(checkRunsMs, checkRuns);
    },
    heldCertificates: () =>
      [...tracked].flatMap(([id, { certificateExpiresAt: at }]): [string, string][] =>
        at ? [[id, at]] : [],
      ),
    forget: (ref: ObjectRef) => void tracked.delete(workflowIdOf(ref)),

    observe(ref, object, inputs, { unannotated = false, ownWrite = false, ...options } = {}) {
      const workflowId = workflowIdOf(ref);
      const before = tracked.get(workflowId);
      const { runId: heldBy, certificateExpiresAt } = holdOf(object) ?? {};
      const mark = convergedOf(object);
      const stale = before
        ? before.inputs !== inputs && !ownWrite && 'changed'
        : stalenessOf(object, inputs, new Date());
      const settleMs = stale ? (options.delayMs ?? 0) + 5 * tickMs : tickMs;
      const quietUntil = Math.max(before?.quietUntil ?? 0, Date.now() + settleMs);
      const cancellingRun = heldBy ?? before?.cancellingRun;
      tracked.set(workflowId, {
        inputs,
        mark,
        unannotated,
        heldBy,
        cancellingRun,
        certificateExpiresAt,
        quietUntil,
        handled: before?.handled,
      });
      if (mark && !before?.mark) backlog.finished(workflowId);
      // Its run is waiting to be replaced, and the next one plans from all of this.
      if (!before && stalled.isSuspect(workflowId) && backlog.has(workflowId)) return;
      // A starter that has just begun may find every object of a kind out of date, as after an upgrade.
      if (stale) notify(ref, stale, { fleetWide: !before && !!mark, ...options });
      if (heldBy !== before?.heldBy) notify(ref, heldBy === undefined ? 'released' : 'held');
    },
  };
}
