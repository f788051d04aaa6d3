import type { KubeObject } from '../../../../lib/kube/types.js';
import { idOf, kinds } from '../../../../lib/kube/objects.js';
import { memberNames, peerPort, peerUrlOf, rosterRef } from './etcd-members.js';
import { asFlags, mounted, serviceOf, workloadOf, type Rendering } from './pod.js';

const serviceName = 'etcd-main-client';
const ports = { client: 2379, peer: peerPort, metrics: 2381 };
const dataVolume = { name: 'main-etcd', mountPath: '/var/etcd/data' };

export const etcdClientPort = ports.client;
export const etcdUrl = `https://${serviceName}:${ports.client}`;

export const etcdServiceId = (namespace: string): KubeObject => idOf(kinds.Service, serviceName, namespace);

export const etcdService = (namespace: string): KubeObject =>
  serviceOf('etcd-main', etcdServiceId(namespace), 'ClusterIP', {
    name: 'client',
    port: ports.client,
    targetPort: ports.client,
  });

const bootstrap = { name: 'etcd-main-bootstrap', key: 'initial-cluster-state' };

/**
 * With `existing`, an etcd that finds no data exits instead of founding an empty cluster. A container reads
 * this at each start, so the change restarts nothing.
 */
export const etcdBootstrap = (namespace: string, hasData: boolean): KubeObject => ({
  ...idOf(kinds.ConfigMap, bootstrap.name, namespace),
  data: { [bootstrap.key]: hasData ? 'existing' : 'new' },
});

export const claimIdOf = (member: string, namespace: string): KubeObject =>
  idOf({ apiVersion: 'v1', kind: 'PersistentVolumeClaim' }, `${dataVolume.name}-${member}`, namespace);

/** The claims of every member but the first. */
export const otherClaimIds = (namespace: string): KubeObject[] =>
  memberNames.slice(1).map((member) => claimIdOf(member, namespace));

const asMember = {
  flags: {
    name: '$(POD_NAME)',
    'initial-advertise-peer-urls': peerUrlOf('$(POD_NAME)'),
    'initial-cluster': '$(MEMBERS)',
    // A peer calls from its pod's address, which no certificate can name. The peers have a CA to themselves.
    'experimental-peer-skip-client-san-verification': true,
  },
  env: [
    { name: 'POD_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } },
    { name: 'MEMBERS', valueFrom: { configMapKeyRef: rosterRef } },
  ],
};

export function etcdStatefulSet(rendering: Rendering): KubeObject {
  // The single member never dials this URL but does store it, so it must not depend on the pod's address.
  const peerUrl = `https://127.0.0.1:${ports.peer}`;
  const member = rendering.shoot.failureTolerance && asMember;
  const args = asFlags({
    name: 'etcd-main',
    'data-dir': `${dataVolume.mountPath}/new.etcd`,
    'listen-client-urls': `https://0.0.0.0:${ports.client}`,
    'advertise-client-urls': etcdUrl,
    'cert-file': mounted('server', 'tls.crt'),
    'key-file': mounted('server', 'tls.key'),
    'trusted-ca-file': mounted('ca-etcd', 'bundle.crt'),
    'client-cert-auth': true,
    'listen-peer-urls': `https://0.0.0.0:${ports.peer}`,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `etcd-main=${peerUrl}`,
    'initial-cluster-state': '$(CLUSTER_STATE)',
    'peer-cert-file': mounted('peer', 'tls.crt'),
    'peer-key-file': mounted('peer', 'tls.key'),
    'peer-trusted-ca-file': mounted('ca-etcd-peer', 'bundle.crt'),
    'peer-client-cert-auth': true,
    'listen-metrics-urls': `http://0.0.0.0:${ports.metrics}`,
    'enable-grpc-gateway': false,
    'quota-backend-bytes': 8 * 1024 ** 3,
    ...member?.flags,
  });
  return workloadOf(
    'etcd-main',
    rendering,
    {
      name: 'etcd',
      tag: '3.5.21-0',
      args,
      ports,
      env: [{ name: 'CLUSTER_STATE', valueFrom: { configMapKeyRef: bootstrap } }, ...(member?.env ?? [])],
      // Pawl reads from etcd's last words whether its volume is empty.
      reportsFailure: true,
      // A full database must not get the pod killed: it has to stay up to be compacted.
      probes: {
        port: ports.metrics,
        scheme: 'HTTP',
        // Nor does a restart help a member that has lost its peers.
        live: `/health?exclude=NOSPACE${member ? '&serializable=true' : ''}`,
        ready: '/health?exclude=NOSPACE',
      },
      requests: { cpu: '100m', memory: '300Mi' },
      volumeMounts: [dataVolume],
    },
    {
      serviceName,
      // Under the default policy, an unready pod blocks the update that would fix it.
      podManagementPolicy: 'Parallel',
      volumeClaimTemplates: [
        {
          apiVersion: 'v1',
          kind: 'PersistentVolumeClaim',
          metadata: { name: dataVolume.name },
          spec: {
            accessModes: ['ReadWriteOnce'],
            volumeMode: 'Filesystem',
            resources: { requests: { storage: '25Gi' } },
          },
        },
      ],
    },
  );
}
