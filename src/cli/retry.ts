import type { Client } from '@temporalio/client';
import type { Command } from 'commander';
import { holdOf } from '../engine/annotations.js';
import { type Author, workflowIdOf, type ObjectRef } from '../engine/operation.js';
import { processFlags } from '../engine/flags/process.js';
import { shardOf, shardQueueOf } from '../engine/shards.js';
import { hasPollers } from '../engine/temporal/pollers.js';
import { describeSchedule } from '../engine/temporal/schedules.js';
import type { KubeObject } from '../lib/kube/types.js';
import { PawlError } from '../lib/errors.js';
import { signalWithStart } from '../engine/temporal/signal.js';
import { locationOf } from './fleet/locations.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import { defineOrder, type Done, type OrderOptions } from './fleet/orders.js';
import type { Sources } from './fleet/read.js';
import type { Row } from './fleet/types.js';
import { latestRun } from './fleet/runs.js';
import { assertNotLifecycleManagers } from './fleet/servers.js';
import { counted } from './terminal.js';

interface RetryOptions extends OrderOptions {
  taskQueue?: string;
}

const defaultQueue = processFlags.flags['task-queue'].default;

/** A Kyma may have moved since its last run, and that shard may be gone. */
async function queueFor(
  client: Client,
  ref: ObjectRef,
  object: KubeObject | undefined,
  last = defaultQueue,
): Promise<string> {
  if (!object || ref.kind !== 'kyma') return last;
  const shard = shardOf(object);
  if (!shard && last === defaultQueue) return last;
  return (
    (await describeSchedule(client, 'kyma', shard))?.action.taskQueue ??
    (shard ? shardQueueOf(defaultQueue, shard) : last)
  );
}

export async function retry(
  { client, controlPlane }: Sources,
  ref: ObjectRef,
  author: Author,
  options: RetryOptions,
  listed?: Row,
): Promise<Done> {
  const name = workflowIdOf(ref);
  const run = await latestRun(client, ref);
  // An open run may be cleaning up after an object that has gone.
  const mustBeStored = !run?.open && !!locationOf(ref.kind);
  const object = mustBeStored ? await findObject(await controlPlane(), ref) : undefined;
  if (mustBeStored ? !object : !run) throw noSuchObject(ref);
  if (object && ref.kind === 'kyma')
    await assertNotLifecycleManagers(await controlPlane(), object, 'so Pawl has nothing to retry');
  const isHeld = object ? !!holdOf(object) : run?.state === 'Held';
  // The run checks `keepHold` too, because a cancellation may be under way or arrive before the signal.
  const keepHold = (listed && listed.state !== 'Held') || undefined;
  if (isHeld && keepHold) {
    const advice = `To release it, run: pawl retry ${name}`;
    throw new PawlError(
      'Conflict',
      `${name} was not listed as held, but is now, so it was skipped. ${advice}`,
    );
  }
  const taskQueue = options.taskQueue ?? (await queueFor(client, ref, object, run?.taskQueue));
  const runId = await signalWithStart(client, taskQueue, ref, 'retry', { ...author, keepHold });
  const follow = `Follow it with: pawl status ${name}`;
  if (object && shardOf(object) && !(await hasPollers(client, taskQueue))) {
    const message = `Started a run for ${name}, but its shard ${shardOf(object)} has no worker. Start it, or use "pawl migrate".`;
    return { outcome: 'given a run in a shard with no worker', message };
  }
  return runId === run?.runId
    ? { outcome: 'told to retry now', message: `Told the run of ${name} to retry now. ${follow}` }
    : { outcome: 'given a new run', message: `Started a run for ${name}. ${follow}` };
}

function caution(rows: Row[]): string | undefined {
  const held = rows.filter(({ state }) => state === 'Held').length;
  return held > 0 ? `That releases ${counted(held, 'hold')}.` : undefined;
}

export function define(command: Command): void {
  command.option('--task-queue <name>', `for a new run (default: the last run's, else "${defaultQueue}")`);
  defineOrder<RetryOptions>(command, { verb: 'retry', give: retry, caution });
}
