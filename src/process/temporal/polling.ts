import { taskQueueOf } from '../../engine/shards.js';
import { fileURLToPath } from 'node:url';
import { Worker, type ActivityInterceptorsFactory, type WorkerOptions } from '@temporalio/worker';
import { waitQueueOf } from '../../engine/operation.js';
import { PawlError, messageOf } from '../../lib/errors.js';
import { workerIdentity } from '../../engine/temporal/builds.js';
import type { Host } from '../host.js';
import { measureSteps } from '../metrics/steps.js';
import { onceTemporalIsUp } from '../../engine/temporal/connection.js';
import { connectWorkers, followRenewals } from './worker-connection.js';

export interface Queue {
  activities: object;
  slots: number;
  interceptors: ActivityInterceptorsFactory[];
}

const bundlePath = fileURLToPath(new URL('../../../dist/workflow-bundle.js', import.meta.url));

const optionsOf = (
  { activities, slots, interceptors }: Queue,
  throttleMs: number,
): Partial<WorkerOptions> => ({
  activities,
  maxConcurrentActivityTaskExecutions: slots,
  interceptors: { activity: interceptors },
  // An activity learns of its cancellation only in the answer to a heartbeat.
  defaultHeartbeatThrottleInterval: throttleMs,
  maxHeartbeatThrottleInterval: throttleMs,
  // Longer than a write's deadline of 50 s, since a cancelled write runs to its answer.
  shutdownForceTime: '75s',
});

async function runWorkers(host: Host, main: Queue, waits: Queue, until: AbortSignal): Promise<void> {
  const { temporal, flags, log } = host;
  const taskQueue = taskQueueOf(flags);
  const whenUp = <T>(attempt: () => Promise<T>): Promise<T> =>
    onceTemporalIsUp({ temporal, log, signal: host.signal }, attempt);
  const first = await whenUp(() => connectWorkers(temporal));

  const create = (options: WorkerOptions): Promise<Worker> =>
    whenUp(() =>
      Worker.create({
        connection: first.connection,
        namespace: temporal.namespace,
        identity: workerIdentity(host.controlPlaneId),
        ...options,
      }).catch(async (error: unknown) => {
        await temporal.check(5000);
        throw new PawlError('Internal', `cannot start a worker: ${messageOf(error)}`, { retryable: false });
      }),
    );

  const workers = [
    await create({
      ...optionsOf(main, 1000),
      taskQueue,
      workflowBundle: { codePath: bundlePath },
      sinks: measureSteps(host.metrics),
      maxEagerActivityReservationsPerWorkflowTask: 10,
      // How long a run waits for the worker that last had it, which may be dead.
      stickyQueueScheduleToStartTimeout: '3s',
      shutdownGraceTime: '2s',
    }),
  ];
  if (Object.keys(waits.activities).length > 0) {
    workers.push(await create({ ...optionsOf(waits, 5000), taskQueue: waitQueueOf(taskQueue) }));
  }

  const running = Promise.all(workers.map((worker) => worker.run())).catch(async (error: unknown) => {
    // The SDK's error for a revoked key names neither Temporal nor the key.
    await temporal.check(5000);
    throw error;
  });
  const following = followRenewals(host, workers, first, until);
  await Promise.race([running, following]);
  for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  await running;
  await (await following).close();
}

/** Polls both task queues until `until` aborts, and resolves once their activities have ended. */
export async function poll(host: Host, main: Queue, waits: Queue, until: AbortSignal): Promise<void> {
  while (!until.aborted) await runWorkers(host, main, waits, until);
}
