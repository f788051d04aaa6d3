// Workers take no task without the Lease, so they show that they exist by polling a queue that never has one.
import { taskQueueOf } from '../../engine/shards.js';
import { buildId } from '../../engine/build-id.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import { workerIdentity } from '../../engine/temporal/builds.js';
import { pollersOf } from '../../engine/temporal/pollers.js';
import { setupOf } from '../flags/index.js';
import type { Host } from '../host.js';
import { onceTemporalIsUp } from '../../engine/temporal/connection.js';

/** Temporal logs a warning for each poll of less than 10 s. */
const pollMs = 11_000;
const presentForMs = 25_000;
const pauseMs = 500;

const queueOf = ({ flags }: Host, setup: string): string => `${taskQueueOf(flags)}-present-${setup}`;

export async function showPresence(host: Host): Promise<void> {
  const { client, namespace } = host.temporal;
  const request = {
    namespace,
    taskQueue: { name: queueOf(host, setupOf(host.flags)) },
    identity: workerIdentity(host.controlPlaneId),
  };
  host.log.info({ buildId, setup: setupOf(host.flags) }, 'ready for a starter with the same build and flags');
  while (!host.signal.aborted) {
    await client
      .withDeadline(Date.now() + pollMs, () => client.workflowService.pollActivityTaskQueue(request))
      // `/readyz` says why Temporal does not answer.
      .catch(() => undefined);
    await sleepUnlessAborted(pauseMs, host.signal);
  }
}

async function lastSeen(host: Host, setup: string): Promise<number> {
  const { client } = host.temporal;
  const pollers = await client.withDeadline(Date.now() + 5000, () =>
    pollersOf(client, queueOf(host, setup), 'ACTIVITY'),
  );
  return Math.max(0, ...pollers.map(({ polledAt }) => polledAt));
}

const isRecent = (time: number): boolean => Date.now() - time < presentForMs;

export const hasWorkers = (host: Host, setup: string): Promise<boolean> =>
  lastSeen(host, setup).then(isRecent);

/** Resolves once there is a worker of this process's build and flags. Throws if the process stops first. */
export async function untilWorkerMatches(host: Host): Promise<void> {
  const look = (): Promise<number> => onceTemporalIsUp(host, () => lastSeen(host, setupOf(host.flags)));
  const first = await look();
  if (isRecent(first)) return;
  const reason = 'waiting for a worker with the same build and flags';
  host.log.info({ buildId, setup: setupOf(host.flags) }, reason);
  host.notReady(reason);
  // A new poll needs no clock to judge it, so a clock that is wrong only delays the start.
  do await sleepUnlessAborted(pauseMs, host.signal);
  while ((await look()) <= first);
}
