import { CancelledFailure, WorkflowFailedError, type Client } from '@temporalio/client';
import type { Command } from 'commander';
import { workflowIdOf, type ObjectRef } from '../domain/operation.js';
import { PawlError } from '../support/errors.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import { latestRun } from './fleet/runs.js';
import { objectHelp, parseObjectName } from './object-name.js';
import { withTemporal } from './temporal.js';

const stopTimeoutMs = 20_000;

/** Waits for the run to stop, so that a person who is told "held" can rely on it. */
async function cancel(client: Client, ref: ObjectRef, options: ClusterOptions): Promise<string> {
  const name = workflowIdOf(ref);
  const nothingToCancel = (why: string): PawlError =>
    new PawlError('NotFound', `${name} ${why}, so nothing was cancelled and it is not held`);
  const run = await latestRun(client, ref);
  if (!run && !(await findObject(openControlPlane(options), ref))) throw noSuchObject(ref);
  if (!run?.open && run?.status !== 'CANCELLED') throw nothingToCancel('has no open run');
  if (!run.open) return `${name} has no open run: its last one was already cancelled.`;

  await client.workflow.getHandle(name).cancel();
  try {
    await client.withDeadline(Date.now() + stopTimeoutMs, () => client.workflow.result(name, run.runId));
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) {
      return `Asked ${name} to stop, and it has not yet. It is held once a worker has stopped it.`;
    }
    if (error.cause instanceof CancelledFailure) {
      return `Cancelled ${name}. It is held until its spec changes or you run: pawl retry ${name}`;
    }
  }
  throw nothingToCancel('ended its run first');
}

export function define(command: Command): void {
  command
    .argument('<object>', objectHelp, parseObjectName)
    .addOption(kubeconfigOption())
    .action((ref: ObjectRef, options: ClusterOptions) =>
      withTemporal(async (client) => console.log(await cancel(client, ref, options))),
    );
}
