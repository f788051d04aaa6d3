import { apiHostOf } from '../names.js';
import { apiServerAddressIn, isIP } from './addresses.js';
import type { AuthorityName } from './authorities.js';
import { isWorkerless, type ShootDescription } from './description.js';

export interface CertificateSpec {
  name: string;
  authority: AuthorityName;
  /**
   * Who signs while a rotation has two CAs. `newest` is safe only if every verifier has been given the new
   * bundle before the holder restarts.
   */
  signer: 'newest' | 'established';
  request: {
    commonName: string;
    usages: ('server' | 'client')[];
    organizations?: string[];
    dnsNames?: string[];
    ips?: string[];
  };
}

export const adminGroups = {
  project: 'gardener.cloud:project:admins',
  system: 'gardener.cloud:system:admins',
} as const;

const serviceHostsOf = (service: string, namespace: string): string[] => [
  service,
  `${service}.${namespace}`,
  `${service}.${namespace}.svc`,
  `${service}.${namespace}.svc.cluster.local`,
];

function server(name: string, authority: AuthorityName, hosts: string[]): CertificateSpec {
  const unique = [...new Set(hosts)];
  const [ips, dnsNames] = [unique.filter((host) => isIP(host)), unique.filter((host) => !isIP(host))];
  const request = { commonName: name, usages: ['server' as const], dnsNames, ips };
  return { name, authority, signer: 'established', request };
}

const client = (
  name: string,
  authority: AuthorityName,
  commonName: string,
  organizations?: string[],
): CertificateSpec => ({
  name,
  authority,
  signer: 'newest',
  request: { commonName, organizations, usages: ['client'] },
});

export const etcdServer = (
  { technicalId }: ShootDescription,
  clusterIp: string | undefined,
): CertificateSpec =>
  server('etcd-server-main', 'ca-etcd', [
    ...serviceHostsOf('etcd-main-client', technicalId),
    ...(clusterIp ? [clusterIp] : []),
  ]);

export const etcdPeer: CertificateSpec = {
  name: 'etcd-peer-server-main',
  authority: 'ca-etcd-peer',
  signer: 'established',
  request: { commonName: 'etcd-main', usages: ['server', 'client'], ips: ['127.0.0.1'] },
};

export function etcdMembers(hosts: string[], signer: CertificateSpec['signer']): CertificateSpec {
  const { request, ...spec } = server(etcdPeer.name, etcdPeer.authority, hosts);
  return { ...spec, signer, request: { ...request, usages: etcdPeer.request.usages } };
}

/** etcd has rolled out before the API server does, so it already trusts the new CA. */
export const etcdClient = client('etcd-client', 'ca-etcd', 'etcd-client');

export function apiServer(shoot: ShootDescription, loadBalancer: string | undefined): CertificateSpec {
  const external = shoot.externalDomain?.domain;
  return server('kube-apiserver', 'ca', [
    ...serviceHostsOf('kube-apiserver', shoot.technicalId),
    shoot.technicalId,
    apiHostOf(shoot.internalDomain.domain),
    ...(external ? [apiHostOf(external), external] : []),
    ...(shoot.extraHosts ?? []),
    ...(isWorkerless(shoot) ? [] : serviceHostsOf('kubernetes', 'default')),
    apiServerAddressIn(shoot.networking.services),
    ...(loadBalancer ? [loadBalancer] : []),
  ]);
}

/**
 * The established CA signs this, because aggregated API servers learn of a new CA from the kube-apiserver pod
 * only after it has begun to call them.
 */
export const aggregator: CertificateSpec = {
  ...client('kube-aggregator', 'ca-front-proxy', 'system:kube-aggregator'),
  signer: 'established',
};

/** Nodes trust the new CA only once they have been replaced, which comes after the API server. */
export const kubeletClient: CertificateSpec = {
  ...client('kube-apiserver-kubelet', 'ca-kubelet', 'system:kube-apiserver:kubelet'),
  signer: 'established',
};

export const controllerServer = (name: string, { technicalId }: ShootDescription): CertificateSpec =>
  server(`${name}-server`, 'ca', serviceHostsOf(name, technicalId));

/** Kubernetes' own role bindings know these two users. */
export const controllerClient = (name: string): CertificateSpec =>
  client(`${name}-client`, 'ca-client', `system:${name}`);

export const gardenerClient = client('gardener-client', 'ca-client', 'gardener.cloud:system:gardenlet', [
  adminGroups.system,
]);

const tenDaysMs = 10 * 24 * 3_600_000;

/** Renews at 80% of the lifetime or with ten days left, whichever is first, but never in the first half. */
export const renewBeforeMs = (lifetimeMs: number): number =>
  Math.min(Math.max(lifetimeMs / 5, tenDaysMs), lifetimeMs / 2);
