// No test cluster enforces NetworkPolicies, so this reads them as Kubernetes' documentation says.
import { expect, test } from 'vitest';
import { matchesSelector } from '../../../../../src/lib/kube/selector.js';
import {
  blockedRangesOf,
  networkPoliciesOf,
} from '../../../../../src/operations/shoot/rules/control-plane/network-policies.js';
import { selectorOf } from '../../../../../src/operations/shoot/rules/control-plane/pod.js';
import { rangesOverlap } from '../../../../../src/operations/shoot/rules/control-plane/addresses.js';
import { seedOf } from '../fixtures.js';

const seed = seedOf({ networks: { pods: '10.1.0.0/16', blockCIDRs: ['198.51.100.0/24'] } });
const policies = networkPoliciesOf({ technicalId: 'own', blockedRanges: blockedRangesOf(seed) });

/** A pod of the namespace has labels, and everything else has a range. */
const ends = {
  apiServer: selectorOf('kube-apiserver'),
  etcd: selectorOf('etcd-main'),
  manager: selectorOf('kube-controller-manager'),
  extension: { 'networking.gardener.cloud/to-public-networks': 'allowed' },
  neighbour: '10.1.2.3/32',
  blocked: '198.51.100.7/32',
  linkLocal: '169.254.1.1/32',
  outside: '203.0.113.7/32',
};

const isPeer = (end, { podSelector, ipBlock }) =>
  typeof end === 'string'
    ? ipBlock &&
      rangesOverlap(ipBlock.cidr, end) &&
      !ipBlock.except.some((range) => rangesOverlap(range, end))
    : podSelector && matchesSelector(podSelector, end);

function lets(applied, type, pod, other, port) {
  const selecting = applied.filter(
    ({ spec }) =>
      typeof pod !== 'string' && spec.policyTypes.includes(type) && matchesSelector(spec.podSelector, pod),
  );
  const allows = ({ from, to, ports }) =>
    ((from ?? to)?.some((peer) => isPeer(other, peer)) ?? true) &&
    (ports?.some((each) => each.port === port) ?? true);
  return selecting.length === 0 || selecting.some(({ spec }) => spec[type.toLowerCase()]?.some(allows));
}

const passes = (from, to, port, applied = policies) =>
  lets(applied, 'Egress', ends[from], ends[to], port) && lets(applied, 'Ingress', ends[to], ends[from], port);

test.each([
  ['outside', 'apiServer', 8443],
  ['manager', 'apiServer', 8443],
  ['extension', 'apiServer', 8443],
  ['apiServer', 'etcd', 2379],
  ['etcd', 'etcd', 2380],
  ['apiServer', 'outside', 10250],
  ['extension', 'outside', 443],
  ['etcd', 'neighbour', 53],
])('%s reaches %s on %d, after each write', (from, to, port) => {
  for (let count = 1; count <= policies.length; count++)
    expect(passes(from, to, port, policies.slice(0, count)), `after ${count}`).toBe(true);
});

test.each([
  ['neighbour', 'etcd', 2379],
  ['manager', 'etcd', 2379],
  ['apiServer', 'etcd', 2380],
  ['neighbour', 'manager', 10257],
  ['apiServer', 'neighbour', 443],
  ['apiServer', 'blocked', 443],
  ['apiServer', 'linkLocal', 80],
  ['manager', 'outside', 443],
  ['etcd', 'outside', 443],
])('%s does not reach %s on %d', (from, to, port) => {
  expect(passes(from, to, port)).toBe(false);
});
