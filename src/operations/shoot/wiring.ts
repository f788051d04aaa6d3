import { createEventRecorder } from '../../activities/runner/events.js';
import { createShootActivities } from '../../activities/shoot/activities.js';
import { keepBackups } from '../../activities/shoot/backups/keeper.js';
import { createInputsCache } from '../../activities/shoot/context.js';
import type { ShootDependencies, ShootSettings } from '../../activities/shoot/dependencies.js';
import { reportStoredFields } from '../../activities/shoot/fields.js';
import { updateSeedStatus } from '../../activities/shoot/seed-status.js';
import { createSeedSide, seedContextOf } from '../../activities/shoot/seed/index.js';
import { signKubeconfigRequests } from '../../activities/shoot/seed/kubeconfig-signer.js';
import type { SeedSettings } from '../../activities/shoot/seed/types.js';
import { createShootHandler } from '../../activities/shoot/handler.js';
import { serveTenants } from '../../activities/shoot/tenants/index.js';
import { createShootWaits } from '../../activities/shoot/waits.js';
import { ambientAccess } from '../../lib/kube/access.js';
import { connect } from '../../lib/kube/client.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { version } from '../../lib/about.js';
import { messageOf } from '../../lib/errors.js';
import { watchShoots } from './watches.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import type { ShootFlags } from './flags.js';

const settingsOf = (flags: ShootFlags): ShootSettings => ({
  seedName: flags['seed-name'],
  rules: {
    // Every process of one seed is the same gardenlet.
    identity: { id: `pawl-${flags['seed-name']}`, name: 'pawl', version },
    syncPeriodMs: flags['shoot-sync-period'],
    retryDurationMs: flags['shoot-retry-duration'],
    respectOverrides: flags['shoot-respect-sync-period-overwrite'],
    maintenanceOnly: flags['shoot-reconcile-in-maintenance-only'],
  },
  switches: { monitoring: flags['shoot-monitoring'], vali: flags['shoot-vali'] },
  thresholds: {
    defaultMs: flags['shoot-condition-threshold'],
    nodesMs: flags['shoot-node-condition-threshold'],
  },
  access: {
    validityMs: flags['kyma-kubeconfig-validity'],
    rotationRatio: flags['kyma-kubeconfig-rotation-ratio'],
  },
  backups: {
    intervalMs: flags['shoot-backup-interval'],
    keep: flags['shoot-backup-keep'],
    retentionMs: flags['shoot-backup-retention'],
  },
  restoreImage: flags['shoot-restore-image'],
  healthIntervalMs: flags['shoot-health-interval'],
  waitTimeoutMs: flags['shoot-wait-timeout'] || undefined,
});

const seedSettingsOf = (flags: ShootFlags): SeedSettings => ({
  apiServerPort: flags['shoot-api-server-port'],
  apiServerReplicas: flags['shoot-api-server-replicas'],
  imageRepository: flags['shoot-image-repository'],
  bypassDns: flags['shoot-bypass-dns'],
  certificateValidityMs: flags['shoot-certificate-validity'],
  extensionSevereAfterMs: flags['shoot-extension-severe-after'] || undefined,
  finalizeAfterMs: flags['shoot-finalize-after'] || undefined,
});

const seedClientOf = ({ flags, controlPlane, clientOptions }: Environment<ShootFlags>): KubeClient =>
  flags['seed-kubeconfig'] ? connect(ambientAccess(flags['seed-kubeconfig']), clientOptions) : controlPlane;

function dependenciesOf(environment: Environment<ShootFlags>): ShootDependencies {
  const { flags, controlPlane: garden, clientOptions, log } = environment;
  const seed = seedClientOf(environment);
  return {
    garden,
    seed,
    log,
    settings: settingsOf(flags),
    seedSide: createSeedSide({ garden, seed, clientOptions, settings: seedSettingsOf(flags) }),
    inputsCache: createInputsCache(),
    events: createEventRecorder(garden, log, { reporter: 'pawl', noteLength: 1024 }),
  };
}

export function worker(environment: Environment<ShootFlags>): WorkerParts {
  const deps = dependenciesOf(environment);
  return {
    handlers: { shoot: createShootHandler(deps) },
    activities: createShootActivities(deps),
    waits: createShootWaits(deps),
  };
}

export async function lead(environment: StarterEnvironment<ShootFlags>): Promise<void> {
  const { flags, controlPlane: garden, dispatcher, log, signal } = environment;
  const { seedName, rules, healthIntervalMs } = settingsOf(flags);
  const seed = seedClientOf(environment);
  const updateSeed = (): Promise<void> =>
    updateSeedStatus({
      garden,
      seed,
      seedName,
      identity: rules.identity,
      capacity: flags['seed-capacity'],
    }).catch((error: unknown) => log.warn({ error: messageOf(error) }, "could not write the Seed's status"));

  // Before the first operation, which would otherwise find the Seed not ready.
  await updateSeed();
  await watchShoots({
    garden,
    seedName,
    rules,
    dispatcher,
    log,
    signal,
    seedChanged: () => void updateSeed(),
  });
  const context = seedContextOf({ garden, seed, settings: seedSettingsOf(flags) });
  // Not awaited: a garden that refuses this watch must not keep operations from starting.
  signKubeconfigRequests(context, { seedName, log, signal }).catch(() => {});
  const reportFields = (): Promise<void> =>
    reportStoredFields(garden, seedName).catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, 'could not report stored fields that have no effect'),
    );
  const clientOptions = { ...environment.clientOptions, signal: () => signal };
  keepBackups(dependenciesOf({ ...environment, clientOptions }), environment.metrics, signal);
  serveTenants({ garden, log, signal, retryMs: healthIntervalMs });
  const timer = setInterval(() => void updateSeed().then(reportFields), healthIntervalMs).unref();
  signal.addEventListener('abort', () => clearInterval(timer));
}
