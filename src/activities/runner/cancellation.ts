import { Context } from '@temporalio/activity';
import type { temporal } from '@temporalio/proto';
import { type Author, longestNote } from '../../engine/operation.js';
import { currentRunId } from './ownership.js';

const deadlineMs = 3000;

/** Reads a run of this workflow from its end, until `pick` takes something from an event. */
export async function findLastEvent<T>(
  runId: string,
  pick: (event: temporal.api.history.v1.IHistoryEvent) => T | null | undefined,
  nextPageToken?: Uint8Array,
): Promise<T | undefined> {
  const { client, info } = Context.current();
  const page = await client.workflowService.getWorkflowExecutionHistoryReverse({
    namespace: client.options.namespace,
    execution: { workflowId: info.workflowExecution?.workflowId, runId },
    maximumPageSize: 100,
    nextPageToken,
  });
  const found = page.history?.events?.map(pick).find(Boolean);
  return (
    found ?? (page.nextPageToken.length > 0 ? findLastEvent(runId, pick, page.nextPageToken) : undefined)
  );
}

/**
 * Workflow code is not told who cancelled it, but its history is, whichever tool was used.
 * Empty if that cannot be read in time: a hold must not wait for its author's name.
 */
export async function whoCancelled(): Promise<Author> {
  const asked = await Context.current()
    .client.withDeadline(Date.now() + deadlineMs, () =>
      findLastEvent(currentRunId(), (event) => event.workflowExecutionCancelRequestedEventAttributes),
    )
    .catch(() => undefined);
  if (!asked) return {};
  const [by, reason] = [asked.identity, asked.cause].map((text) => text?.slice(0, longestNote) || undefined);
  return { by, reason };
}
