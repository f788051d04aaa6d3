// Decides which objects need a run, and paces their signals. All bulk work passes through one backlog.
import { setInterval, setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { messageOf } from '../../lib/errors.js';
import type { KubeObject } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import {
  type Converged,
  convergedOf,
  hasExpired,
  type Hold,
  holdOf,
  stalenessOf,
  termsOf,
} from '../annotations.js';
import { editOf } from '../edits.js';
import type { Finding } from '../handler.js';
import { cancelledRunLink } from '../links.js';
import {
  type Backoff,
  frozenOperation,
  type ObjectRef,
  parseWorkflowId,
  type Trigger,
  workflowIdOf,
} from '../operation.js';
import { untilIdle } from '../temporal/idle.js';
import { controlTrigger } from '../triggers.js';
import { Backlog } from './backlog.js';
import { createCoalescer } from './coalescer.js';
import { deliver, openRunOf } from './delivery.js';
import { serveFindings } from './findings.js';
import { OwedSignals } from './owed.js';
import { StalledRuns } from './stalled-runs.js';
import type { Dispatcher, NotifyOptions, ObserveOptions } from './types.js';
import { UnreachableClusters } from './unreachable.js';
import { attributesOf, describeOpenRun, openRuns, pawlOperation } from '../temporal/runs.js';

interface DispatcherDeps {
  client: Client;
  taskQueue: string;
  /** How many runs of bulk work may be working at once. */
  slots: number;
  backoff: Backoff;
  /** Resolves with the freeze, if all writes are frozen. */
  writeFreeze(): Promise<object | undefined>;
  log: Logger;
  signal: AbortSignal;
}

interface Tracked {
  /** Its watch holds it anyway. */
  object: KubeObject;
  inputs: string;
  converged?: Converged;
  hold?: Hold;
  unannotated: boolean;
  /** The last run that a hold named. */
  cancellingRun?: string;
  /** The last mismatch or due time that was signalled, so that each is signalled once. */
  handled?: string;
  /** Until then a signal or the run's first write may still be on its way, so a mismatch is expected. */
  quietUntil: number;
}

const tickMs = 1000;
const checkRunsMs = 10_000;
const findingsWaitMs = 5000;

/** Changes when a hold begins or ends, or a person changes what its run shows. */
const holdKeyOf = (hold: Hold | undefined): string | undefined =>
  hold && JSON.stringify([hold.runId, termsOf(hold)]);

const holdTrigger = (workflowId: string, { until, runId, ...author }: Hold): Trigger => ({
  ...controlTrigger('a hold', until ? ` until ${until.replace(/\.\d+Z$/, 'Z')}` : '', author),
  link: runId ? cancelledRunLink(workflowId, runId) : undefined,
});

export class FleetDispatcher implements Dispatcher {
  private readonly tracked = new Map<string, Tracked>();
  private readonly owed = new OwedSignals();
  /** Objects whose signal has left the backlog, and that Temporal has not taken yet. */
  private readonly unsent = new Set<string>();
  private readonly stalled: StalledRuns;
  private readonly unreachable: UnreachableClusters;
  private readonly backlog: Backlog;
  private readonly send: (workflowId: string) => void;

  constructor(private readonly deps: DispatcherDeps) {
    const { client, taskQueue, slots, backoff, signal } = deps;
    this.stalled = new StalledRuns(client, taskQueue);
    this.unreachable = new UnreachableClusters(backoff, (id) =>
      this.queue(id, 'its cluster answers', { fleetWide: true }),
    );
    const coalesce = createCoalescer({ signal, send: (id) => this.deliver(id) });
    this.send = (id) => {
      this.unsent.add(id);
      coalesce(id, '');
    };
    this.backlog = new Backlog({
      slots,
      send: this.send,
      untilIdle: (id, finished) =>
        untilIdle(client, id, finished, () => !signal.aborted && !this.unsent.has(id)),
    });
  }

  /** Begins the work that only the leading starter does. */
  lead(): void {
    void this.every(tickMs, () => this.tick());
    void this.every(checkRunsMs, () => this.checkRuns());
    void serveFindings(this.deps, { dispatchFindings: (findings) => this.dispatchFindings(findings) });
  }

  notify(ref: ObjectRef, reason: string | Trigger, options?: NotifyOptions): void {
    this.queue(workflowIdOf(ref), reason, options);
  }

  observe(ref: ObjectRef, object: KubeObject, inputs: string, options: ObserveOptions = {}): void {
    const id = workflowIdOf(ref);
    const before = this.tracked.get(id);
    const [converged, hold] = [convergedOf(object), holdOf(object)];
    const stale = before
      ? before.inputs !== inputs && !options.ownWrite && 'changed'
      : stalenessOf(object, inputs, new Date());
    this.tracked.set(id, {
      ...{ object, inputs, converged, hold, unannotated: !!options.unannotated, handled: before?.handled },
      cancellingRun: hold?.runId ?? before?.cancellingRun,
      quietUntil: Math.max(before?.quietUntil ?? 0, Date.now() + (stale ? 5 : 1) * tickMs),
    });
    if (converged && !before?.converged) this.backlog.finished(id);
    // Its run is waiting to be replaced, and the next one plans from all of this.
    if (!before && this.stalled.isSuspect(id) && this.backlog.has(id)) return;
    // Objects are first seen by the thousand: when a starter begins, or a landscape moves to Pawl.
    if (stale) {
      const isNew = !before && stale === 'unconverged' && !object.status && object.metadata.generation === 1;
      const edit = options.trigger ?? ((before ?? isNew) ? editOf(object, before?.object) : undefined);
      this.queue(id, edit ?? stale, { ...options, fleetWide: options.fleetWide || !before }, !!before);
    }
    if (holdKeyOf(hold) !== holdKeyOf(before?.hold))
      this.queue(id, hold ? holdTrigger(id, hold) : 'released', { fleetWide: !before });
  }

  forget(ref: ObjectRef): void {
    this.tracked.delete(workflowIdOf(ref));
  }

  probeWith(kind: string, probe: (ref: ObjectRef) => Promise<unknown>): void {
    this.unreachable.probes.set(kind, probe);
  }

  isHeldWithExpiry(workflowId: string): boolean {
    return !!this.tracked.get(workflowId)?.hold?.until;
  }

  /** For each held object that has a certificate: its workflow ID, and when the first expires. */
  heldCertificates(): [string, string][] {
    return [...this.tracked].flatMap(([id, { hold }]): [string, string][] =>
      hold?.certificateExpiresAt ? [[id, hold.certificateExpiresAt]] : [],
    );
  }

  private owe(id: string, reason: string | Trigger, isBulk: boolean, inputsOnly = false): void {
    this.owed.add(id, { trigger: typeof reason === 'string' ? { reason } : reason, isBulk, inputsOnly });
  }

  private queue(id: string, reason: string | Trigger, options: NotifyOptions = {}, inputsOnly = false): void {
    this.owe(id, reason, !!options.fleetWide, inputsOnly);
    if (options.delayMs) return this.backlog.addAt(id, Date.now() + options.delayMs);
    if (options.hasDeadline) return this.backlog.add(id, 'deadline');
    // An unconverged object may be stuck for want of this change, so it goes ahead of the rest.
    if (options.fleetWide)
      return this.backlog.add(id, this.tracked.get(id)?.converged ? 'routine' : 'urgent');
    this.backlog.withdraw(id);
    this.send(id);
  }

  private async deliver(workflowId: string): Promise<boolean> {
    // A signal that was already on its way may have taken this one's reason along.
    const debt = this.owed.take(workflowId) ?? {
      trigger: { reason: 'changed' },
      isBulk: true,
      inputsOnly: false,
    };
    const { trigger } = debt;
    const inputs = debt.inputsOnly ? this.tracked.get(workflowId)?.inputs : undefined;
    const cancellingRun = (): string | undefined => this.tracked.get(workflowId)?.cancellingRun;
    const accepted = await deliver(this.deps, this.stalled, { workflowId, trigger, inputs, cancellingRun });
    if (accepted) this.unsent.delete(workflowId);
    else this.owed.add(workflowId, { ...(this.owed.take(workflowId) ?? debt), inputsOnly: false });
    return accepted;
  }

  /** Waits a little for the signals, so that a sweep with few findings ends after their runs have begun. */
  private async dispatchFindings(findings: Finding[]): Promise<void> {
    const ids = findings.map(({ ref }) => workflowIdOf(ref));
    for (const { ref, reason } of findings) {
      const id = workflowIdOf(ref);
      if (this.unreachable.isAsleep(id)) continue;
      this.owe(id, `sweep: ${reason}`, true);
      // Never urgent: every sweep finds the stuck objects again, and they would starve the rest.
      this.backlog.add(id, 'routine');
    }
    const deadline = Date.now() + findingsWaitMs;
    while (ids.some((id) => this.owed.has(id) || this.unsent.has(id)) && Date.now() < deadline)
      await sleep(20);
  }

  /** Signals what has fallen due, and what converged on other inputs than its present ones. */
  private tick(): void {
    const now = Date.now();
    this.backlog.advanceTo(now);
    for (const [id, entry] of this.tracked) {
      const { converged, inputs, hold } = entry;
      if (hold && hasExpired(hold, now) && now >= entry.quietUntil) {
        // It is repeated until the hold has gone, because a worker's clock may be behind.
        entry.quietUntil = now + checkRunsMs;
        this.queue(id, 'its hold expired', { fleetWide: true });
      }
      if (!converged || entry.unannotated) continue;
      const due = converged.dueAt !== undefined && Date.parse(converged.dueAt) <= now;
      if (!due && (converged.inputs === inputs || now < entry.quietUntil || this.backlog.has(id))) continue;
      const situation = `${converged.inputs}/${inputs}/${converged.dueAt}/${due}`;
      if (entry.handled === situation) continue;
      entry.handled = situation;
      this.owe(id, due ? 'due' : 'changed', true);
      this.backlog.add(id, 'urgent');
    }
  }

  private async checkRuns(): Promise<void> {
    const open: WorkflowExecutionInfo[] = [];
    for await (const run of openRuns(this.deps.client)) open.push(run);
    this.unreachable.check(open, Date.now());
    await Promise.all([
      this.findMissingRuns(open),
      this.findFalseHolds(open),
      this.findStalledRuns(open),
      this.wakeFrozenRuns(open),
    ]);
  }

  /** By the list and not by an event, so that a freeze which ended while no starter led is not missed. */
  private async wakeFrozenRuns(open: WorkflowExecutionInfo[]): Promise<void> {
    const frozen = open.filter(
      (run) =>
        run.taskQueue === this.deps.taskQueue &&
        run.typedSearchAttributes.get(pawlOperation) === frozenOperation &&
        attributesOf(run).state === 'Waiting',
    );
    if (frozen.length === 0 || (await this.deps.writeFreeze())) return;
    for (const { workflowId } of frozen) this.queue(workflowId, 'unfrozen', { fleetWide: true });
  }

  /** An unconverged object without a run had it terminated, or Temporal has lost its data. */
  private async findMissingRuns(open: WorkflowExecutionInfo[]): Promise<void> {
    const needsRun = (entry: Tracked | undefined): boolean =>
      !!entry && (!!entry.hold || (!entry.converged && !entry.unannotated));
    const missing = new Set(
      [...this.tracked].filter(([id, entry]) => needsRun(entry) && !this.backlog.has(id)).map(([id]) => id),
    );
    for (const { workflowId } of open) missing.delete(workflowId);
    for (const id of missing) {
      // The list lags behind, and so does the watch.
      if (!(await openRunOf(this.deps.client, id)) && needsRun(this.tracked.get(id)))
        this.queue(id, 'unconverged', { fleetWide: true });
    }
  }

  /** A reset can take a run back to a hold that has ended since, and leave out the signal that ended it. */
  private async findFalseHolds(open: WorkflowExecutionInfo[]): Promise<void> {
    const isFalse = (run: Omit<WorkflowExecutionInfo, 'raw'> | undefined): boolean => {
      const entry = run && this.tracked.get(run.workflowId);
      return !!entry && !entry.hold && !this.owed.has(run.workflowId) && attributesOf(run).state === 'Held';
    };
    for (const { workflowId } of open.filter(isFalse))
      if (isFalse(await describeOpenRun(this.deps.client, workflowId))) this.queue(workflowId, 'released');
  }

  /** After an upgrade that is every open run, so objects take turns. A sweep needs no slot. */
  private async findStalledRuns(open: WorkflowExecutionInfo[]): Promise<void> {
    for (const id of await this.stalled.find(open, (each) => this.tracked.has(each)))
      this.queue(id, 'unconverged', { fleetWide: !!parseWorkflowId(id) });
  }

  private async every(ms: number, task: () => void | Promise<void>): Promise<void> {
    const { client, log, signal } = this.deps;
    for await (const _ of setInterval(ms, undefined, { ref: false })) {
      if (signal.aborted) return;
      try {
        await client.withDeadline(Date.now() + 60_000, async () => task());
      } catch (error) {
        log.warn({ error: messageOf(error) }, 'could not check the open runs');
      }
    }
  }
}
