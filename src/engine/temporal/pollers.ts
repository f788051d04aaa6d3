import type { Client } from '@temporalio/client';
import proto from '@temporalio/proto';

export interface Poller {
  identity: string;
  /** When its last poll began, on Temporal's clock. */
  polledAt: number;
}

/** A poll lasts up to a minute, and Temporal goes on listing a dead worker for five. */
export const pollMaxAgeMs = 90_000;

export const hasPollers = async (client: Client, taskQueue: string): Promise<boolean> =>
  (await pollersOf(client, taskQueue)).some(({ polledAt }) => Date.now() - polledAt < pollMaxAgeMs);

export async function pollersOf(
  client: Client,
  taskQueue: string,
  type: 'WORKFLOW' | 'ACTIVITY' = 'WORKFLOW',
): Promise<Poller[]> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: proto.temporal.api.enums.v1.TaskQueueType[`TASK_QUEUE_TYPE_${type}`],
  });
  return pollers.map(({ identity, lastAccessTime }) => ({
    identity: identity ?? '',
    polledAt: Number(lastAccessTime?.seconds ?? 0) * 1000,
  }));
}
