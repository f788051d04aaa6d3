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
import { attributesOf } from '../../engine/temporal/runs.js';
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
  /** Those of every failing step. */
  states?: OperationState[];
  errorClasses?: string[];
  since?: string;
  /** The last error, which stays after the step has recovered. */
  lastError?: Failure;
  /** Anybody who starts a run may give it any memo. */
  memo?: Record<string, unknown>;
}

const queryTimeoutMs = 5000;

export function runOf(ref: ObjectRef, info: Omit<WorkflowExecutionInfo, 'raw'>): Run {
  const { since, ...attributes } = attributesOf(info);
  return {
    ref,
    runId: info.runId,
    taskQueue: info.taskQueue,
    open: info.status.name === 'RUNNING',
    status: info.status.name,
    startedAt: info.startTime.toISOString(),
    closedAt: info.closeTime?.toISOString(),
    operation: info.typedSearchAttributes.get(defineSearchAttributeKey('PawlOperation', 'KEYWORD')),
    ...attributes,
    since: since?.toISOString(),
    memo: info.memo,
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
