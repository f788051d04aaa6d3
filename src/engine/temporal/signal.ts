import type { Client, WorkflowStartOptions } from '@temporalio/client';
import {
  longestNote,
  type ObjectRef,
  type Replaced,
  type Order,
  signals,
  taskFailuresMemo,
  type Trigger,
  workflowIdOf,
} from '../operation.js';
import { startDetailsOf } from '../checklist.js';
import { memoKeys, signalTrigger } from '../triggers.js';
import { clip } from '../../lib/text.js';

const deadlineMs = 15_000;

/** Signals an object's open run, starting one if there is none. Returns the run that took the signal. */
export async function signalWithStart(
  client: Client,
  taskQueue: string,
  ref: ObjectRef,
  signal: keyof typeof signals,
  { keepHold, inputs, link, ...author }: Order & Pick<Trigger, 'link'>,
  options?: Pick<WorkflowStartOptions, 'args' | 'memo' | 'workflowIdConflictPolicy'>,
): Promise<string> {
  const [by, reason] = [author.by, author.reason].map((note) => note && clip(note, longestNote));
  const trigger = { ...signalTrigger({ signal, by, reason }), link };
  const { signaledRunId } = await client.withDeadline(Date.now() + deadlineMs, () =>
    client.workflow.signalWithStart(ref.kind, {
      workflowId: workflowIdOf(ref),
      taskQueue,
      signal: signals[signal],
      signalArgs: [{ by, reason, keepHold, inputs }],
      // A replay that outlasts this starts over, and a busy worker needs more than the default for a long run's.
      workflowTaskTimeout: '30s',
      staticSummary: `Brings this ${ref.kind} to its desired state, then ends`,
      staticDetails: startDetailsOf(trigger),
      ...options,
      memo: { ...options?.memo, [memoKeys.triggers]: [trigger] },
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

/** Temporal ends the open run and starts the next in one transaction, so a crash cannot leave neither. */
export const replaceRun = (
  client: Client,
  taskQueue: string,
  ref: ObjectRef,
  { reason, ...replaces }: Replaced & { reason: string },
): Promise<string> =>
  signalWithStart(
    client,
    taskQueue,
    ref,
    'changed',
    { reason },
    {
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
      args: [{ replaces }],
      memo: { [taskFailuresMemo]: replaces.taskFailures },
    },
  );
