import type { Client } from '@temporalio/client';
import { type ObjectRef, type RetryOrder, signals, workflowIdOf } from '../domain/operation.js';

const deadlineMs = 15_000;

/** Signals an object's open run, starting one if there is none. Returns the run that took the signal. */
export async function signalWithStart(
  client: Client,
  taskQueue: string,
  ref: ObjectRef,
  signal: keyof typeof signals,
  payload: RetryOrder,
): Promise<string> {
  const { signaledRunId } = await client.withDeadline(Date.now() + deadlineMs, () =>
    client.workflow.signalWithStart(ref.kind, {
      workflowId: workflowIdOf(ref),
      taskQueue,
      signal: signals[signal],
      signalArgs: [payload],
      // A replay that outlasts this starts over, and a busy worker needs more than the default for a long run's.
      workflowTaskTimeout: '30s',
      staticSummary: `Brings this ${ref.kind} to its desired state, then ends`,
    }),
  );
  return signaledRunId;
}

export const signalChanged = (
  client: Client,
  taskQueue: string,
  ref: ObjectRef,
  reason: string,
): Promise<string> => signalWithStart(client, taskQueue, ref, 'changed', { reason });
