// The controller manager and the scheduler: both are clients of the API server, and set up alike.
import type { KubeObject } from '../../../../lib/kube/types.js';
import { httpsUrlOf } from './addresses.js';
import { isWorkerless, type ShootDescription } from './description.js';
import { kubeconfigOf, type Kubeconfig } from './kubeconfig.js';
import { asFlags, mounted, workloadOf, type Rendering } from './pod.js';
import { controllerGates } from './settings/index.js';

const kubeconfigPath = mounted('config', 'kubeconfig');

/** Controllers of the workload APIs, of nodes and of volumes. */
const nodeControllers = [
  'attachdetach',
  'cronjob',
  'daemonset',
  'deployment',
  'disruption',
  'ephemeral-volume',
  'horizontalpodautoscaling',
  'job',
  'nodeipam',
  'nodelifecycle',
  'persistentvolume-binder',
  'persistentvolume-expander',
  'podgc',
  'replicaset',
  'replicationcontroller',
  'statefulset',
  'ttl',
  'ttl-after-finished',
];

/** The kubeconfig refers to mounted files instead of embedding them, so it holds no secret itself. */
export const controllerKubeconfig = (apiServerPort: number): Kubeconfig =>
  kubeconfigOf({
    servers: [
      { name: 'shoot', url: httpsUrlOf('kube-apiserver', apiServerPort), tlsServerName: 'kube-apiserver' },
    ],
    trust: { 'certificate-authority': mounted('ca', 'bundle.crt') },
    user: { 'client-certificate': mounted('client', 'tls.crt'), 'client-key': mounted('client', 'tls.key') },
  });

export const schedulerConfiguration = {
  apiVersion: 'kubescheduler.config.k8s.io/v1',
  kind: 'KubeSchedulerConfiguration',
  clientConnection: { kubeconfig: kubeconfigPath },
  enableProfiling: false,
};

function controllerDeployment(
  name: 'kube-controller-manager' | 'kube-scheduler',
  port: number,
  rendering: Rendering,
  args: string[],
): KubeObject {
  const serving = asFlags({
    'secure-port': port,
    'tls-cert-file': mounted('server', 'tls.crt'),
    'tls-private-key-file': mounted('server', 'tls.key'),
    'authentication-kubeconfig': kubeconfigPath,
    'authorization-kubeconfig': kubeconfigPath,
  });
  return workloadOf(name, rendering, {
    name,
    tag: `v${rendering.shoot.version}`,
    args: [...serving, ...args],
    ports: { https: port },
    probes: { port, scheme: 'HTTPS', live: '/healthz', ready: '/healthz' },
    requests: { cpu: '50m', memory: '128Mi' },
  });
}

const signerFlags = (signer: string, volume: string): string[] =>
  asFlags({
    [`cluster-signing-${signer}-cert-file`]: mounted(volume, 'ca.crt'),
    [`cluster-signing-${signer}-key-file`]: mounted(volume, 'ca.key'),
  });

const nodeFlags = ({ networking: { pods } }: ShootDescription): string[] => [
  ...signerFlags('kubelet-client', 'client-signer'),
  ...signerFlags('kubelet-serving', 'kubelet-signer'),
  ...(pods ? asFlags({ 'allocate-node-cidrs': true, 'cluster-cidr': pods }) : []),
];

export function controllerManagerDeployment(rendering: Rendering): KubeObject {
  const { shoot } = rendering;
  const disabled = isWorkerless(shoot) ? nodeControllers.map((controller) => `-${controller}`) : [];
  return controllerDeployment('kube-controller-manager', 10257, rendering, [
    ...asFlags({
      kubeconfig: kubeconfigPath,
      'cluster-name': shoot.technicalId,
      'service-cluster-ip-range': shoot.networking.services,
      'root-ca-file': mounted('ca', 'bundle.crt'),
      'service-account-private-key-file': mounted('service-account-key', 'id_rsa'),
      'use-service-account-credentials': true,
      'cluster-signing-duration': '720h',
      controllers: ['*', 'bootstrapsigner', 'tokencleaner', ...disabled].join(','),
      profiling: false,
      ...controllerGates(shoot, 'kubeControllerManager'),
    }),
    ...signerFlags('kube-apiserver-client', 'client-signer'),
    ...signerFlags('legacy-unknown', 'client-signer'),
    ...(isWorkerless(shoot) ? [] : nodeFlags(shoot)),
  ]);
}

export const schedulerDeployment = (rendering: Rendering): KubeObject =>
  controllerDeployment(
    'kube-scheduler',
    10259,
    rendering,
    asFlags({
      config: mounted('config', 'config.yaml'),
      ...controllerGates(rendering.shoot, 'kubeScheduler'),
    }),
  );
