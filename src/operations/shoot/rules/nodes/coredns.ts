import { kinds } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { addressIn } from '../control-plane/addresses.js';
import { clusterRbac, componentObjects, configFolder, systemObject, type DataPlane } from './system-parts.js';

export const clusterDomain = 'cluster.local';

/** The tenth address of the Service range, whose first is the `kubernetes` Service's. */
export const dnsAddressBeside = (first: string): string =>
  addressIn(`${first}/${first.includes(':') ? 127 : 31}`, 10n);

const name = 'coredns';
const role = 'system:coredns';
const selector = { 'k8s-app': 'kube-dns' };
const ports = { dns: 8053, live: 8080, ready: 8181 };

const corefile = `.:${ports.dns} {
  errors
  health :${ports.live} {
    lameduck 5s
  }
  ready :${ports.ready}
  kubernetes ${clusterDomain} in-addr.arpa ip6.arpa {
    pods insecure
    fallthrough in-addr.arpa ip6.arpa
    ttl 30
  }
  forward . /etc/resolv.conf
  cache 30
  loop
  loadbalance
}
`;

const verbs = ['list', 'watch'];
const rules = [
  { apiGroups: [''], resources: ['services', 'endpoints', 'pods', 'namespaces'], verbs },
  { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs },
];

const workloadObjects = (plane: DataPlane): KubeObject[] =>
  componentObjects(plane, {
    name,
    role,
    selector,
    files: { Corefile: corefile },
    kind: kinds.Deployment,
    spec: { replicas: 2 },
    pod: {
      // It forwards to the machine's name servers, not to itself.
      dnsPolicy: 'Default',
      priorityClassName: 'system-cluster-critical',
      tolerations: [{ key: 'CriticalAddonsOnly', operator: 'Exists' }],
      securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: 'RuntimeDefault' } },
      topologySpreadConstraints: [
        {
          topologyKey: 'kubernetes.io/hostname',
          labelSelector: { matchLabels: selector },
          maxSkew: 1,
          whenUnsatisfiable: 'ScheduleAnyway',
        },
      ],
    },
    container: {
      image: `${plane.imageRepository}/coredns/coredns:v1.12.1`,
      args: ['-conf', `${configFolder}/Corefile`],
      livenessProbe: {
        httpGet: { path: '/health', port: ports.live },
        timeoutSeconds: 5,
        failureThreshold: 6,
      },
      readinessProbe: { httpGet: { path: '/ready', port: ports.ready }, timeoutSeconds: 5, periodSeconds: 5 },
      resources: { requests: { cpu: '50m', memory: '70Mi' } },
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        // The image's binary carries this as a file capability, and cannot be executed without it.
        capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
      },
    },
  });

export const coreDnsObjects = (plane: DataPlane): KubeObject[] => [
  clusterRbac('ClusterRole', role, { rules }),
  ...workloadObjects(plane),
  systemObject(kinds.Service, 'kube-dns', {
    spec: {
      clusterIP: plane.clusterDns,
      selector,
      ports: [
        { name: 'dns', protocol: 'UDP', port: 53, targetPort: ports.dns },
        { name: 'dns-tcp', protocol: 'TCP', port: 53, targetPort: ports.dns },
      ],
    },
  }),
];
