import { WorkflowNotFoundError, type Client, type WorkflowExecutionInfo } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import {
  lastErrorMemo,
  progressQuery,
  workflowIdOf,
  type Failure,
  type ObjectRef,
  type OperationState,
  type Progress,
} from '../../engine/operation.js';
import { parseObjectId } from '../../operations/index.js';

/** What Temporal knows of a run without asking a worker. */
export interface Run {
  ref: ObjectRef;
  runId: string;
  taskQueue: string;
  open: boolean;
  /** Temporal's own status, such as `RUNNING` or `TERMINATED`. */
  status: string;
  startedAt: string;
  closedAt?: string;
  operation?: string;
  state?: OperationState;
  step?: string;
  errorClass?: string;
  since?: string;
  /** The last error, which stays after the step has recovered. */
  lastError?: Failure;
}

const queryTimeoutMs = 5000;

export function runOf(ref: ObjectRef, info: Omit<WorkflowExecutionInfo, 'raw'>): Run {
  const keyword = (name: string): string | undefined =>
    info.typedSearchAttributes.get(defineSearchAttributeKey(name, 'KEYWORD'));
  return {
    ref,
    runId: info.runId,
    taskQueue: info.taskQueue,
    open: info.status.name === 'RUNNING',
    status: info.status.name,
    startedAt: info.startTime.toISOString(),
    closedAt: info.closeTime?.toISOString(),
    operation: keyword('PawlOperation'),
    state: keyword('PawlState') as OperationState | undefined,
    step: keyword('PawlStep'),
    errorClass: keyword('PawlError'),
    since: info.typedSearchAttributes.get(defineSearchAttributeKey('PawlSince', 'DATETIME'))?.toISOString(),
    lastError: info.memo?.[lastErrorMemo] as Failure | undefined,
  };
}

export async function listOpenRuns(client: Client): Promise<Run[]> {
  const runs: Run[] = [];
  for await (const info of client.workflow.list({ query: 'ExecutionStatus = "Running"', pageSize: 1000 })) {
    const ref = parseObjectId(info.workflowId);
    if (ref?.kind === info.type) runs.push(runOf(ref, info));
  }
  return runs;
}

export async function latestRun(client: Client, ref: ObjectRef): Promise<Run | undefined> {
  try {
    return runOf(ref, await client.workflow.getHandle(workflowIdOf(ref)).describe());
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** Undefined if no worker answers in time. */
export const progressOf = (client: Client, { ref, runId }: Run): Promise<Progress | undefined> =>
  client
    .withDeadline(Date.now() + queryTimeoutMs, () =>
      client.workflow.getHandle(workflowIdOf(ref), runId).query<Progress>(progressQuery),
    )
    .catch(() => undefined);
