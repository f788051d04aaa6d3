// Lists the runs of one object or of all, within a span of time.
import type { Client } from '@temporalio/client';
import { InvalidArgumentError } from 'commander';
import { z } from 'zod';
import { withoutSweeps } from '../../engine/links.js';
import { type ObjectRef, workflowIdOf } from '../../engine/operation.js';
import { parseDurationWithDays } from '../../lib/duration.js';
import { PawlError } from '../../lib/errors.js';
import { parseObjectId } from '../../operations/index.js';
import { latestRun, type Run, runOf } from '../fleet/runs.js';

export interface Span {
  since?: Date;
  until?: Date;
}

const pageSize = 1000;
const mostOfFleet = 100_000;

const moment = z.union([z.iso.datetime({ offset: true }), z.iso.date()]);

/** An age, a time with its zone, or a day in UTC. */
export function parseTime(text: string, now = Date.now()): Date {
  const age = parseDurationWithDays(text);
  const ms = age === undefined ? (moment.safeParse(text).success ? Date.parse(text) : NaN) : now - age;
  if (Number.isNaN(ms) || (age ?? 0) < 0)
    throw new InvalidArgumentError('Write an age such as 2h or 7d, or a time such as 2030-01-31T09:00:00Z.');
  // Temporal keeps times as 64-bit nanoseconds.
  return new Date(Math.min(Math.max(ms, 0), Date.UTC(2200, 0)));
}

/** A run counts if it was open at any time in the span. */
export const queryOf = (ref: ObjectRef | undefined, { since, until }: Span): string =>
  [
    // No escaping is needed, because an object's name has no character that is special in a query.
    ref ? `WorkflowId = "${workflowIdOf(ref)}"` : withoutSweeps,
    since && `(CloseTime >= "${since.toISOString()}" OR ExecutionStatus = "Running")`,
    until && `StartTime <= "${until.toISOString()}"`,
  ]
    .filter(Boolean)
    .join(' AND ');

const overlaps = ({ startedAt, closedAt }: Run, { since, until }: Span): boolean =>
  !(since && closedAt && new Date(closedAt) < since) && !(until && new Date(startedAt) > until);

export async function listRuns(client: Client, ref: ObjectRef | undefined, span: Span): Promise<Run[]> {
  const query = queryOf(ref, span);
  const count = ref ? 0 : (await client.workflow.count(query)).count;
  if (count > mostOfFleet)
    throw new PawlError(
      'LimitExceeded',
      `that span has ${count} runs, and the limit is ${mostOfFleet}: narrow it`,
    );
  const runs = new Map<string, Run>();
  for await (const info of client.workflow.list({ query, pageSize })) {
    const its = ref ?? parseObjectId(info.workflowId);
    if (its?.kind === info.type) runs.set(info.runId, runOf(its, info));
    if (ref && runs.size >= pageSize) break;
  }
  // Temporal's list lags behind, so also fetch the latest run, which the user may have just started.
  const latest = ref && (await latestRun(client, ref));
  if (latest && overlaps(latest, span)) runs.set(latest.runId, latest);
  return [...runs.values()];
}
