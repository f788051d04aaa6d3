// Reads runs from Temporal without asking a worker.
import {
  type Client,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { type OperationState, parseWorkflowId } from '../operation.js';

export const pawlOperation = defineSearchAttributeKey('PawlOperation', 'KEYWORD');
const pawlStep = defineSearchAttributeKey('PawlStep', 'KEYWORD');
const pawlSince = defineSearchAttributeKey('PawlSince', 'DATETIME');

export interface Attributes {
  state?: OperationState;
  since?: Date;
  step?: string;
  errorClass?: string;
  /** Those of every failing step, beginning with `state` and `errorClass`. */
  states: OperationState[];
  errorClasses: string[];
}

/** A held run keeps its error for people to see. It is not failing, so here it has none. */
export function attributesOf({
  typedSearchAttributes: attributes,
}: Pick<WorkflowExecutionInfo, 'typedSearchAttributes'>): Attributes {
  const listOf = (name: string): string[] =>
    [
      attributes.get(defineSearchAttributeKey(name, 'KEYWORD_LIST')) ??
        attributes.get(defineSearchAttributeKey(name, 'KEYWORD')) ??
        [],
    ].flat();
  const states = listOf('PawlState') as OperationState[];
  const errorClasses = states[0] === 'Held' ? [] : listOf('PawlError');
  const [since, step] = [attributes.get(pawlSince), attributes.get(pawlStep)];
  return { state: states[0], since, step, errorClass: errorClasses[0], states, errorClasses };
}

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
