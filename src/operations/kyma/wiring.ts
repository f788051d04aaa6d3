import { createKymaHandler } from '../../activities/kyma/handler.js';
import { createKymaActivities, createKymaWaits } from '../../activities/kyma/index.js';
import { Parts } from '../../activities/kyma/parts.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import { kymaDepsOf } from './deps.js';
import type { KymaFlags } from './flags.js';
import { serveStates } from './klm-compat/fleet.js';
import { keepSeriesClean } from './klm-compat/series-cleanup.js';
import { dropStoredVersions } from './klm-compat/stored-versions.js';
import { registerVersions } from './metrics.js';
import { createRuntimes } from './runtimes.js';
import { settingsOf } from './settings.js';
import { cachedControlPlane, kymaSourceOf, manifestSourceOf } from './sources.js';
import { KymaTriggers } from './watches.js';

export async function worker(environment: Environment<KymaFlags>): Promise<WorkerParts> {
  const deps = await kymaDepsOf(environment);
  const parts = new Parts(deps);
  keepSeriesClean(environment, deps.settings.scope);
  return {
    handlers: { kyma: createKymaHandler(deps, parts) },
    activities: createKymaActivities(deps, parts),
    waits: createKymaWaits(deps),
  };
}

export async function lead(environment: StarterEnvironment<KymaFlags>): Promise<void> {
  const { flags, cache, controlPlane, dispatcher, log, metrics } = environment;
  const settings = settingsOf(flags);
  const runtimes = createRuntimes(environment, cachedControlPlane(environment));
  dispatcher.probeWith('kyma', (ref) => runtimes.require(ref));
  if (!flags.shard) void dropStoredVersions(controlPlane, flags['drop-crd-stored-version-map'], log);
  registerVersions(metrics, cache.watch(kymaSourceOf(settings)), cache.watch(manifestSourceOf(settings)));
  await Promise.all([
    new KymaTriggers({ ...environment, settings }).start(),
    serveStates(environment, settings),
  ]);
}
