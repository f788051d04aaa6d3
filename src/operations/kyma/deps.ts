import { readFile } from 'node:fs/promises';
import type { KymaDeps } from '../../activities/kyma/deps.js';
import { KymaStore } from '../../activities/kyma/store.js';
import { createEventRecorder } from '../../activities/runner/events.js';
import { SlowLane } from '../../activities/runner/slow-lane.js';
import { activitySlots } from '../../engine/concurrency.js';
import type { Environment } from '../../engine/definition.js';
import { messageOf } from '../../lib/errors.js';
import { createRuntimeWatcher } from '../watcher/wiring.js';
import { type KymaFlags, watcherIsOn } from './flags.js';
import { createKymaCounters } from './klm-compat/counters.js';
import { createModuleSources } from './module-sources.js';
import { parseMaintenancePolicy } from './rules/maintenance.js';
import type { KymaSettings } from './rules/settings.js';
import { createRuntimes } from './runtimes.js';
import { settingsOf } from './settings.js';
import { cachedControlPlane, readLeaseHolder } from './sources.js';

/** Read once. Without a policy Pawl runs on, and only upgrades that need a window fail. */
async function readWindows({ flags, log }: Environment<KymaFlags>): Promise<KymaSettings['windows']> {
  const minMs = flags['min-maintenance-window-size'];
  try {
    const text = new TextDecoder().decode(await readFile(flags['maintenance-policy-path']));
    return { policy: parseMaintenancePolicy(text), minMs };
  } catch (error) {
    log.info({ error: messageOf(error) }, 'running without a maintenance policy');
    return { policy: { unreadable: messageOf(error) }, minMs };
  }
}

async function createKymaDeps(environment: Environment<KymaFlags>): Promise<KymaDeps> {
  const { flags, controlPlane, log, metrics } = environment;
  const cached = cachedControlPlane(environment);
  const [watcher, cachedWatcher] = watcherIsOn(flags)
    ? [
        await createRuntimeWatcher(environment),
        await createRuntimeWatcher({ ...environment, controlPlane: cached }),
      ]
    : [];
  const settings = {
    ...settingsOf(flags),
    watcherContract: watcher?.contract,
    watcher: watcher?.release,
    windows: await readWindows(environment),
  };
  const counters = createKymaCounters(metrics);
  counters.windowPolicyRead(!('unreadable' in settings.windows.policy));
  const runtimes = createRuntimes(environment, cached);
  return {
    controlPlane,
    store: new KymaStore(controlPlane, settings, cached),
    runtimes,
    watcher,
    cached: {
      store: new KymaStore(cached, settings),
      runtimes: runtimes.fromCache(),
      watcher: cachedWatcher,
    },
    sources: await createModuleSources(environment),
    settings,
    taskQueue: flags['task-queue'],
    leaseHolder: () => readLeaseHolder(environment),
    slowLane: new SlowLane(Math.ceil(activitySlots(flags) / 2)),
    events: createEventRecorder(controlPlane, log),
    counters,
  };
}

const made = new WeakMap<object, Promise<KymaDeps>>();

/** Kymas, rollouts and mandatory modules share one set of clients and caches. */
export function kymaDepsOf(environment: Environment<KymaFlags>): Promise<KymaDeps> {
  const deps = made.get(environment) ?? createKymaDeps(environment);
  made.set(environment, deps);
  return deps;
}
