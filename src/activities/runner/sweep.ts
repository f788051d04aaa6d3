import { Context } from '@temporalio/activity';
import { longestNote, type OperationKind, parseWorkflowId, workflowIdOf } from '../../engine/operation.js';
import { bytesOf, maxBytes } from '../../engine/payloads.js';
import type { Logger } from '../../lib/log.js';
import type { Finding, OperationHandler } from '../../engine/handler.js';
import { pollersOf, pollMaxAgeMs } from '../../engine/temporal/pollers.js';
import { clip } from '../../lib/text.js';

const batchSize = 100;
/** The batch that passes this is a page's last, and fits in what is left. */
const pageBytes = maxBytes.activityResult * 0.75;
/** For each worker that is polling. */
const batchesAtOnce = 4;
const maxBatchesAtOnce = 128;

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
  listSweepBatches(kind: OperationKind, after?: string): Promise<SweepPage & { atOnce: number }>;
  sweepBatch(kind: OperationKind, workflowIds: string[]): Promise<Finding[]>;
}

interface SweepDeps {
  handlerOf(ref: { kind: OperationKind }): OperationHandler;
  taskQueue: string;
  log: Logger;
}

export const createSweepActivities = ({ handlerOf, taskQueue, log }: SweepDeps): SweepActivities => ({
  async listSweepBatches(kind, after) {
    const refs = (await handlerOf({ kind }).sweep?.list()) ?? [];
    const page = pageOf(refs.map(workflowIdOf), after);
    const pollers =
      page.batches.length > batchesAtOnce ? await pollersOf(Context.current().client, taskQueue) : [];
    const workers = pollers.filter(({ polledAt }) => Date.now() - polledAt < pollMaxAgeMs).length;
    return { ...page, atOnce: Math.min(batchesAtOnce * Math.max(1, workers), maxBatchesAtOnce) };
  },

  async sweepBatch(kind, workflowIds) {
    const refs = workflowIds.flatMap((id) => parseWorkflowId(id) ?? []);
    const findings = (await handlerOf({ kind }).sweep?.probe(refs)) ?? [];
    for (const { ref, reason } of findings)
      log.info({ workflowId: workflowIdOf(ref), reason }, 'the sweep found work');
    return findings.map(({ ref, reason }) => ({ ref, reason: clip(reason, longestNote) }));
  },
});
