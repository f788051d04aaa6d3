import { Context } from '@temporalio/activity';
import { type OperationKind, parseWorkflowId, workflowIdOf } from '../../engine/operation.js';
import { bytesOf, maxBytes } from '../../engine/payloads.js';
import { untilIdle } from '../../engine/temporal/idle.js';
import { signalChanged } from '../../engine/temporal/signal.js';
import { mapLimited } from '../../lib/concurrency.js';
import type { Logger } from '../../lib/log.js';
import type { OperationHandler } from '../../engine/handler.js';

const batchSize = 100;
/** The batch that passes this is a page's last, and fits in what is left. */
const pageBytes = maxBytes.activityResult * 0.75;
/** For each batch, so that a sweep which finds the whole fleet drifted does not start it all at once. */
const runsAtOnce = 6;

interface SweepPage {
  batches: string[][];
  /** Where the next page begins, if there is one. */
  after?: string;
}

export function pageOf(ids: string[], after = ''): SweepPage {
  const left = ids.filter((id) => id > after).sort();
  const batches: string[][] = [];
  for (let bytes = 0; left.length > 0 && bytes < pageBytes; bytes += bytesOf(batches.at(-1)))
    batches.push(left.splice(0, batchSize));
  return { batches, after: left.length > 0 ? batches.at(-1)?.at(-1) : undefined };
}

export interface SweepActivities {
  /** The workflow IDs that sort after `after`, in batches, as many as one result may hold. */
  listSweepBatches(kind: OperationKind, after?: string): Promise<SweepPage>;
  /** Returns how many objects it signalled. */
  sweepBatch(kind: OperationKind, workflowIds: string[]): Promise<number>;
}

interface SweepDeps {
  handlerOf(ref: { kind: OperationKind }): OperationHandler;
  taskQueue: string;
  log: Logger;
}

export const createSweepActivities = ({ handlerOf, taskQueue, log }: SweepDeps): SweepActivities => ({
  async listSweepBatches(kind, after) {
    return pageOf(((await handlerOf({ kind }).sweep?.list()) ?? []).map(workflowIdOf), after);
  },

  async sweepBatch(kind, workflowIds) {
    const refs = workflowIds.flatMap((id) => parseWorkflowId(id) ?? []);
    const findings = (await handlerOf({ kind }).sweep?.probe(refs)) ?? [];
    const { client, cancellationSignal } = Context.current();
    let unsent = findings.length;
    await mapLimited(findings, runsAtOnce, async ({ ref, reason }) => {
      cancellationSignal.throwIfAborted();
      unsent -= 1;
      log.info({ workflowId: workflowIdOf(ref), reason }, 'the sweep found work');
      await signalChanged(client, taskQueue, ref, `sweep: ${reason}`);
      if (unsent > 0) await untilIdle(client, workflowIdOf(ref), cancellationSignal);
    });
    return findings.length;
  },
});
