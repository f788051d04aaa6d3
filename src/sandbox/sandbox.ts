import { setMaxListeners } from 'node:events';
import { join, resolve } from 'node:path';
import { destination, pino } from 'pino';
import { controlPlaneNamespace } from '../operations/kyma/rules/names.js';
import { idOf, kinds } from '../lib/kube/objects.js';
import type { KubeClient } from '../lib/kube/types.js';
import { installCrds } from '../process/install.js';
import { findBinaries } from './host/binaries.js';
import { openFolder, type Folder } from './host/folder.js';
import type { Host } from './host/host.js';
import { assertStandardPortsFree, Ports } from './host/ports.js';
import { StandInKubelet } from './kubelet/kubelet.js';
import { asSandbox } from './kubelet/types.js';
import { startRegistry } from './registry/index.js';
import { startCluster, type Cluster, type ClusterOptions } from './servers/cluster.js';
import { startEtcd } from './servers/etcd.js';
import { startTemporal } from './servers/temporal.js';
import { startSimulated } from './simulated/fleet.js';
import type { Sandbox, StandIn } from './types.js';

export interface SandboxOptions extends Omit<ClusterOptions, 'name'> {
  dir: string;
  runtimes: number;
  /** In-memory runtimes, besides the real ones. */
  simulated?: number;
  /** Which ports Temporal takes, or `none` to go without it. */
  temporal: 'standard-ports' | 'free-ports' | 'none';
  /** More of Temporal's dynamic configuration. */
  temporalSettings?: Record<string, number | boolean>;
  standIns: StandIn[];
  /** Prepares the control plane. Default: Pawl's own CRDs. */
  install?: (client: KubeClient) => Promise<unknown>;
  /** Gives up starting. */
  signal?: AbortSignal;
  /** Called once the folder is this sandbox's own, before anything starts. */
  opened?: () => void;
  progress?: (message: string) => void;
  crashed: Host['crashed'];
}

type Servers = Pick<Sandbox, 'etcd' | 'controlPlane' | 'seeds' | 'runtimes' | 'registry' | 'temporal'>;

async function startServers(host: Host, options: SandboxOptions): Promise<Servers> {
  const { progress, install = installCrds } = options;
  const announce = async <T>(name: string, starting: Promise<T>): Promise<T> => {
    const server = await starting;
    progress?.(`${name} is up`);
    return server;
  };

  const port = await host.ports.toListenOn('registry');
  const registry = await startRegistry({ port, dir: join(host.dir, 'registry') });
  host.onStop(registry.stop);

  const etcd = startEtcd(host);
  const cluster = async (name: string, prepare?: ClusterOptions['install']): Promise<Cluster> =>
    startCluster(host, await etcd, { ...options, name, install: prepare });
  const prepareControlPlane = async (client: KubeClient): Promise<void> => {
    for (const namespace of [controlPlaneNamespace, 'istio-system']) {
      await client.apply(idOf(kinds.Namespace, namespace), asSandbox);
    }
    await install(client);
  };
  const runtimeNames = Array.from({ length: options.runtimes }, (_, index) => `runtime-${index + 1}`);
  const freePorts = options.temporal === 'free-ports';
  const [temporal, controlPlane, ...runtimes] = await Promise.all([
    options.temporal === 'none'
      ? undefined
      : announce('Temporal', startTemporal(host, { freePorts, settings: options.temporalSettings })),
    announce('control-plane', cluster('control-plane', prepareControlPlane)),
    ...runtimeNames.map((name) => announce(name, cluster(name))),
  ]);
  return { etcd: await etcd, registry, temporal, controlPlane, seeds: [controlPlane], runtimes };
}

async function startStandIns(sandbox: Sandbox, { standIns, controllers }: SandboxOptions): Promise<void> {
  const runners = sandbox.podRunners;
  runners.push(...standIns.flatMap((standIn) => standIn.podRunners?.(sandbox) ?? []));
  const clusters = controllers === 'none' ? [] : [sandbox.controlPlane, ...sandbox.runtimes];
  for (const { name, client, dir } of clusters) {
    const log = sandbox.log.child({ cluster: name });
    const kubelet = new StandInKubelet({ clusterName: name, client, dir, runners, log });
    sandbox.onStop(() => kubelet.stop());
  }
  for (const standIn of standIns) {
    await sandbox.seedOnce(standIn.name, async () => standIn.seed?.(sandbox));
    await standIn.start?.(sandbox);
    Object.assign(sandbox.runFlags, await standIn.runFlags?.(sandbox));
  }
}

const seedOnceIn =
  ({ state, save }: Folder): Sandbox['seedOnce'] =>
  async (key, seed) => {
    if (state.seeded.includes(key)) return;
    await seed();
    state.seeded.push(key);
    save();
  };

/** Starts the servers and stand-ins, but not Pawl. If that fails, nothing is left running. */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const dir = resolve(options.dir);
  const folder = await openFolder(dir);
  const ports = new Ports(folder.state.ports, folder.save);
  const cleanUps: (() => unknown)[] = [folder.release, () => ports.release()];
  const stopping = new AbortController();
  const signal = AbortSignal.any([stopping.signal, ...(options.signal ? [options.signal] : [])]);
  setMaxListeners(0, signal);

  let stopped: Promise<void> | undefined;
  const stop = (): Promise<void> =>
    (stopped ??= (async () => {
      stopping.abort();
      const errors: unknown[] = [];
      for (let cleanUp; (cleanUp = cleanUps.pop());) {
        await Promise.resolve()
          .then(cleanUp)
          .catch((error: unknown) => errors.push(error));
      }
      if (errors.length > 0) throw errors[0];
    })());

  try {
    options.opened?.();
    if (options.temporal === 'standard-ports') await assertStandardPortsFree();
    const host: Host = {
      ...{ dir, ports, signal },
      binaries: await findBinaries({ signal, progress: options.progress }),
      logFile: (name) => join(dir, 'logs', `${name}.log`),
      onStop: (cleanUp) => void cleanUps.push(cleanUp),
      crashed: (name, error) => signal.aborted || options.crashed(name, error),
    };
    options.progress?.('Starting servers');
    const sandbox: Sandbox = {
      ...host,
      ...(await startServers(host, options)),
      log: pino({ base: null }, destination({ dest: host.logFile('stand-ins'), sync: true })),
      simulated: await startSimulated(host, options.simulated ?? 0),
      podRunners: [],
      runFlags: { 'leader-elect': false },
      seedOnce: seedOnceIn(folder),
      stop,
    };
    await startStandIns(sandbox, options);
    return sandbox;
  } catch (error) {
    await stop();
    throw error;
  }
}
