import { Context } from '@temporalio/activity';
import { type Author, longestNote } from '../../engine/operation.js';

const deadlineMs = 3000;

/**
 * Workflow code is not told who cancelled it, but its history is, whichever tool was used.
 * Empty if that cannot be read in time: a hold must not wait for its author's name.
 */
export async function whoCancelled(): Promise<Author> {
  const { client, info } = Context.current();
  const request = { namespace: client.options.namespace, execution: info.workflowExecution };

  async function search(nextPageToken?: Uint8Array): Promise<Author> {
    const page = await client.workflowService.getWorkflowExecutionHistoryReverse({
      ...request,
      maximumPageSize: 100,
      nextPageToken,
    });
    for (const { workflowExecutionCancelRequestedEventAttributes: asked } of page.history?.events ?? []) {
      if (!asked) continue;
      const [by, reason] = [asked.identity, asked.cause].map(
        (text) => text?.slice(0, longestNote) || undefined,
      );
      return { by, reason };
    }
    return page.nextPageToken.length > 0 ? search(page.nextPageToken) : {};
  }

  return client.withDeadline(Date.now() + deadlineMs, () => search()).catch(() => ({}));
}
