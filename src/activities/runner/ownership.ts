import { Context } from '@temporalio/activity';
import { ActivityCancelledError } from '@temporalio/client';
import { messageOf, PawlError } from '../../lib/errors.js';

export const currentRunId = (): string => Context.current().info.workflowExecution?.runId ?? '';

/**
 * Call before each stage of writes. Terminate, reset and timeouts do not wait for an activity, so its
 * successor may already be at work. Temporal refuses a heartbeat from an attempt that no longer counts.
 */
export async function assertStillOwner(): Promise<void> {
  const { client, info, cancellationSignal, cancelled } = Context.current();
  cancellationSignal.throwIfAborted();
  try {
    await client.withDeadline(Date.now() + 10_000, () => client.activity.heartbeat(info.taskToken));
  } catch (error) {
    // The next regular heartbeat brings the same news, and then the activity ends as cancelled, not failed.
    if (error instanceof ActivityCancelledError) await cancelled;
    throw new PawlError('Superseded', `this run may no longer own the object: ${messageOf(error)}`);
  }
}
