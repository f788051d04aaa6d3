import type { Client } from '@temporalio/client';
import type { Command } from 'commander';
import { workflowIdOf, type ObjectRef } from '../domain/operation.js';
import { processFlags } from '../process/flags/process.js';
import { signalWithStart } from '../temporal/signal.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';
import { homes } from './fleet/homes.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import { latestRun } from './fleet/runs.js';
import { objectHelp, parseObjectName } from './object-name.js';
import { withTemporal } from './temporal.js';

interface RetryOptions extends ClusterOptions {
  taskQueue?: string;
}

const defaultQueue = processFlags.flags['task-queue'].default;

async function retry(client: Client, ref: ObjectRef, options: RetryOptions): Promise<string> {
  const run = await latestRun(client, ref);
  // An open run may be cleaning up after an object that has gone.
  const exists = run?.open || (homes[ref.kind] ? await findObject(openControlPlane(options), ref) : run);
  if (!exists) throw noSuchObject(ref);
  const taskQueue = options.taskQueue ?? run?.taskQueue ?? defaultQueue;
  const runId = await signalWithStart(client, taskQueue, ref, 'retry', { reason: 'pawl retry' });
  const name = workflowIdOf(ref);
  const done = runId === run?.runId ? `Told the run of ${name} to retry now` : `Started a run for ${name}`;
  return `${done}. Follow it with: pawl status ${name}`;
}

export function define(command: Command): void {
  command
    .argument('<object>', objectHelp, parseObjectName)
    .option('--task-queue <name>', `for a new run (default: the last run's, else "${defaultQueue}")`)
    .addOption(kubeconfigOption())
    .action((ref: ObjectRef, options: RetryOptions) =>
      withTemporal(async (client) => console.log(await retry(client, ref, options))),
    );
}
