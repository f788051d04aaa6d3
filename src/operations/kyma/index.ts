import { readFile } from 'node:fs/promises';
import { createEventRecorder } from '../../activities/runner/events.js';
import type { KymaDeps } from '../../activities/kyma/deps.js';
import { createKymaActivities, createKymaWaits } from '../../activities/kyma/index.js';
import { Parts } from '../../activities/kyma/parts.js';
import { KymaStore } from '../../activities/kyma/store.js';
import { createKymaHandler } from '../../activities/kyma/handler.js';
import { createMandatory } from '../../activities/mandatory/index.js';
import { SlowLane } from '../../activities/runner/slow-lane.js';
import { createRollouts } from '../../activities/rollout/index.js';
import { parseMaintenancePolicy } from './rules/maintenance.js';
import { controlPlaneNamespace, kymaKinds, managers } from './rules/names.js';
import type { KymaSettings } from './rules/settings.js';
import { activitySlots } from '../../process/concurrency.js';
import type { Flags } from '../../process/flags/index.js';
import { createKymaCounters } from './klm-compat/counters.js';
import { digestOf } from '../../lib/digest.js';
import { messageOf } from '../../lib/errors.js';
import { KymaTriggers } from './watches.js';
import type { Environment, Feature } from '../../engine/definition.js';
import { createModuleSources } from './module-sources.js';
import { createRuntimes } from './runtimes.js';
import { createRuntimeWatcher } from '../watcher/index.js';

/** The flags that shape what a runtime holds. */
const shapingFlag =
  /^(skr-|self-signed-cert-|sync-namespace|restricted-|in-kcp-mode|enable-(kcp-watcher|purge)|cert-management|listener-(address|port)|additional-dns)/;

export const watcherIsOn = (flags: Flags): boolean => flags['in-kcp-mode'] && flags['enable-kcp-watcher'];

export const settingsOf = (flags: Flags): Omit<KymaSettings, 'windows'> => ({
  remote: flags['in-kcp-mode'],
  scope: flags['is-kyma-managed'] ? controlPlaneNamespace : undefined,
  syncNamespace: flags['sync-namespace'],
  pullSecret: flags['skr-image-pull-secret'] || undefined,
  restrictedModules: flags['restricted-default-modules'],
  statusManager: flags['is-kyma-managed'] ? managers.lifecycle : 'unmanaged-kyma',
  purge: flags['enable-purge-finalizer']
    ? { afterMs: flags['purge-finalizer-timeout'], skip: flags['skip-finalizer-purging-for'] }
    : undefined,
  failAfterMs: flags['workload-failure-after'],
  spreadMs: flags['module-upgrade-rollout-max-delay'],
  digest: digestOf(Object.fromEntries(Object.entries(flags).filter(([name]) => shapingFlag.test(name)))),
});

/** Read once. Without a policy Pawl runs on, and only upgrades that need a window fail. */
async function readWindows({ flags, log }: Environment): Promise<KymaSettings['windows']> {
  const minMs = flags['min-maintenance-window-size'];
  try {
    const text = new TextDecoder().decode(await readFile(flags['maintenance-policy-path']));
    return { policy: parseMaintenancePolicy(text), minMs };
  } catch (error) {
    log.info({ error: messageOf(error) }, 'running without a maintenance policy');
    return { policy: { unreadable: messageOf(error) }, minMs };
  }
}

export async function createKymaDeps(environment: Environment): Promise<KymaDeps> {
  const { flags, controlPlane, log, metrics } = environment;
  const watcher = watcherIsOn(flags) ? await createRuntimeWatcher(environment) : undefined;
  const settings = {
    ...settingsOf(flags),
    watcherContract: watcher?.contract,
    watcher: watcher?.release,
    windows: await readWindows(environment),
  };
  const counters = createKymaCounters(metrics);
  counters.windowPolicyRead(!('unreadable' in settings.windows.policy));
  return {
    controlPlane,
    store: new KymaStore(controlPlane, settings),
    runtimes: createRuntimes(environment),
    sources: await createModuleSources(environment),
    watcher,
    settings,
    slowLane: new SlowLane(Math.ceil(activitySlots(flags) / 2)),
    events: createEventRecorder(controlPlane, log),
    counters,
  };
}

export function kymaSweepPeriodMs(flags: Flags): number {
  const names = ['kyma-requeue-success-interval', 'manifest-requeue-success-interval'] as const;
  const given = names.filter((name) => flags.given(name)).map((name) => flags[name]);
  return given.length > 0 ? Math.min(...given) : flags['kyma-requeue-success-interval'];
}

export const kymaFeature: Feature = {
  name: 'kyma',
  enabled: () => true,
  requires: () => [kymaKinds.Kyma, kymaKinds.Manifest, kymaKinds.ModuleTemplate, kymaKinds.ModuleReleaseMeta],

  async worker(environment) {
    const { flags } = environment;
    const deps = await createKymaDeps(environment);
    const parts = new Parts(deps);
    const mandatory = createMandatory(deps);
    const periodMs = kymaSweepPeriodMs(flags);
    const rollouts = createRollouts(deps, periodMs);
    return {
      handlers: {
        kyma: createKymaHandler(deps, parts, periodMs),
        mandatory: mandatory.handler,
        rollout: rollouts.handler,
      },
      activities: { ...createKymaActivities(deps, parts), ...mandatory.activities, ...rollouts.activities },
      waits: { ...createKymaWaits(deps), ...mandatory.waits },
    };
  },

  lead: ({ flags, ...environment }) =>
    new KymaTriggers({
      ...environment,
      settings: settingsOf(flags),
      spreadMs: flags['module-upgrade-rollout-max-delay'],
    }).start(),
};
