import { taskQueueOf } from './engine/shards.js';
import { listAttributesOf } from './engine/temporal/search-attributes.js';
import { activityInterceptor, activitySignal } from './activities/runner/interceptor.js';
import { limitLingeringWaits } from './activities/runner/waits.js';
import { createSharedActivities } from './activities/runner/shared.js';
import { takeOverActivities } from './activities/runner/take-over.js';
import { activitySlots, limitByKind } from './engine/concurrency.js';
import { sweepPeriodsOf } from './engine/definition.js';
import { kindDefinitions } from './operations/index.js';
import { enabledOperations } from './process/operations.js';
import { setupOf } from './process/flags/index.js';
import type { Role } from './process/host.js';
import { measureActivities } from './process/metrics/activities.js';
import { mergeParts } from './process/parts.js';
import { poll } from './process/temporal/polling.js';
import { hasWorkers, showPresence } from './process/temporal/presence.js';
import { keepRegistered } from './process/temporal/registration.js';
import { installTemporalRuntime } from './process/temporal/sdk-logs.js';
import { whilePawlHoldsLease } from './process/lease.js';
import { backoffOf } from './engine/flags/index.js';

/** Runs workflows and activities. It keeps no state, so any number can run at once. */
export const worker: Role = async (host) => {
  const { flags, log, metrics, signal } = host;
  const taskQueue = taskQueueOf(flags);
  await installTemporalRuntime(log, flags['log-level']);
  limitLingeringWaits(flags['max-concurrent-waits']);

  const environment = host.environment(activitySignal);
  const own = mergeParts(
    await Promise.all(host.wirings.map(async (wiring) => (await wiring.worker?.(environment)) ?? {})),
  );
  const { handlers } = own;
  const { activities, waits } = mergeParts([
    own,
    { activities: takeOverActivities },
    createSharedActivities({
      handlers,
      backoff: backoffOf(flags),
      listAttributes: () => listAttributesOf(host.temporal.client),
      log,
      taskQueue,
      writeFreeze: host.writeFreeze,
    }),
  ]);

  const slots = activitySlots(flags);
  const interceptors = [activityInterceptor, limitByKind(flags), measureActivities(metrics, slots)];
  const mainQueue = { activities, slots, interceptors };
  const waitQueue = {
    activities: waits,
    slots: flags['max-concurrent-waits'],
    interceptors: [activityInterceptor],
  };
  const sweeps = {
    client: host.temporal.client,
    taskQueue,
    shard: flags.shard,
    kinds: kindDefinitions,
    periodsMs: sweepPeriodsOf(enabledOperations(flags), flags),
    jitter: flags['manifest-requeue-jitter-percentage'],
    log,
  };

  async function work(until: AbortSignal): Promise<void> {
    log.info({ taskQueue, slots }, 'polling for work');
    await Promise.all([poll(host, mainQueue, waitQueue, until), keepRegistered(host, sweeps, until)]);
    log.info({ taskQueue }, 'stopped polling');
  }

  if (!flags['leader-elect']) return { stopped: work(signal) };

  // A leader of another build or other flags is left to its own workers, for as long as it has any.
  const ownSetup = setupOf(flags);
  const worksFor = async (setup: string): Promise<boolean> =>
    setup === ownSetup || !(await hasWorkers(host, setup));
  void showPresence(host);
  return { stopped: whilePawlHoldsLease({ ...host.lease, log, signal, worksFor }, work) };
};
