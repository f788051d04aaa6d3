import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { accessFromText } from '../../lib/kube/access.js';
import { connect } from '../../lib/kube/client.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { Host } from '../host/host.js';
import { loopback, serviceRangeOf } from '../host/ports.js';
import { standInNodes } from '../kubelet/nodes.js';
import { asSandbox } from '../kubelet/types.js';
import { enableAudit, isWrite, readAudit, type AuditedRequest } from './audit.js';
import { ensureCredentials, kubeconfigFor, pawlBinding } from './cluster-credentials.js';
import { superviseControllers, type Controllers } from './controller-manager.js';
import type { Etcd } from './etcd.js';
import { flagsOf, goEnv, startServer, type ServerProcess } from './server.js';

export interface ClusterOptions {
  name: string;
  controllers: Controllers;
  /** Record Pawl's requests, for `requests` and `writes`. */
  audit?: boolean;
  apiServerArgs?: string[];
  /** Installs CRDs. It runs before the garbage collector, which notices later kinds only every 30 s. */
  install?: (client: KubeClient) => Promise<unknown>;
}

/** A real API server. The methods of `Server` act on it. */
export interface Cluster extends ServerProcess {
  name: string;
  dir: string;
  url: string;
  serviceRange: string;
  /** The administrator's client and kubeconfig. */
  client: KubeClient;
  kubeconfig: string;
  kubeconfigPath: string;
  /** The same rights under the user name `pawl`. */
  pawlKubeconfig: string;
  pawlKubeconfigPath: string;
  /** Every finished request of the user `pawl` so far. */
  requests(): Promise<AuditedRequest[]>;
  /** Those of them that were writes, dry runs and refused ones included. */
  writes(): Promise<AuditedRequest[]>;
}

/** These leave work to a controller. Stand-in nodes send no heartbeats, so the node controller never runs. */
const pluginsWithout = (controllers: Controllers): string[] => [
  'TaintNodesByCondition',
  ...(controllers === 'none' ? ['ServiceAccount', 'StorageObjectInUseProtection'] : []),
];

function apiServerFlags(pki: string, port: number, controllers: Controllers): string[] {
  return flagsOf({
    'bind-address': loopback,
    'advertise-address': loopback,
    'secure-port': port,
    'service-cluster-ip-range': serviceRangeOf(port),
    // Endpoints refuse a loopback address.
    'endpoint-reconciler-type': 'none',
    'tls-cert-file': join(pki, 'server.crt'),
    'tls-private-key-file': join(pki, 'server.key'),
    'client-ca-file': join(pki, 'ca.crt'),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': join(pki, 'service-accounts.key'),
    'service-account-signing-key-file': join(pki, 'service-accounts.key'),
    'disable-admission-plugins': pluginsWithout(controllers).join(','),
    'allow-privileged': true,
    profiling: false,
  });
}

export async function startCluster(host: Host, etcd: Etcd, options: ClusterOptions): Promise<Cluster> {
  const { name } = options;
  const dir = join(host.dir, 'clusters', name);
  const pki = join(dir, 'pki');
  const port = await host.ports.toListenOn(name);
  const url = `https://${loopback}:${port}`;

  await ensureCredentials(pki, name);
  const kubeconfig = await kubeconfigFor(pki, { name, server: url, user: 'admin' });
  const pawlKubeconfig = await kubeconfigFor(pki, { name, server: url, user: 'pawl' });
  const kubeconfigPath = join(host.dir, `${name}.kubeconfig`);
  const pawlKubeconfigPath = join(dir, 'pawl.kubeconfig');
  await writeFile(kubeconfigPath, kubeconfig, { mode: 0o600 });
  await writeFile(pawlKubeconfigPath, pawlKubeconfig, { mode: 0o600 });

  const client = connect(accessFromText(kubeconfig), { timeoutMs: 60_000 });
  host.onStop(() => client.close());
  const answers = (path: string): Promise<boolean> =>
    client.request({ path, timeoutMs: 5000 }).then(() => true);
  const apiServer = await startServer(host, {
    name: `${name}-apiserver`,
    command: host.binaries['kube-apiserver'],
    args: [
      ...apiServerFlags(pki, port, options.controllers),
      ...flagsOf({ 'etcd-servers': etcd.url, 'etcd-prefix': `/${name}` }),
      ...(options.audit ? await enableAudit(dir) : []),
      ...(options.apiServerArgs ?? []),
    ],
    env: goEnv,
    stopSignal: 'SIGKILL',
    isReady: async () => (await answers('/readyz')) && answers('/api/v1/namespaces/default'),
  });

  for (const object of [pawlBinding, ...standInNodes()]) {
    if (!(await client.get(object))) await client.create(object, asSandbox);
  }
  await options.install?.(client);
  const { controllers } = options;

  return {
    ...(await superviseControllers(host, apiServer, { name, client, kubeconfigPath, controllers })),
    ...{ name, dir, url, client, kubeconfig, kubeconfigPath, pawlKubeconfig, pawlKubeconfigPath },
    serviceRange: serviceRangeOf(port),
    requests: () => readAudit(dir),
    writes: async () => (await readAudit(dir)).filter(isWrite),
  };
}
