import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import { idleHeartbeat } from '../operation.js';
import { sleepUnlessAborted } from '../../lib/timing.js';

const pollMs = 1000;
const longestMs = 300_000;

/** By what the run has pending, and never by the time it takes: overload would then let more runs in. */
async function isWorking(client: Client, workflowId: string): Promise<boolean> {
  const { status, raw } = await client.withDeadline(Date.now() + 15_000, () =>
    client.workflow.getHandle(workflowId).describe(),
  );
  const busy = raw.pendingActivities?.some(
    ({ heartbeatDetails }) =>
      fromPayloadsAtIndex(defaultPayloadConverter, 0, heartbeatDetails?.payloads) !== idleHeartbeat,
  );
  return status.name === 'RUNNING' && (!!raw.pendingWorkflowTask || !!busy);
}

/** Resolves once the object's run has ended, or only waits, or `known` aborts. Never rejects. */
export async function untilIdle(
  client: Client,
  workflowId: string,
  known: AbortSignal,
  isSent = (): boolean => true,
): Promise<void> {
  const startedAt = Date.now();
  while (Date.now() - startedAt < longestMs) {
    await sleepUnlessAborted(pollMs, known);
    // A Temporal that does not answer must not be given more work. One that has lost the run can be.
    const unlessLost = (error: unknown): boolean => !(error instanceof WorkflowNotFoundError);
    if (known.aborted || (isSent() && !(await isWorking(client, workflowId).catch(unlessLost)))) return;
  }
}
