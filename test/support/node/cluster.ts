// A whole Kubernetes cluster on one machine: a real kubelet, containerd, kube-proxy and CoreDNS, and every controller.
import { generateKeyPairSync } from 'node:crypto';
import { join } from 'node:path';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { createAuthority, issue } from '../../../src/lib/pki/index.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { kubeconfigFor } from '../../../src/sandbox/servers/cluster-credentials.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { output, type RunOptions } from '../cli.js';
import { pauseImage } from './images.js';
import { type Addresses, type Machine, startMachine } from './machine.js';
import type { Programs } from './programs.js';

export const apiPort = 6443;
const registryPort = 5000;
const services = { range: '10.202.0.0/24', kubernetes: '10.202.0.1' };
const kubeconfigFile = 'admin.kubeconfig';

/** Linked machines have different ranges. The first one's is 10.201.0.0/24. */
export const podRangeOf = ({ address }: Machine) => `10.201.${Number(address.split('.').pop()) - 1}.0/24`;

/** What a kubelet needs in a test machine. */
export const kubeletInMachine = {
  featureGates: { KubeletInUserNamespace: true },
  ...{ cgroupsPerQOS: false, enforceNodeAllocatable: [], failCgroupV1: false, failSwapOn: false },
  ...{ oomScoreAdj: 0, volumePluginDir: '/var/lib/volumes' },
  // The disk is this machine's, however full.
  ...{ evictionHard: { 'nodefs.available': '0%' }, imageGCHighThresholdPercent: 100 },
  // It also decides how soon a mounted Secret follows a change.
  syncFrequency: '5s',
};

export interface NodeOptions extends Addresses {
  name: string;
  /** The loopback port of the registry that holds every image, whatever host its name has. */
  registry: number;
  /** Names that resolve to the node, in pods too. */
  names?: string[];
  /** More names and addresses for the API server's certificate. */
  served?: { dnsNames?: string[]; ips?: string[] };
  /** A folder of `rootInside` for containerd. One that an earlier node has left spares the unpacking of images. */
  imageStore?: string;
}

async function writeCredentials({ write, address }: Machine, { name, served }: NodeOptions) {
  const lifetimeMs = 86_400_000;
  const ca = await createAuthority({ commonName: name, lifetimeMs });
  const pairs = {
    ca,
    admin: await issue(ca, { commonName: 'admin', organizations: ['system:masters'], lifetimeMs }),
    server: await issue(ca, {
      dnsNames: ['localhost', 'kubernetes.default.svc', ...(served?.dnsNames ?? [])],
      ips: [loopback, address, services.kubernetes, ...(served?.ips ?? [])],
      lifetimeMs,
    }),
  };
  for (const [file, { certificate, key }] of Object.entries(pairs)) {
    await write(`${file}.crt`, certificate);
    await write(`${file}.key`, key);
  }
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  await write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
}

export async function startContainerd(
  machine: Machine,
  { debian }: Programs,
  { registry, imageStore: root = '/var/lib/containerd' }: Pick<NodeOptions, 'registry' | 'imageStore'>,
  podRange = podRangeOf(machine),
) {
  await machine.offer(registryPort, registry);
  const ipam = { type: 'host-local', subnet: podRange, routes: [{ dst: '0.0.0.0/0' }] };
  await machine.write(
    'cni/pods.conflist',
    JSON.stringify({ cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'ptp', ipam }] }),
  );
  // A user namespace may not do what the first four settings turn off.
  const config = `
    version = 2
    root = "${root}"
    [plugins."io.containerd.grpc.v1.cri"]
      disable_cgroup = true
      disable_apparmor = true
      disable_hugetlb_controller = true
      restrict_oom_score_adj = true
      sandbox_image = "${pauseImage}"
      cni = { bin_dir = "${debian}/usr/lib/cni", conf_dir = "${machine.dir}/cni" }
      registry.mirrors."*".endpoint = ["http://${loopback}:${registryPort}"]
    [plugins."io.containerd.internal.v1.opt"]
      path = "/var/lib/containerd-opt"`;
  machine.start('containerd', 'containerd', ['--config', await machine.write('containerd.toml', config)]);
}

function startApiServer(machine: Machine) {
  const etcd = `http://${loopback}:2379`;
  machine.start('etcd', 'etcd', flagsOf({ 'unsafe-no-fsync': true, 'election-timeout': 500 }));
  const flags = {
    'etcd-servers': etcd,
    'advertise-address': machine.address,
    'secure-port': apiPort,
    'service-cluster-ip-range': services.range,
    'tls-cert-file': 'server.crt',
    'tls-private-key-file': 'server.key',
    'client-ca-file': 'ca.crt',
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': 'accounts.key',
    'service-account-signing-key-file': 'accounts.key',
    'allow-privileged': true,
  };
  return machine.start('apiserver', 'kube-apiserver', flagsOf(flags));
}

async function startComponents(machine: Machine) {
  const config = (kind: string, apiVersion: string, fields: object) =>
    machine.write(`${kind}.json`, JSON.stringify({ apiVersion, kind, ...fields }));
  const alone = { kubeconfig: kubeconfigFile, 'leader-elect': false, 'secure-port': 0 };
  machine.start('scheduler', 'kube-scheduler', flagsOf(alone));
  machine.start(
    'controller-manager',
    'kube-controller-manager',
    flagsOf({
      ...{ ...alone, 'feature-gates': 'WatchListClient=false', 'flex-volume-plugin-dir': '/var/lib/volumes' },
      ...{
        'root-ca-file': 'ca.crt',
        'cluster-signing-cert-file': 'ca.crt',
        'cluster-signing-key-file': 'ca.key',
      },
    }),
  );

  const proxy = await config('KubeProxyConfiguration', 'kubeproxy.config.k8s.io/v1alpha1', {
    ...{
      mode: 'nftables',
      clusterCIDR: podRangeOf(machine),
      clientConnection: { kubeconfig: kubeconfigFile },
    },
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
    oomScoreAdj: 0,
  });
  machine.start('kube-proxy', 'kube-proxy', ['--config', proxy]);

  const corefile = `.:53 {
    bind ${machine.address}
    hosts hosts {
      ttl 5
      fallthrough
    }
    kubernetes cluster.local . {
      kubeconfig ${kubeconfigFile}
    }
  }`;
  machine.start('coredns', 'coredns', ['-conf', await machine.write('Corefile', corefile)]);

  const kubelet = await config('KubeletConfiguration', 'kubelet.config.k8s.io/v1beta1', {
    ...kubeletInMachine,
    resolvConf: '',
    ...{ clusterDNS: [machine.address], clusterDomain: 'cluster.local' },
    // Only the API server, on the same machine, can call it.
    address: machine.address,
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
  });
  const flags = { config: kubelet, kubeconfig: kubeconfigFile, 'node-ip': machine.address };
  return machine.start('kubelet', 'kubelet', flagsOf(flags));
}

/** Resolves once the API server answers. Pods start a few seconds later, when `ready` resolves. */
export async function startNodeCluster(programs: Programs, options: NodeOptions) {
  const machine = await startMachine(programs, options.names, options);
  await writeCredentials(machine, options);
  const kubeconfigAt = (host: string, port: number) =>
    kubeconfigFor(machine.dir, { name: options.name, server: `https://${host}:${port}`, user: 'admin' });
  await machine.write(kubeconfigFile, await kubeconfigAt(loopback, apiPort));
  const port = await machine.reach(apiPort);
  const kubeconfig = await kubeconfigAt(loopback, port);
  const kubeconfigPath = await machine.write('outside.kubeconfig', kubeconfig);
  const client = connect(accessFromText(kubeconfig), { timeoutMs: 60_000 });

  await startContainerd(machine, programs, options);
  await startApiServer(machine).waitUntil(() => client.request({ path: '/readyz' }).then(() => true));
  const kubelet = await startComponents(machine);
  const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'node' } };
  const ready = kubelet.waitUntil(async () => {
    const { spec, status } = await client.get(node);
    return !spec.taints && status.conditions.some((each) => each.type === 'Ready' && each.status === 'True');
  });
  // Whoever awaits it hears of the failure.
  ready.catch(() => {});

  return {
    ...machine,
    ...{ client, port, kubeconfig, kubeconfigPath, kubeconfigAt, ready },
    kubectl: (args: string[], given: RunOptions = {}) =>
      output('kubectl', ['--kubeconfig', kubeconfigPath, '--cache-dir', join(machine.dir, 'kube'), ...args], {
        ...given,
        env: programs.env,
      }),
    /** A port on this machine's loopback that leads to a Service, through kube-proxy. */
    async reachService(name: string, namespace: string, servicePort: number) {
      const { spec } = await client.get({ apiVersion: 'v1', kind: 'Service', metadata: { name, namespace } });
      return machine.reach(servicePort, spec.clusterIP);
    },
    async stop() {
      await client.close();
      await machine.stop();
    },
  };
}

export type NodeCluster = Awaited<ReturnType<typeof startNodeCluster>>;
