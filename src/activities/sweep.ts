import { Context } from '@temporalio/activity';
import { type OperationKind, parseWorkflowId, workflowIdOf } from '../domain/operation.js';
import { untilAtRest } from '../temporal/at-rest.js';
import { signalChanged } from '../temporal/signal.js';
import { mapLimited } from '../support/concurrency.js';
import type { Logger } from '../support/log.js';
import type { Subject } from './subject.js';

const batchSize = 100;
/** For each batch, so that a sweep which finds the whole fleet drifted does not start it all at once. */
const runsAtOnce = 6;

export interface SweepActivities {
  /** Workflow IDs, in batches. */
  listSweepBatches(kind: OperationKind): Promise<string[][]>;
  /** Returns how many objects it signalled. */
  sweepBatch(kind: OperationKind, workflowIds: string[]): Promise<number>;
}

interface SweepDeps {
  subjectOf(ref: { kind: OperationKind }): Subject;
  taskQueue: string;
  log: Logger;
}

export const createSweepActivities = ({ subjectOf, taskQueue, log }: SweepDeps): SweepActivities => ({
  async listSweepBatches(kind) {
    const ids = ((await subjectOf({ kind }).sweep?.list()) ?? []).map(workflowIdOf);
    const count = Math.ceil(ids.length / batchSize);
    return Array.from({ length: count }, (_, index) => ids.slice(index * batchSize, (index + 1) * batchSize));
  },

  async sweepBatch(kind, workflowIds) {
    const refs = workflowIds.flatMap((id) => parseWorkflowId(id) ?? []);
    const findings = (await subjectOf({ kind }).sweep?.probe(refs)) ?? [];
    const { client, cancellationSignal } = Context.current();
    let unsent = findings.length;
    await mapLimited(findings, runsAtOnce, async ({ ref, reason }) => {
      cancellationSignal.throwIfAborted();
      unsent -= 1;
      log.info({ workflowId: workflowIdOf(ref), reason }, 'the sweep found work');
      await signalChanged(client, taskQueue, ref, `sweep: ${reason}`);
      if (unsent > 0) await untilAtRest(client, workflowIdOf(ref), cancellationSignal);
    });
    return findings.length;
  },
});
