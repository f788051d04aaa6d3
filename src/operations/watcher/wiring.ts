import { createEventRecorder } from '../../activities/runner/events.js';
import {
  createAuthorityActivities,
  createAuthorityHandler,
} from '../../activities/watcher/authority-handler.js';
import { createAuthority } from '../../activities/watcher/authority.js';
import { createBuiltinIssuer } from '../../activities/watcher/builtin-issuer.js';
import { createExternalIssuer } from '../../activities/watcher/external-issuer.js';
import { createGatedRotationActivities } from '../../activities/watcher/gated-rotation.js';
import type { Issuer } from '../../activities/watcher/issuer.js';
import { renewByDeletion, renewThroughIssuer } from '../../activities/watcher/rotation.js';
import { createRoutes } from '../../activities/watcher/routes.js';
import { assembleRuntimeWatcher } from '../../activities/watcher/runtime-watcher.js';
import { readAuthoritySecrets, trustOf, type Trust } from '../../activities/watcher/trust.js';
import type { RuntimeWatcher } from '../../activities/watcher/types.js';
import { runtimeKymaId } from '../kyma/rules/runtime-objects.js';
import { gatewaySecretId, rootSecretId } from './rules/names.js';
import { parseAddress } from '../../lib/address.js';
import { createFollowUp, type FollowUpOptions } from './listener/follow-up.js';
import { createHandler } from './listener/handler.js';
import { notingReports } from './listener/heard.js';
import { createListenerMetrics } from './listener/metrics.js';
import { manifestRoutes, shardRoutes, type Routes } from './listener/routes.js';
import { startListener } from './listener/server.js';
import { registerWatcherAlarms } from './metrics.js';
import { kymaRefOf, watchKymas } from './kymas.js';
import { watchWatcherInputs } from './watches.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import { createRuntimes } from '../kyma/runtimes.js';
import { readWatcherSettings, type WatcherSettings } from './settings.js';
import type { KymaFlags } from '../kyma/flags.js';
import { cachedControlPlane, readLeaseHolder } from '../kyma/sources.js';
import { lifecycleManagerRuns } from '../../engine/lease.js';
import { serviceAt } from './flags.js';
import { keepShardRoutes } from './shard-route.js';

function issuerFor({ controlPlane, flags }: Environment<KymaFlags>, all: WatcherSettings): Issuer {
  const { issuerApi: api, certificates: settings } = all;
  const { scheme } = all.authority;
  if (!api) {
    return createBuiltinIssuer({
      controlPlane,
      settings,
      scheme,
      authority: createAuthority(controlPlane, all.authority),
    });
  }
  const deps = { controlPlane, api, settings };
  const legacyAuthority = { name: flags['ca-cert-name'], cacheTtlMs: flags['ca-cert-cache-ttl'] };
  const rotation = scheme === 'legacy' ? renewByDeletion(deps, legacyAuthority) : renewThroughIssuer(deps);
  const readTrust = async (): Promise<Trust> =>
    trustOf(await readAuthoritySecrets(controlPlane, scheme), scheme);
  return createExternalIssuer({ ...deps, rotation, readTrust });
}

/** The watcher's side of the Kyma operation. */
export async function createRuntimeWatcher(environment: Environment<KymaFlags>): Promise<RuntimeWatcher> {
  const settings = await readWatcherSettings(environment);
  return assembleRuntimeWatcher({
    controlPlane: environment.controlPlane,
    authority: createAuthority(environment.controlPlane, settings.authority),
    issuer: issuerFor(environment, settings),
    scheme: settings.authority.scheme,
    watcherNamespace: settings.namespace,
    certificateNamespace: settings.certificates.namespace,
    settings: settings.runtime,
    isGated: async () =>
      !environment.flags.shard || !lifecycleManagerRuns(await readLeaseHolder(environment)),
  });
}

const routesOf = (
  { controlPlane, flags, log }: Environment<KymaFlags>,
  settings: WatcherSettings,
): ReturnType<typeof createRoutes> =>
  createRoutes({
    controlPlane,
    events: createEventRecorder(controlPlane, log),
    contract: settings.runtime.contract,
    gatewayNamespace: flags['istio-gateway-namespace'],
    watcherNamespace: settings.namespace,
    meshIsOptional: flags['listener-address'] !== '',
    shard: flags.shard ? { name: flags.shard, service: serviceAt(flags['listener-service']) } : undefined,
  });

export async function worker(environment: Environment<KymaFlags>): Promise<WorkerParts> {
  const { controlPlane } = environment;
  const settings = await readWatcherSettings(environment);
  const authority = createAuthority(controlPlane, settings.authority);
  const ca = createAuthorityHandler({
    controlPlane,
    authority,
    settings: settings.authority,
  });
  const rotation = createGatedRotationActivities({
    controlPlane,
    authority,
    runtimes: createRuntimes(environment),
    issuer: issuerFor(environment, settings),
    namespace: settings.namespace,
    syncNamespace: settings.runtime.syncNamespace,
  });
  const routes = routesOf(environment, settings);
  return {
    handlers: { ca, watcher: routes.handler },
    activities: { ...createAuthorityActivities(authority), ...rotation, ...routes.activities },
  };
}

/** Tells one state of a runtime's own Kyma from the next, by its metadata alone. */
function lookAtRuntimeKyma(environment: Environment<KymaFlags>): FollowUpOptions['look'] {
  const runtimes = createRuntimes(environment, cachedControlPlane(environment));
  return async (ref) => {
    const kyma = await (await runtimes.require(ref)).client.get(runtimeKymaId, { metadataOnly: true });
    return `${kyma?.metadata.uid}/${kyma?.metadata.generation}`;
  };
}

export async function serve(environment: StarterEnvironment<KymaFlags>): Promise<void> {
  const { controlPlane, flags, dispatcher, signal, log } = environment;
  const { namespace, authority } = await readWatcherSettings(environment);
  const metrics = createListenerMetrics(environment.metrics);
  const secret = authority.scheme === 'legacy' ? rootSecretId : gatewaySecretId;
  const tls = flags['listener-mtls'] ? { controlPlane, secret } : undefined;

  async function listen(
    bindAddress: string,
    routes: Routes,
    passes: Omit<FollowUpOptions, 'signal'>,
  ): Promise<void> {
    const address = parseAddress(bindAddress);
    if (!address) return;
    const followUp = createFollowUp({ ...passes, signal });
    const handler = createHandler({ routes, accept: (kyma) => followUp(kymaRefOf(kyma)), metrics, log });
    await startListener(handler, { address, tls, signal, log });
  }

  const kymas = await watchKymas({ ...environment, namespace, shard: flags.shard });
  const deps = { kymas, pinDomains: flags['enable-domain-name-pinning'] };
  await listen(
    flags['kyma-skr-listener-bind-address'],
    shardRoutes(deps, { shard: flags.shard, controlPlane, namespace }),
    {
      dispatcher: notingReports(environment, kymas),
      look: lookAtRuntimeKyma(environment),
    },
  );
  if (flags.given('manifest-skr-listener-bind-address')) {
    await listen(flags['manifest-skr-listener-bind-address'], manifestRoutes(deps, controlPlane), {
      dispatcher,
    });
  }
}

export async function lead(environment: StarterEnvironment<KymaFlags>): Promise<void> {
  const { flags } = environment;
  const settings = await readWatcherSettings(environment);
  const view = await watchWatcherInputs({
    ...environment,
    ...settings,
    shard: flags.shard,
    contract: settings.runtime.contract,
    authorityCertificateName: flags['ca-cert-name'],
  });
  if (flags.shard)
    keepShardRoutes(environment, settings.namespace, routesOf(environment, settings).configure);
  registerWatcherAlarms(environment.metrics, view, {
    scheme: settings.authority.scheme,
    renewBufferMs: flags['self-signed-cert-renew-buffer'],
    expiryWindowMs: flags['istio-gateway-server-cert-expiry-window'],
  });
}
