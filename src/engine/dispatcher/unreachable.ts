import type { WorkflowExecutionInfo } from '@temporalio/client';
import pLimit from 'p-limit';
import { classOf } from '../../lib/errors.js';
import { type Backoff, type ObjectRef, type OperationKind, parseWorkflowId } from '../operation.js';
import { hasBeenUnreachable } from '../progress.js';
import { attributesOf } from '../temporal/runs.js';

const probesAtOnce = 200;

/** Probes the clusters of sleeping runs. A retry is billed by Temporal Cloud and fills history; a probe is free. */
export class UnreachableClusters {
  readonly probes = new Map<OperationKind, (ref: ObjectRef) => Promise<unknown>>();
  /** When each sleeping run's cluster is next to be probed. */
  private nextProbes = new Map<string, number>();
  private readonly limit = pLimit(probesAtOnce);

  constructor(
    private readonly backoff: Backoff,
    private readonly wake: (workflowId: string) => void,
  ) {}

  isAsleep(workflowId: string): boolean {
    return this.nextProbes.has(workflowId);
  }

  /** Takes every open run, and starts the probes that are due. */
  check(
    open: Pick<WorkflowExecutionInfo, 'workflowId' | 'type' | 'typedSearchAttributes'>[],
    now: number,
  ): void {
    const asleep = open.filter((run) => {
      const { errorClass, since } = attributesOf(run);
      const failingMs = now - (since?.getTime() ?? now);
      return this.probes.has(run.type) && hasBeenUnreachable(errorClass, failingMs, this.backoff);
    });
    this.nextProbes = new Map(asleep.map(({ workflowId: id }) => [id, this.nextProbes.get(id) ?? now]));
    for (const [workflowId, at] of this.nextProbes) if (at <= now) void this.probe(workflowId, now);
  }

  private async probe(workflowId: string, startedAt: number): Promise<void> {
    const ref = parseWorkflowId(workflowId);
    this.nextProbes.set(workflowId, Infinity);
    // Any other failure is news too, which the run should show.
    const hasNews = await this.limit(() => ref && this.probes.get(ref.kind)?.(ref)).then(
      () => true,
      (error: unknown) => classOf(error) !== 'Unreachable',
    );
    if (!this.isAsleep(workflowId)) return;
    this.nextProbes.set(workflowId, startedAt + this.backoff.maxMs);
    if (hasNews) this.wake(workflowId);
  }
}
