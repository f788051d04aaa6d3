import { proxyActivities, workflowInfo } from '@temporalio/workflow';
import type { SharedWaits } from '../../activities/runner/shared.js';
import type { DispatchActivities } from '../../engine/dispatcher/findings.js';
import { dispatchQueueOf, type OperationKind } from '../../engine/operation.js';
import { waitActivities } from './activities.js';

const batchLimitMs = 30 * 60_000;

export interface SweepResult {
  probed: number;
  signalled: number;
  failedBatches: number;
}

/** Probes every object of a kind, read-only, and has the starter signal those that differ. A schedule starts it. */
export async function sweep({ kind }: { kind: OperationKind }): Promise<SweepResult> {
  const waits = (summary: string): SharedWaits => waitActivities(summary, batchLimitMs);
  const starter = proxyActivities<DispatchActivities>({
    taskQueue: dispatchQueueOf(workflowInfo().taskQueue),
    startToCloseTimeout: '15s',
    scheduleToCloseTimeout: '1m',
  });
  const result: SweepResult = { probed: 0, signalled: 0, failedBatches: 0 };

  const drain = async (batches: string[][]): Promise<void> => {
    for (let batch = batches.shift(); batch; batch = batches.shift()) {
      try {
        const findings = await waits(`Probe ${batch.length} from ${batch[0]}`).sweepBatch(kind, batch);
        if (findings.length > 0) await starter.dispatchFindings(findings);
        result.signalled += findings.length;
        result.probed += batch.length;
      } catch {
        // The next sweep covers it, and the other batches must not miss this one.
        result.failedBatches += 1;
      }
    }
  };
  let after: string | undefined;
  do {
    const page = await waits(`List every ${kind}`).listSweepBatches(kind, after);
    await Promise.all(Array.from({ length: page.atOnce }, () => drain(page.batches)));
    after = page.after;
  } while (after);
  return result;
}
