import { isDeepStrictEqual } from 'node:util';
import {
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  type Client,
  type ScheduleDescription,
  type ScheduleOptions,
} from '@temporalio/client';
import type { KindDefinition } from '../definition.js';
import type { OperationKind } from '../operation.js';
import { PawlError } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { isRefusal } from './connection.js';
import { hasPollers } from './pollers.js';

export interface Sweeps {
  client: Client;
  taskQueue: string;
  shard: string;
  kinds: Map<OperationKind, Pick<KindDefinition, 'shards'>>;
  /** A kind with no period is not swept. */
  periodsMs: Partial<Record<OperationKind, number>>;
  /** Fraction of the period by which a sweep may start late. */
  jitter: number;
  log: Logger;
}

export const scheduleIdOf = (kind: OperationKind, shard = ''): string =>
  `pawl-sweep-${kind}${shard && `.${shard}`}`;

const ownIdOf = (kind: OperationKind, { kinds, shard }: Sweeps): string =>
  scheduleIdOf(kind, kinds.get(kind)?.shards === 'each' ? shard : '');

const kindsIn = ({ kinds, shard }: Sweeps): OperationKind[] =>
  [...kinds].filter(([, { shards }]) => !shard || shards).map(([kind]) => kind);

/** A kind that one shard serves belongs to the shard that its schedule names, while that one has workers. */
const isVacant = async (
  kind: OperationKind,
  { action }: ScheduleDescription,
  sweeps: Sweeps,
): Promise<boolean> =>
  sweeps.kinds.get(kind)?.shards === 'one' &&
  action.taskQueue !== sweeps.taskQueue &&
  !(await hasPollers(sweeps.client, action.taskQueue));

function scheduleOf(kind: OperationKind, sweeps: Sweeps): ScheduleOptions {
  const { periodsMs, jitter, taskQueue } = sweeps;
  // Temporal's intervals are whole seconds.
  const every = Math.ceil((periodsMs[kind] ?? 0) / 1000) * 1000;
  return {
    scheduleId: ownIdOf(kind, sweeps),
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
  shard?: string,
): Promise<ScheduleDescription | undefined> => findSchedule(client, scheduleIdOf(kind, shard));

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
  const isShared = sweeps.shard && sweeps.kinds.get(kind)?.shards === 'one';
  if (isShared && !sameQueue && !(await isVacant(kind, existing, sweeps))) return;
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
  for (const kind of kindsIn(sweeps)) {
    const existing = await findSchedule(sweeps.client, ownIdOf(kind, sweeps));
    if (existing) {
      await align(kind, existing, sweeps).catch((error: unknown) => {
        if (!isRefusal(error)) throw error;
        sweeps.log.warn({ schedule: existing.scheduleId }, 'Temporal does not let Pawl change a schedule');
      });
    } else if (sweeps.periodsMs[kind]) await create(kind, sweeps);
  }
}

/** Changes none that is in use: during a rolling update, old and new workers would undo each other. */
export async function restoreSweeps(sweeps: Sweeps): Promise<void> {
  for (const kind of kindsIn(sweeps).filter((each) => sweeps.periodsMs[each])) {
    const existing = await findSchedule(sweeps.client, ownIdOf(kind, sweeps));
    if (!existing) await create(kind, sweeps);
    else if (await isVacant(kind, existing, sweeps)) await align(kind, existing, sweeps);
  }
}
