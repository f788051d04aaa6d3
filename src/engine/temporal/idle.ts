import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import { idleHeartbeat } from '../operation.js';
import { sleepUnlessAborted } from '../../lib/timing.js';

const lookEveryMs = 1000;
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

/** Resolves once the object's run has ended, or only waits, or `known` says as much. Never rejects. */
export async function untilIdle(client: Client, workflowId: string, known: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  while (Date.now() - startedAt < longestMs) {
    await sleepUnlessAborted(lookEveryMs, known);
    // While Temporal does not answer, it is no time to give it more.
    if (known.aborted || !(await isWorking(client, workflowId).catch(() => true))) return;
  }
}
