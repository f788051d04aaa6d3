// The watcher's objects as Pawl ships them. `--skr-watcher-path` replaces this set.
import type { KubeObject } from '../../../lib/kube/types.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { gatewayPolicyName, webhookName, webhookPodLabels, webhookSecretName } from './names.js';

const priorityClassName = 'skr-webhook-priority';
const tlsDirectory = '/app/etc/ssl';
const ports = { webhook: 8443, metrics: 2112 };

const priorityClass: KubeObject = {
  ...idOf({ apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass' }, priorityClassName),
  value: 1_000_000_000,
  description: 'Keeps the runtime watcher scheduled on a full cluster.',
};

const service = (name: string, port: object): KubeObject => ({
  ...idOf(kinds.Service, name),
  spec: { selector: webhookPodLabels, ports: [port] },
});

// The order of the variables and files is Lifecycle Manager's, so that a takeover restarts no pod.
const variables = {
  WEBHOOK_PORT: String(ports.webhook),
  METRICS_PORT: String(ports.metrics),
  TLS_KEY: `${tlsDirectory}/tls.key`,
  TLS_CERT: `${tlsDirectory}/tls.crt`,
  CA_CERT: `${tlsDirectory}/ca.crt`,
  TLS_CALLBACK: 'true',
  KCP_CONTRACT: 'v2',
};

const container = {
  name: 'server',
  imagePullPolicy: 'Always',
  env: [
    { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    ...Object.entries(variables).map(([name, value]) => ({ name, value })),
  ],
  ports: [
    { name: 'watcher-port', containerPort: ports.webhook },
    { name: 'metrics-port', containerPort: ports.metrics },
  ],
  resources: { requests: { cpu: '0.01', memory: '20Mi' } },
  volumeMounts: [{ name: 'ssl', mountPath: tlsDirectory }],
  securityContext: {
    runAsNonRoot: true,
    privileged: false,
    allowPrivilegeEscalation: false,
    readOnlyRootFilesystem: true,
    capabilities: { drop: ['ALL'] },
  },
};

const files = ['tls.key', 'tls.crt', 'ca.crt'].map((key) => ({ key, path: key }));

const deployment: KubeObject = {
  ...kinds.Deployment,
  metadata: { name: webhookName, labels: webhookPodLabels },
  spec: {
    replicas: 1,
    selector: { matchLabels: webhookPodLabels },
    template: {
      metadata: { labels: { ...webhookPodLabels, 'sidecar.istio.io/inject': 'false' } },
      spec: {
        priorityClassName,
        containers: [container],
        volumes: [{ name: 'ssl', secret: { secretName: webhookSecretName, items: files } }],
        securityContext: {
          runAsNonRoot: true,
          runAsUser: 10_001,
          runAsGroup: 30_001,
          seccompProfile: { type: 'RuntimeDefault' },
        },
      },
    },
  },
};

const policy = (name: string, direction: 'Ingress' | 'Egress', rules: object[]): KubeObject => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name, labels: webhookPodLabels },
  spec: {
    podSelector: { matchLabels: webhookPodLabels },
    policyTypes: [direction],
    [direction.toLowerCase()]: rules,
  },
});

const pods = (namespaceLabels: object, podLabels: object): object => ({
  namespaceSelector: { matchLabels: namespaceLabels },
  podSelector: { matchLabels: podLabels },
});
const tunnel = pods({ 'gardener.cloud/purpose': 'kube-system' }, { app: 'vpn-shoot' });
const resolver = (app: string): object =>
  pods({ 'kubernetes.io/metadata.name': 'kube-system' }, { 'k8s-app': app });
const tcp = (port: number): object[] => [{ port, protocol: 'TCP' }];
const udpAndTcp = (port: number): object[] => [{ port, protocol: 'UDP' }, ...tcp(port)];

export const shippedResources: KubeObject[] = [
  priorityClass,
  deployment,
  service(webhookName, { name: 'webhook', port: 443, targetPort: 'watcher-port' }),
  service(`${webhookName}-metrics`, {
    name: 'http-metrics',
    port: ports.metrics,
    targetPort: 'metrics-port',
  }),
  policy('kyma-project.io--seed-to-watcher', 'Ingress', [{ from: [tunnel] }]),
  policy('kyma-project.io--metrics-to-watcher', 'Ingress', [{ ports: tcp(ports.metrics) }]),
  policy(gatewayPolicyName, 'Egress', [{ ports: tcp(443) }]),
  policy('kyma-project.io--watcher-to-dns', 'Egress', [
    {
      ports: udpAndTcp(53),
      to: [{ ipBlock: { cidr: '0.0.0.0/0' } }, resolver('node-local-dns'), resolver('kube-dns')],
    },
    { ports: udpAndTcp(8053), to: [resolver('kube-dns')] },
  ]),
];

const rbac = 'rbac.authorization.k8s.io/v1';

/** What only the 2024 release deployed. It is removed with the rest. */
export const legacyResourceIds: KubeObject[] = [
  idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'skr-webhook-sa'),
  idOf({ apiVersion: rbac, kind: 'ClusterRole' }, 'kyma-reader'),
  idOf({ apiVersion: rbac, kind: 'ClusterRoleBinding' }, 'read-kymas'),
];
