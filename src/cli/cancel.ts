import { randomUUID } from 'node:crypto';
import { CancelledFailure, type Client, WorkflowFailedError } from '@temporalio/client';
import type { Command } from 'commander';
import { describeHold, hasExpired, type Hold, holdOf } from '../engine/annotations.js';
import { type Author, workflowIdOf, type ObjectRef } from '../engine/operation.js';
import { PawlError } from '../lib/errors.js';
import { within } from '../lib/timing.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import { defineOrder, type Done } from './fleet/orders.js';
import type { Sources } from './fleet/read.js';
import { latestRun, type Run } from './fleet/runs.js';
import { readEvents } from './history/events.js';
import { printable } from './terminal.js';

export const stopTimeoutMs = 20_000;
const readTimeoutMs = 3000;

/** Waits for the run to stop, so that a person who is told "held" can rely on it. */
export async function cancelRun(
  client: Client,
  { ref, runId }: Run,
  author: Author,
): Promise<'cancelled' | 'ended' | 'running'> {
  const workflowId = workflowIdOf(ref);
  // The SDK's own cancel() takes no reason.
  await client.workflowService.requestCancelWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId },
    requestId: randomUUID(),
    identity: author.by,
    reason: author.reason,
  });
  try {
    await client.withDeadline(Date.now() + stopTimeoutMs, () => client.workflow.result(workflowId, runId));
    return 'ended';
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) return 'running';
    return error.cause instanceof CancelledFailure ? 'cancelled' : 'ended';
  }
}

/** A cancel must work while the control plane is down, and the run keeps a hold that this misses. */
async function standingHold({ controlPlane }: Sources, ref: ObjectRef): Promise<Hold | undefined> {
  const read = controlPlane().then((cluster) => findObject(cluster, ref));
  const object = await within(readTimeoutMs, read, () => undefined).catch(() => undefined);
  const hold = object && holdOf(object);
  return hold && !hasExpired(hold, Date.now()) ? hold : undefined;
}

/** A retry that no worker has acted on yet would end the hold, unless a cancel voids it. */
async function staysParked(client: Client, { ref, runId, state }: Run): Promise<boolean> {
  if (state !== 'Held') return false;
  const { events } = await client.workflow.getHandle(workflowIdOf(ref), runId).fetchHistory();
  return !readEvents(events ?? []).requests.some(({ action }) => action === 'retry');
}

async function cancel(sources: Sources, ref: ObjectRef, author: Author): Promise<Done> {
  const { client, controlPlane } = sources;
  const name = workflowIdOf(ref);
  const nothingToCancel = (why: string): PawlError =>
    new PawlError(
      'NotFound',
      `${name} ${why}, so nothing was cancelled and it is not held. To hold it: pawl hold ${name}`,
    );
  if (ref.kind === 'notification')
    throw new PawlError('Rejected', `${name} cannot be held. To stop it, take spec.notify out of the policy`);
  const hold = await standingHold(sources, ref);
  const run = await latestRun(client, ref);
  const alreadyHeld = hold && {
    outcome: 'held already',
    message: printable(`${name} is already held, and that stays as it is: ${describeHold(hold)}`),
  };
  if (alreadyHeld && (!run?.open || (await staysParked(client, run)))) return alreadyHeld;
  if (!run && !(await findObject(await controlPlane(), ref))) throw noSuchObject(ref);
  if (!run?.open && run?.status !== 'CANCELLED') throw nothingToCancel('has no open run');
  if (!run.open) {
    const message = `${name} has no open run: its last one was already cancelled.`;
    return { outcome: 'cancelled already', message };
  }

  const outcome = await cancelRun(client, run, author);
  if (outcome === 'ended') throw nothingToCancel('ended its run first');
  if (alreadyHeld && outcome === 'cancelled' && (await standingHold(sources, ref))?.since === hold.since)
    return alreadyHeld;
  return outcome === 'running'
    ? {
        outcome: 'asked to stop, and held once a worker has stopped them',
        message: `Asked ${name} to stop, and it has not yet. It is held once a worker has stopped it.`,
      }
    : {
        outcome: 'cancelled and held',
        message: `Cancelled ${name}. It is held until ${run.state === 'Held' ? 'its hold ends' : 'its spec changes on the control plane'} or you run: pawl retry ${name}`,
      };
}

export const define = (command: Command): void =>
  defineOrder(command, {
    verb: 'cancel',
    give: cancel,
    leaveOut: {
      test: ({ state }, hasOpenRun) => state === 'Held' || !hasOpenRun,
      why: 'held already, or with no open run to cancel',
    },
    caution: () => 'Each is then held until its spec changes on the control plane, or someone sends retry.',
  });
