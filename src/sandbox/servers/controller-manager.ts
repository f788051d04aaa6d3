import type { KubeClient } from '../../lib/kube/types.js';
import type { Host } from '../host/host.js';
import { workloadKinds } from '../kubelet/types.js';
import { flagsOf, goEnv, startServer, type ServerProcess } from './server.js';

/**
 * `on-demand` spares a cluster its controller manager until it has a workload or a volume claim.
 * With `none` it has no kubelet either, and only stores what it is given.
 */
export type Controllers = 'at-once' | 'on-demand' | 'none';

interface Options {
  name: string;
  client: KubeClient;
  kubeconfigPath: string;
  controllers: Controllers;
}

const names = [
  ...['garbage-collector', 'namespace'],
  ...['deployment', 'replicaset', 'statefulset', 'daemonset', 'job', 'ttl-after-finished'],
  ...['horizontal-pod-autoscaler', 'pod-garbage-collector', 'serviceaccount', 'clusterrole-aggregation'],
  ...['persistentvolumeclaim-protection', 'persistentvolume-protection', 'disruption'],
];

const demandingKinds = [
  ...Object.values(workloadKinds),
  ...['PersistentVolumeClaim', 'PersistentVolume'].map((kind) => ({ apiVersion: 'v1', kind })),
];

function startManager(host: Host, { name, kubeconfigPath }: Options): Promise<ServerProcess> {
  return startServer(host, {
    name: `${name}-controller-manager`,
    command: host.binaries['kube-controller-manager'],
    args: flagsOf({
      kubeconfig: kubeconfigPath,
      controllers: names.map((each) => `${each}-controller`).join(','),
      // An autoscaler first acts after one period, by default 15 s.
      'horizontal-pod-autoscaler-sync-period': '5s',
      'leader-elect': false,
      'secure-port': 0,
      // etcd 3.4 cannot stream lists, and each attempt logs an error.
      'feature-gates': 'WatchListClient=false',
      'kube-api-qps': 200,
      'kube-api-burst': 400,
    }),
    env: goEnv,
    stopSignal: 'SIGKILL',
    // Its work is asynchronous anyway, so nothing needs to wait for it.
    isReady: () => Promise.resolve(true),
  });
}

/**
 * Runs a controller manager beside an API server, and answers that server. The manager stops and starts with
 * it, because one that has lost its server backs off for up to a minute.
 */
export async function superviseControllers(
  host: Host,
  apiServer: ServerProcess,
  options: Options,
): Promise<ServerProcess> {
  if (options.controllers === 'none') return apiServer;
  let manager: Promise<ServerProcess> | undefined;
  let [wanted, serving] = [options.controllers === 'at-once', true];

  const run = async (): Promise<void> => {
    if (!wanted || !serving || host.signal.aborted) return;
    if (manager) return (await manager).start();
    await (manager = startManager({ ...host, crashed }, options));
  };
  const runSoon = (): void =>
    void run().catch((error: Error) => host.crashed(`${options.name}-controller-manager`, error));
  // A manager that starts while its API server hangs gives up after ten seconds.
  const crashed: Host['crashed'] = (name, error) =>
    error.message.includes('failed to wait for apiserver') ? runSoon() : host.crashed(name, error);

  const demanded = new AbortController();
  const changed = (): void => {
    wanted = true;
    demanded.abort();
    runSoon();
  };
  const signal = AbortSignal.any([host.signal, demanded.signal]);
  for (const kind of wanted ? [] : demandingKinds) {
    options.client.watch(kind, { signal, metadataOnly: true, changed });
  }
  await run();

  return {
    ...apiServer,
    async stop(stopSignal) {
      serving = false;
      await Promise.all([apiServer.stop(stopSignal), manager?.then((each) => each.stop())]);
    },
    async start() {
      await apiServer.start();
      serving = true;
      await run();
    },
  };
}
