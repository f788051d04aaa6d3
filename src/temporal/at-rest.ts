import type { Client } from '@temporalio/client';
import { sleepUnlessAborted } from '../support/timing.js';

const lookEveryMs = 1000;
/** A first plan that takes longer is waiting for a cluster that hangs, which costs a worker nothing. */
const firstPlanMs = 2000;
const longestMs = 60_000;

async function isWorking(client: Client, workflowId: string, forMs: number): Promise<boolean> {
  const { status, typedSearchAttributes } = await client.withDeadline(Date.now() + 15_000, () =>
    client.workflow.getHandle(workflowId).describe(),
  );
  const valueOf = (name: string): unknown => typedSearchAttributes.get({ name, type: 'KEYWORD' });
  if (status.name !== 'RUNNING' || (valueOf('PawlState') ?? 'Running') !== 'Running') return false;
  return valueOf('PawlOperation') !== 'Plan' || forMs < firstPlanMs;
}

/** Resolves once the object's run has ended, or only waits, or `known` says as much. Never rejects. */
export async function untilAtRest(client: Client, workflowId: string, known: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  while (Date.now() - startedAt < longestMs) {
    await sleepUnlessAborted(lookEveryMs, known);
    // While Temporal does not answer, it is no time to give it more.
    if (known.aborted || !(await isWorking(client, workflowId, Date.now() - startedAt).catch(() => true)))
      return;
  }
}
