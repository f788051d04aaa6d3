// A sweep runs in the workers, and hands its findings to the leading starter as an activity, so that they share
// the fleet's slots. One activity does not justify the SDK's worker, so this polls through the client.
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { onAbort, sleepUnlessAborted } from '../../lib/timing.js';
import type { Finding } from '../handler.js';
import { dispatchQueueOf } from '../operation.js';

export interface DispatchActivities {
  dispatchFindings(this: void, findings: Finding[]): Promise<void>;
}

/** Temporal ends an empty poll after a minute. */
const pollDeadlineMs = 70_000;

/** Runs until the signal aborts. */
export async function serveFindings(
  { client, taskQueue, log, signal }: { client: Client; taskQueue: string; log: Logger; signal: AbortSignal },
  { dispatchFindings }: DispatchActivities,
): Promise<void> {
  const { namespace, identity } = client.options;
  const request = { namespace, identity, taskQueue: { name: dispatchQueueOf(taskQueue) } };
  const failed = (error: unknown): void =>
    log.debug({ error: messageOf(error) }, "could not take a sweep's findings");

  while (!signal.aborted) {
    // The SDK never removes its listener, so each poll gets a signal of its own.
    const poll = new AbortController();
    const unsubscribe = onAbort(signal, () => poll.abort());
    try {
      const { taskToken, input } = await client.withDeadline(Date.now() + pollDeadlineMs, () =>
        client.withAbortSignal(poll.signal, () => client.workflowService.pollActivityTaskQueue(request)),
      );
      if (taskToken.length === 0 || signal.aborted) continue;
      dispatchFindings(fromPayloadsAtIndex(defaultPayloadConverter, 0, input?.payloads))
        .then(() => client.activity.complete(taskToken, undefined))
        .catch(failed);
    } catch (error) {
      failed(error);
      await sleepUnlessAborted(1000, signal);
    } finally {
      unsubscribe();
    }
  }
}
