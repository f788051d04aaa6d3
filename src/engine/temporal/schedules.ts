import { isDeepStrictEqual } from 'node:util';
import {
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  type Client,
  type ScheduleDescription,
  type ScheduleOptions,
} from '@temporalio/client';
import type { OperationKind } from '../operation.js';
import { PawlError } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { isRefusal } from './connection.js';

export interface Sweeps {
  client: Client;
  taskQueue: string;
  kinds: OperationKind[];
  /** A kind with no period is not swept. */
  periodsMs: Partial<Record<OperationKind, number>>;
  /** Fraction of the period by which a sweep may start late. */
  jitter: number;
  log: Logger;
}

export const scheduleIdOf = (kind: OperationKind): string => `pawl-sweep-${kind}`;

function scheduleOf(kind: OperationKind, { periodsMs, jitter, taskQueue }: Sweeps): ScheduleOptions {
  // Temporal's intervals are whole seconds.
  const every = Math.ceil((periodsMs[kind] ?? 0) / 1000) * 1000;
  return {
    scheduleId: scheduleIdOf(kind),
    spec: { intervals: [{ every }], jitter: Math.floor(every * jitter) },
    action: { type: 'startWorkflow', workflowType: 'sweep', args: [{ kind }], taskQueue },
    policies: { overlap: 'SKIP', catchupWindow: '1 minute' },
  };
}

export const findSchedule = (client: Client, scheduleId: string): Promise<ScheduleDescription | undefined> =>
  client.schedule
    .getHandle(scheduleId)
    .describe()
    .catch((error: unknown) => {
      if (error instanceof ScheduleNotFoundError) return undefined;
      throw error;
    });

export const describeSchedule = (
  client: Client,
  kind: OperationKind,
): Promise<ScheduleDescription | undefined> => findSchedule(client, scheduleIdOf(kind));

/** False if it exists already. */
export async function createSchedule(client: Client, schedule: ScheduleOptions): Promise<boolean> {
  try {
    await client.schedule.create(schedule);
    return true;
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) return false;
    if (!isRefusal(error)) throw error;
    throw new PawlError(
      'Forbidden',
      `Temporal does not let Pawl create the schedule ${schedule.scheduleId}`,
      {
        retryable: false,
      },
    );
  }
}

const create = (kind: OperationKind, sweeps: Sweeps): Promise<boolean> =>
  createSchedule(sweeps.client, scheduleOf(kind, sweeps));

/** Leaves the schedule's state as it is, so an operator's pause outlasts a restart. */
async function align(kind: OperationKind, existing: ScheduleDescription, sweeps: Sweeps): Promise<void> {
  const handle = sweeps.client.schedule.getHandle(existing.scheduleId);
  const sameQueue = existing.action.taskQueue === sweeps.taskQueue;
  if (!sweeps.periodsMs[kind]) return sameQueue ? handle.delete() : undefined;
  const { spec, action, policies } = scheduleOf(kind, sweeps);
  const samePace =
    existing.spec.intervals?.[0]?.every === spec.intervals?.[0]?.every &&
    (existing.spec.jitter ?? 0) === spec.jitter;
  const sameWorkflow = isDeepStrictEqual(
    [existing.action.workflowType, existing.action.args],
    [action.workflowType, action.args],
  );
  if (!sameQueue || !samePace || !sameWorkflow)
    await handle.update(({ state }) => ({ spec, action, policies, state }));
}

/** Creates, changes and deletes sweep schedules until they match this worker's settings. */
export async function registerSweeps(sweeps: Sweeps): Promise<void> {
  for (const kind of sweeps.kinds) {
    const existing = await describeSchedule(sweeps.client, kind);
    if (existing) {
      await align(kind, existing, sweeps).catch((error: unknown) => {
        if (!isRefusal(error)) throw error;
        sweeps.log.warn({ schedule: existing.scheduleId }, 'Temporal does not let Pawl change a schedule');
      });
    } else if (sweeps.periodsMs[kind]) await create(kind, sweeps);
  }
}

/** Changes none that exist: during a rolling update, old and new workers would undo each other. */
export async function restoreSweeps(sweeps: Sweeps): Promise<void> {
  for (const kind of sweeps.kinds) {
    if (sweeps.periodsMs[kind] && !(await describeSchedule(sweeps.client, kind))) await create(kind, sweeps);
  }
}
