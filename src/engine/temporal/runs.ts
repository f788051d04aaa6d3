// Reads runs from Temporal without asking a worker.
import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { parseWorkflowId } from '../operation.js';

export const pawlOperation = defineSearchAttributeKey('PawlOperation', 'KEYWORD');
export const pawlState = defineSearchAttributeKey('PawlState', 'KEYWORD');
export const pawlStep = defineSearchAttributeKey('PawlStep', 'KEYWORD');
export const pawlError = defineSearchAttributeKey('PawlError', 'KEYWORD');
export const pawlSince = defineSearchAttributeKey('PawlSince', 'DATETIME');

/** The open runs of the whole namespace. The list lags behind a description. */
export const openRuns = (client: Client): AsyncIterable<WorkflowExecutionInfo> =>
  client.workflow.list({ query: 'ExecutionStatus = "Running"', pageSize: 1000 });

export const isOperation = ({ workflowId, type }: WorkflowExecutionInfo): boolean =>
  parseWorkflowId(workflowId)?.kind === type;

/** A workflow's latest run, unless it has closed or there is none. */
export async function describeOpenRun(
  client: Client,
  workflowId: string,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    const handle = client.workflow.getHandle(workflowId);
    const run = await client.withDeadline(Date.now() + 15_000, () => handle.describe());
    return run.status.name === 'RUNNING' ? run : undefined;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}
