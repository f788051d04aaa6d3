import type { Client } from '@temporalio/client';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { parseWorkflowId, type Trigger } from '../operation.js';
import { replaceRun, signalWithStart } from '../temporal/signal.js';
import type { StalledRuns } from './stalled-runs.js';
import { describeOpenRun } from '../temporal/runs.js';

export interface Delivery {
  workflowId: string;
  trigger: Trigger;
  /** See `Order`. */
  inputs?: string;
  /** The run that the object's last hold named. It is asked twice, since a cancellation may come meanwhile. */
  cancellingRun(): string | undefined;
}

export const openRunOf = async (client: Client, workflowId: string): Promise<string | undefined> =>
  (await describeOpenRun(client, workflowId))?.runId;

/** Sends one signal. False unless a run that can act on it has taken it. */
export async function deliver(
  { client, taskQueue, log }: { client: Client; taskQueue: string; log: Logger },
  stalled: StalledRuns,
  delivery: Delivery,
): Promise<boolean> {
  const { workflowId, trigger, inputs } = delivery;
  const ref = parseWorkflowId(workflowId);
  try {
    const stall = await stalled.confirm(workflowId);
    if (stall) {
      if (ref) await replaceRun(client, taskQueue, ref, stall);
      // A sweep's schedule starts the next.
      else await client.workflow.getHandle(workflowId, stall.runId).terminate(stall.reason);
      log[stall.taskFailures > 0 ? 'warn' : 'info']({ workflowId, ...stall }, 'replaced a run');
    }
    if (stall || !ref) return true;
    // A run cannot close while a signal is pending, so signalling a cancelled one can keep it open for ever.
    const cancelling = delivery.cancellingRun();
    if (cancelling && (await openRunOf(client, workflowId)) === cancelling) return false;
    // A cancelled run takes signals while it cleans up, and they are lost with it.
    const runId = await signalWithStart(client, taskQueue, ref, 'changed', { ...trigger, inputs });
    return runId !== delivery.cancellingRun();
  } catch (error) {
    log.warn({ workflowId, error: messageOf(error) }, 'Temporal did not take a signal; trying again');
    return false;
  }
}
