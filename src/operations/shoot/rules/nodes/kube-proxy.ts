import { kinds } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import type { ShootDescription } from '../control-plane/description.js';
import { kubeconfigOf } from '../control-plane/kubeconfig.js';
import { componentObjects, configFolder, type DataPlane } from './system-parts.js';

const name = 'kube-proxy';
const account = '/var/run/secrets/kubernetes.io/serviceaccount';
const lockFile = '/run/xtables.lock';

export const wantsKubeProxy = ({ kubeProxy }: ShootDescription): boolean => kubeProxy?.enabled !== false;

function filesOf({ shoot, server }: DataPlane): Record<string, string> {
  const kubeconfig = kubeconfigOf({
    servers: [{ name: 'shoot', url: server }],
    trust: { 'certificate-authority': `${account}/ca.crt` },
    user: { tokenFile: `${account}/token` },
  });
  const config = {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: `${configFolder}/kubeconfig` },
    mode: (shoot.kubeProxy?.mode ?? 'IPTables').toLowerCase(),
    clusterCIDR: shoot.networking.pods,
    // The kernel's connection tracking is left as the machine's owner has set it.
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: '0s', tcpCloseWaitTimeout: '0s' },
  };
  return { kubeconfig: JSON.stringify(kubeconfig), 'config.yaml': JSON.stringify(config) };
}

export const kubeProxyObjects = (plane: DataPlane): KubeObject[] =>
  componentObjects(plane, {
    name,
    role: 'system:node-proxier',
    selector: { 'k8s-app': name },
    files: filesOf(plane),
    kind: kinds.DaemonSet,
    spec: {},
    pod: {
      hostNetwork: true,
      priorityClassName: 'system-node-critical',
      tolerations: [{ operator: 'Exists' }],
      volumes: [{ name: 'lock', hostPath: { path: lockFile, type: 'FileOrCreate' } }],
    },
    container: {
      image: `${plane.imageRepository}/${name}:v${plane.shoot.version}`,
      command: [`/usr/local/bin/${name}`],
      args: [`--config=${configFolder}/config.yaml`, '--hostname-override=$(NODE_NAME)'],
      env: [{ name: 'NODE_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'spec.nodeName' } } }],
      readinessProbe: { httpGet: { path: '/livez', port: 10256 }, periodSeconds: 5 },
      resources: { requests: { cpu: '20m', memory: '64Mi' } },
      securityContext: { privileged: true },
      volumeMounts: [{ name: 'lock', mountPath: lockFile }],
    },
  });
