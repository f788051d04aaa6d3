// Which build of Pawl a run or a worker belongs to, and which control plane a worker.
import { hostname } from 'node:os';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import { buildId } from '../build-id.js';
import { pollersOf } from './pollers.js';

/** Temporal's SDK lists a run's version markers here, and each run has one: its build. */
const markers = defineSearchAttributeKey('TemporalChangeVersion', 'KEYWORD_LIST');

/** Undefined until a worker has begun the run, and for a run of the first release. */
export const buildOf = (run: Pick<WorkflowExecutionInfo, 'typedSearchAttributes'>): string | undefined =>
  run.typedSearchAttributes.get(markers)?.at(-1);

export const workerIdentity = (controlPlaneId: string): string =>
  `${process.pid}@${hostname()}/${controlPlaneId}/${buildId}`;

/** Undefined for a worker of the first release. */
export const controlPlaneOf = (identity: string): string | undefined =>
  /\/([^/]+)\/[^/]+$/.exec(identity)?.[1];

/** Whether a worker of this build has polled for workflow tasks in the last few minutes. */
export const thisBuildPolls = async (client: Client, taskQueue: string): Promise<boolean> =>
  (await pollersOf(client, taskQueue)).some(({ identity }) => identity.endsWith(`/${buildId}`));
