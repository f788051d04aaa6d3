// Which build of Pawl a run or a worker belongs to.
import { hostname } from 'node:os';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { buildId } from '../support/build-id.js';

/** Temporal's SDK lists a run's version markers here, and each run has one: its build. */
const markers = defineSearchAttributeKey('TemporalChangeVersion', 'KEYWORD_LIST');

/** Undefined until a worker has begun the run, and for a run of the first release. */
export const buildOf = (run: Pick<WorkflowExecutionInfo, 'typedSearchAttributes'>): string | undefined =>
  run.typedSearchAttributes.get(markers)?.at(-1);

export const workerIdentity = (): string => `${process.pid}@${hostname()}/${buildId}`;

/** Whether a worker of this build has polled for workflow tasks in the last few minutes. */
export async function thisBuildPolls(client: Client, taskQueue: string): Promise<boolean> {
  const { pollers } = await client.workflowService.describeTaskQueue({
    namespace: client.options.namespace,
    taskQueue: { name: taskQueue },
  });
  return pollers.some(({ identity }) => identity?.endsWith(`/${buildId}`));
}
