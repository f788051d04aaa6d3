import { taskQueueOf } from '../engine/shards.js';
import { readFile } from 'node:fs/promises';
import { setFlagsFromString } from 'node:v8';
import { isRolloutRecord, writeFreezeReader, writeGuard } from '../activities/runner/freeze.js';
import { activityUserAgent } from '../activities/runner/user-agent.js';
import { controlPlaneNamespace } from '../operations/kyma/rules/names.js';
import { WatchCache } from '../engine/cache/watch-cache.js';
import { enabledOperations, leaseShardOf, unservedKinds } from './operations.js';
import { ambientAccess } from '../lib/kube/access.js';
import { connect } from '../lib/kube/client.js';
import type { KubeClient } from '../lib/kube/types.js';
import { messageOf, PawlError } from '../lib/errors.js';
import { aborted, within } from '../lib/timing.js';
import { serveEndpoints } from './endpoints.js';
import type { Flags } from './flags/index.js';
import type { Host, Role, Running } from './host.js';
import { exitCodes, exitWith } from './lifetime.js';
import type { ProcessLogger } from './logging.js';
import { countRequests, createRegistry } from './metrics/registry.js';
import { onceTemporalIsUp, openTemporal } from '../engine/temporal/connection.js';
import { claimNamespace, keepClaim, readControlPlaneId } from './temporal/installation.js';
import { keepCredentialsFresh } from './temporal/renewal.js';
import { registerSearchAttributes } from '../engine/temporal/search-attributes.js';

/** Together they stay under the ten seconds that Lifecycle Manager's pod allows for termination. */
const drainMs = 7000;
const releaseMs = 2000;

export const podNamespace = (): Promise<string> =>
  readFile('/var/run/secrets/kubernetes.io/serviceaccount/namespace', 'utf8').then(
    (namespace) => namespace.trim(),
    () => controlPlaneNamespace,
  );

async function assertKindsServed(client: KubeClient, flags: Flags): Promise<void> {
  const missing = await unservedKinds(client, flags);
  if (missing.length === 0) return;
  throw new PawlError(
    'UnknownKind',
    `the control plane does not serve ${missing.join(', ')}. Install the CRDs ("pawl install" has Pawl's own) or turn the feature off`,
  );
}

async function createHost(
  flags: Flags,
  log: ProcessLogger,
  signal: AbortSignal,
): Promise<Omit<Host, 'controlPlaneId' | 'notReady'>> {
  const metrics = createRegistry();
  if (flags.shard) metrics.setDefaultLabels({ pawl_shard: flags.shard });
  const observe = countRequests(metrics);
  const access = ambientAccess(flags.kubeconfig);
  const limits = { qps: flags['k8s-client-qps'], burst: flags['k8s-client-burst'] };
  const reader = connect(access, { observe, ...limits });
  const cache = new WatchCache(reader, signal);
  const writeFreeze = writeFreezeReader(cache, reader);
  const leaseNamespace = flags['leader-election-namespace'] || (await podNamespace());
  return {
    flags,
    log,
    metrics,
    signal,
    writeFreeze,
    temporal: openTemporal(),
    wirings: await Promise.all(enabledOperations(flags).map((operation) => operation.load())),
    environment(requestSignal) {
      const clientOptions = {
        observe,
        beforeWrite: writeGuard(writeFreeze),
        signal: requestSignal,
        userAgent: activityUserAgent,
      };
      const controlPlane = connect(access, {
        ...clientOptions,
        ...limits,
        connections: 64,
        beforeWrite: writeGuard(writeFreeze, isRolloutRecord),
      });
      return { flags, log, metrics, controlPlane, cache, clientOptions, leaseNamespace };
    },
    lease: {
      client: connect(access, {
        observe,
        timeoutMs: Math.min(15_000, flags['leader-election-renew-deadline'] / 2),
      }),
      namespace: leaseNamespace,
      shard: leaseShardOf(flags),
    },
  };
}

/** Runs the roles until the signal aborts or one of them fails, and then exits the process. */
export async function runRoles(
  roles: Role[],
  flags: Flags,
  log: ProcessLogger,
  signal: AbortSignal,
): Promise<never> {
  // V8 would let the heap reach four times what is live, and what is live grows with the fleet.
  setFlagsFromString('--heap-growing-percent=100');
  const running: Running[] = [];
  const failWith =
    (code: number, message: string) =>
    (error: unknown): void => {
      if (!signal.aborted) exitWith(log, code, message, error);
      if (error !== signal.reason) log.warn({ error: messageOf(error) }, 'failed while stopping');
    };

  async function start(): Promise<void> {
    const host = await createHost(flags, log, signal);
    let starting = 'starting';
    const notReady = (reason: string): void => void (starting = reason);
    void keepCredentialsFresh(host);
    await serveEndpoints(flags, host.metrics, async () => {
      if (signal.aborted) return 'stopping';
      const problem = await host.temporal.check(2000).then(() => undefined, messageOf);
      return problem ?? (running.length < roles.length ? starting : undefined);
    });
    await assertKindsServed(host.lease.client, flags);
    const controlPlaneId = await readControlPlaneId(host.lease.client);
    const installation = {
      ...{ client: host.temporal.client, taskQueue: taskQueueOf(flags) },
      ...{ controlPlane: host.lease.client, controlPlaneId, leaseNamespace: host.lease.namespace },
    };
    // Before the election: a Pawl that cannot work must not take the Lease.
    await onceTemporalIsUp(host, () => claimNamespace(installation), notReady);
    await onceTemporalIsUp(host, () => registerSearchAttributes(host.temporal), notReady);
    notReady('starting');
    void keepClaim(installation, host).catch(failWith(exitCodes.failed, 'failed while running'));
    for (const role of roles) {
      signal.throwIfAborted();
      const { stopped, release } = await role({ ...host, controlPlaneId, notReady });
      running.push({ stopped: stopped.catch(failWith(exitCodes.failed, 'failed while running')), release });
    }
    log.info({ features: enabledOperations(flags).map(({ name }) => name) }, 'started');
  }

  void start().catch(failWith(exitCodes.startFailed, 'could not start'));
  await aborted(signal);

  await within<unknown>(drainMs, Promise.all(running.map(({ stopped }) => stopped)), () =>
    log.warn({}, 'leaving unfinished work to the next worker'),
  );
  const released = Promise.all(running.map(async ({ release }) => release?.())).catch((error: unknown) =>
    log.warn({ error: messageOf(error) }, 'could not release the Lease'),
  );
  await within<unknown>(releaseMs, released, () => log.warn({}, 'could not release the Lease in time'));
  log.info({}, 'stopped');
  process.exit(exitCodes.stopped);
}
