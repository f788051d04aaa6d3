// What may pass into and out of a shoot's namespace in the seed. Extensions' pods ask with Gardener's labels.
import { idOf } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import type { Seed } from '../types.js';
import { isIPv6Range } from './addresses.js';
import type { ShootDescription } from './description.js';
import { selectorOf } from './pod.js';

export const networkPolicyKind = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' };

type Labels = Record<string, string>;
type Rules = { ingress?: object[]; egress?: object[] };

/** Clouds serve a node's credentials here, and a tenant can point a webhook at any address. */
const metadataRanges = ['169.254.0.0/16', '100.100.100.200/32', 'fe80::/10', 'fd00:ec2::254/128'];

const [apiServer, etcd] = [selectorOf('kube-apiserver'), selectorOf('etcd-main')];
const asking = (what: string): Labels => ({ [`networking.gardener.cloud/to-${what}`]: 'allowed' });
const etcdClient = { 'networking.resources.gardener.cloud/to-etcd-main-client-tcp-2379': 'allowed' };

const pods = (matchLabels: Labels): object => ({ podSelector: { matchLabels } });
const ports = (protocol: string, ...numbers: number[]): object[] =>
  numbers.map((port) => ({ protocol, port }));

const anywhereBut = (ranges: string[]): object[] =>
  ['0.0.0.0/0', '::/0'].map((cidr) => {
    const isOfFamily = (range: string): boolean => isIPv6Range(range) === isIPv6Range(cidr);
    return { ipBlock: { cidr, except: [...new Set(ranges.filter(isOfFamily))] } };
  });

export function blockedRangesOf({ spec: { networks = {} } }: Seed): string[] {
  const { nodes, pods, services, blockCIDRs = [] } = networks;
  return [nodes, pods, services, ...blockCIDRs].filter((range) => range !== undefined);
}

/** In the order of their writes: a running shoot loses no traffic that it needs while they are applied. */
export function networkPoliciesOf({ technicalId, blockedRanges = [] }: ShootDescription): KubeObject[] {
  const policy = (name: string, matchLabels: Labels, rules: Rules): KubeObject => ({
    ...idOf(networkPolicyKind, name, technicalId),
    spec: {
      podSelector: { matchLabels },
      policyTypes: [...(rules.ingress ? ['Ingress'] : []), ...(rules.egress ? ['Egress'] : [])],
      ...rules,
    },
  });
  // Gardener's CoreDNS listens on 8053, and a node-local cache has no pod address to select.
  const dns = { ports: [...ports('UDP', 53, 8053), ...ports('TCP', 53, 8053)] };
  const toApiServer = { to: [pods(apiServer)], ports: ports('TCP', 8443) };
  const toEtcd = { to: [pods(etcd)], ports: ports('TCP', 2379) };
  const outside = { to: anywhereBut([...metadataRanges, ...blockedRanges]) };
  const toSeedApiServer = { to: anywhereBut(metadataRanges), ports: ports('TCP', 443, 6443) };
  return [
    policy('kube-apiserver', apiServer, {
      ingress: [{ ports: ports('TCP', 8443) }],
      egress: [dns, toEtcd, outside],
    }),
    policy('etcd-main', etcd, {
      ingress: [
        { from: [pods(apiServer), pods(etcdClient)], ports: ports('TCP', 2379) },
        { from: [pods(etcd)], ports: ports('TCP', 2379, 2380) },
      ],
      egress: [dns, { to: [pods(etcd)], ports: ports('TCP', 2379, 2380) }],
    }),
    policy('allow-to-etcd', etcdClient, { egress: [dns, toEtcd, toApiServer] }),
    ...['public-networks', 'private-networks'].map((what) =>
      policy(`allow-to-${what}`, asking(what), { egress: [dns, toApiServer, outside] }),
    ),
    policy('allow-to-runtime-apiserver', asking('runtime-apiserver'), {
      egress: [dns, toApiServer, toSeedApiServer],
    }),
    // This selects every pod, so whatever no policy allows is refused.
    {
      ...idOf(networkPolicyKind, 'deny-all', technicalId),
      spec: { podSelector: {}, policyTypes: ['Ingress', 'Egress'], egress: [dns, toApiServer] },
    },
  ];
}
