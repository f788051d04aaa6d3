import type { KubeObject } from '../../../../lib/kube/types.js';
import { idOf, kinds } from '../../../../lib/kube/objects.js';
import { apiHostOf } from '../names.js';
import { aggregator } from './certificates.js';
import { isWorkerless, type ShootDescription } from './description.js';
import { etcdUrl } from './etcd.js';
import { asFlags, mounted, serviceOf, workloadOf, type Rendering } from './pod.js';
import { requestedReplicasKey } from './replicas.js';
import { issuersOf } from './settings/issuers.js';

const name = 'kube-apiserver';
const securePort = 8443;

const workloadApis = ['apps/v1', 'autoscaling/v2', 'batch/v1', 'policy/v1', 'storage.k8s.io/v1/csinodes'];

export const apiServiceId = (namespace: string): KubeObject => idOf(kinds.Service, name, namespace);

export const apiService = (namespace: string, port: number): KubeObject =>
  serviceOf(name, apiServiceId(namespace), 'LoadBalancer', { name, port, targetPort: securePort });

const commonFlags = (shoot: ShootDescription): string[] =>
  asFlags({
    'secure-port': securePort,
    'advertise-address': '$(POD_IP)',
    // A pod's address in the seed means nothing inside the shoot.
    'endpoint-reconciler-type': 'none',
    'external-hostname': apiHostOf((shoot.externalDomain ?? shoot.internalDomain).domain),
    'service-cluster-ip-range': shoot.networking.services,
    'etcd-servers': etcdUrl,
    'etcd-cafile': mounted('ca-etcd', 'bundle.crt'),
    'etcd-certfile': mounted('etcd-client', 'tls.crt'),
    'etcd-keyfile': mounted('etcd-client', 'tls.key'),
    'encryption-provider-config': mounted('encryption', 'encryption-configuration.yaml'),
    'tls-cert-file': mounted('server', 'tls.crt'),
    'tls-private-key-file': mounted('server', 'tls.key'),
    'client-ca-file': mounted('ca-client', 'bundle.crt'),
    'enable-bootstrap-token-auth': true,
    'service-account-issuer': issuersOf(shoot),
    'service-account-signing-key-file': mounted('service-account-key', 'id_rsa'),
    'service-account-key-file': mounted('service-account-key', 'id_rsa'),
    'requestheader-client-ca-file': mounted('ca-front-proxy', 'bundle.crt'),
    'requestheader-allowed-names': aggregator.request.commonName,
    'requestheader-username-headers': 'X-Remote-User',
    'requestheader-group-headers': 'X-Remote-Group',
    'requestheader-extra-headers-prefix': 'X-Remote-Extra-',
    'proxy-client-cert-file': mounted('aggregator', 'tls.crt'),
    'proxy-client-key-file': mounted('aggregator', 'tls.key'),
    // Open watches would otherwise keep a replaced pod for a minute.
    'shutdown-watch-termination-grace-period': '5s',
    'shutdown-send-retry-after': true,
    profiling: false,
  });

const workerlessFlags = asFlags({
  'authorization-mode': 'RBAC',
  'runtime-config': workloadApis.map((api) => `${api}=false`).join(','),
});

const nodeFlags = asFlags({
  'authorization-mode': 'Node,RBAC',
  'enable-admission-plugins': 'NodeRestriction',
  'allow-privileged': true,
  'kubelet-certificate-authority': mounted('ca-kubelet', 'bundle.crt'),
  'kubelet-client-certificate': mounted('kubelet-client', 'tls.crt'),
  'kubelet-client-key': mounted('kubelet-client', 'tls.key'),
  'kubelet-preferred-address-types': 'InternalIP,Hostname,ExternalIP',
});

/** During a rotation, the key that does not sign verifies too. This flag may be repeated. */
const otherKeyFlags = ({ secrets }: Rendering): string[] =>
  secrets['other-service-account-key']
    ? asFlags({ 'service-account-key-file': mounted('other-service-account-key', 'id_rsa') })
    : [];

/** A flag of the Shoot's settings replaces Pawl's own, and the authorizers' file replaces their flag. */
function argsOf({ shoot, flags = {} }: Rendering): string[] {
  const replaced = [
    ...Object.keys(flags),
    ...('authorization-config' in flags ? ['authorization-mode'] : []),
  ];
  const own = [...commonFlags(shoot), ...(isWorkerless(shoot) ? workerlessFlags : nodeFlags)];
  return [...own.filter((arg) => !replaced.some((flag) => arg.startsWith(`--${flag}=`))), ...asFlags(flags)];
}

export function apiServerDeployment(rendering: Rendering): KubeObject {
  const { shoot } = rendering;
  const seedSettings = shoot.managedSeedApiServer;
  const deployment = workloadOf(
    name,
    rendering,
    {
      name,
      tag: `v${shoot.version}`,
      args: [...argsOf(rendering), ...otherKeyFlags(rendering)],
      reportsFailure: 'settings' in rendering.secrets,
      ports: { https: securePort },
      // The liveness probe excludes etcd, because restarting the API server does not fix etcd.
      probes: { port: securePort, scheme: 'HTTPS', live: '/livez?exclude=etcd', ready: '/readyz' },
      requests: seedSettings ? { cpu: '1750m', memory: '2Gi' } : { cpu: '250m', memory: '500Mi' },
      // The image's binary carries this as a file capability, and cannot be executed without it.
      capabilities: ['NET_BIND_SERVICE'],
    },
    { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '100%', maxUnavailable: 0 } } },
  );
  const annotations = seedSettings && { [requestedReplicasKey]: String(seedSettings.replicas) };
  return { ...deployment, metadata: { ...deployment.metadata, annotations } };
}

export const autoscalerId = (namespace: string): KubeObject =>
  idOf({ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' }, name, namespace);

export const apiServerAutoscaler = (
  namespace: string,
  { minReplicas, maxReplicas }: { minReplicas: number; maxReplicas: number },
  least: number,
): KubeObject => ({
  ...autoscalerId(namespace),
  spec: {
    scaleTargetRef: { ...kinds.Deployment, name },
    minReplicas: Math.max(least, minReplicas),
    maxReplicas: Math.max(least, maxReplicas),
    metrics: [
      {
        type: 'Resource',
        resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 80 } },
      },
    ],
  },
});
