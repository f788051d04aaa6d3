import { createPublicKey, generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import {
  apiServerAddressIn,
  httpsUrlOf,
  recordTypeOf,
} from '../../../../../src/operations/shoot/rules/control-plane/addresses.js';
import {
  missingEpoch,
  trustOf,
} from '../../../../../src/operations/shoot/rules/control-plane/authorities.js';
import {
  apiServer,
  renewBeforeMs,
} from '../../../../../src/operations/shoot/rules/control-plane/certificates.js';
import {
  cleanedKindsOf,
  cleanupActionFor,
} from '../../../../../src/operations/shoot/rules/control-plane/cleanup.js';
import {
  nodeHealth,
  withExtensionReports,
} from '../../../../../src/operations/shoot/rules/control-plane/health.js';
import {
  replicasFor,
  requestedReplicasKey,
} from '../../../../../src/operations/shoot/rules/control-plane/replicas.js';
import { whyNotRolledOut } from '../../../../../src/operations/shoot/rules/control-plane/rollout.js';
import { sshPublicKeyOf } from '../../../../../src/operations/shoot/rules/control-plane/ssh.js';
import { describeShoot, pool } from '../../../../support/seed.js';

const day = 24 * 3_600_000;

describe('addresses', () => {
  test.each([
    ['100.64.0.0/13', '100.64.0.1'],
    ['10.3.7.9/16', '10.3.0.1'],
    ['fd00:10:4::/112', 'fd00:10:4:0:0:0:0:1'],
    ['10.4.0.0/16,fd00::/112', '10.4.0.1'],
  ])('the API server in %s is %s', (range, address) => expect(apiServerAddressIn(range)).toBe(address));

  test.each(['', '10.0.0.0', '10.0.0.0/32', 'ten/8'])('"%s" is no Service range', (range) =>
    expect(() => apiServerAddressIn(range)).toThrow('is not a CIDR'),
  );

  test.each([
    ['192.0.2.1', 443, 'https://192.0.2.1', 'A'],
    ['2001:db8::1', 8443, 'https://[2001:db8::1]:8443', 'AAAA'],
    ['lb.example.com', 443, 'https://lb.example.com', 'CNAME'],
  ])('%s has its URL and record type', (host, port, url, type) =>
    expect([httpsUrlOf(host, port), recordTypeOf(host)]).toEqual([url, type]),
  );

  test("the API server's certificate names the in-cluster Service only if there are workers", () => {
    const { dnsNames, ips } = apiServer(describeShoot('a'), '192.0.2.1').request;
    expect(dnsNames).toEqual(
      expect.arrayContaining(['kube-apiserver', 'shoot--local--a', 'api.a.local.internal.invalid']),
    );
    expect(ips).toEqual(['127.240.0.1', '192.0.2.1']);
    expect(dnsNames).not.toContain('kubernetes.default');
    expect(apiServer(describeShoot('a', { workers: [pool] }), undefined).request.dnsNames).toContain(
      'kubernetes.default',
    );
  });
});

describe('CAs', () => {
  const at = (phase) => phase && { phase, initiatedAt: '1970-01-01T00:01:40Z' };
  const cas = (epochs) => epochs.map((epoch) => ({ epoch }));

  test.each([
    { why: 'the first is made', have: [], phase: undefined, want: 0 },
    { why: 'phase one adds one', have: [0], phase: 'Preparing', want: 100 },
    { why: 'a retry of phase one finds it', have: [0, 100], phase: 'Preparing', want: undefined },
    { why: 'a lost status replaces nothing', have: [100], phase: undefined, want: undefined },
    { why: 'phase two never makes a CA that nobody trusts', have: [0], phase: 'Completing', want: undefined },
  ])('$why', ({ have, phase, want }) => expect(missingEpoch(cas(have), at(phase))).toBe(want));

  test.each([
    { phase: 'Preparing', trusted: [100, 50], established: 50 },
    { phase: 'Prepared', trusted: [100, 50], established: 50 },
    { phase: 'Completing', trusted: [100], established: 100 },
    { phase: 'Completed', trusted: [100], established: 100 },
  ])('$phase trusts $trusted, whatever an earlier rotation left', ({ phase, trusted, established }) =>
    expect(trustOf(cas([50, 100, 0]), at(phase))).toMatchObject({
      trusted: cas(trusted),
      established: { epoch: established },
    }),
  );

  test.each([
    [3650, 730],
    [30, 10],
    [4, 2],
  ])('a certificate of %i days is renewed with %i left', (days, left) =>
    expect(renewBeforeMs(days * day)).toBe(left * day),
  );
});

test("an SSH public key holds the key's exponent and modulus as signed integers", () => {
  const key = generateKeyPairSync('rsa', { modulusLength: 1024 }).privateKey.export({
    type: 'pkcs1',
    format: 'pem',
  });
  const modulus = Buffer.from(createPublicKey(key).export({ format: 'jwk' }).n, 'base64url').toString('hex');
  const [type, blob] = sshPublicKeyOf(key).split(' ');
  expect(type).toBe('ssh-rsa');
  expect(Buffer.from(blob, 'base64').toString('hex')).toBe(
    `000000077373682d727361000000030100010000008100${modulus}`,
  );
});

describe('replicas', () => {
  const scaled = (replicas, requested?) =>
    replicas === undefined
      ? undefined
      : { metadata: { annotations: { [requestedReplicasKey]: requested } }, spec: { replicas } };
  const seed = { replicas: 3, minReplicas: 3, maxReplicas: 6 };

  test.each([
    { why: 'a new API server has the default', want: 2 },
    { why: 'a waking one has one', own: 0, want: 1 },
    { why: 'a running one keeps its count', own: 4, want: 4 },
    { why: 'one created asleep has none', hibernated: true, want: 0 },
    { why: 'one about to sleep stays up', hibernated: true, own: 2, want: 2 },
    { why: "a ManagedSeed's count is taken", own: 1, seed, want: 3 },
    { why: "the autoscaler's choice stands", own: 5, requested: '3', seed, want: 5 },
    { why: 'etcd wakes', of: 'etcd-main', own: 0, want: 1 },
    { why: 'etcd outlasts the API server', of: 'etcd-main', hibernated: true, own: 1, api: 0, want: 1 },
    {
      why: 'the manager helps to drain',
      of: 'kube-controller-manager',
      hibernated: true,
      own: 0,
      api: 1,
      want: 1,
    },
    {
      why: 'the manager sleeps on',
      of: 'kube-controller-manager',
      hibernated: true,
      own: 0,
      api: 0,
      want: 0,
    },
    { why: 'the scheduler stops first', of: 'kube-scheduler', hibernated: true, own: 1, api: 1, want: 0 },
  ])('$why', ({ of = 'kube-apiserver', hibernated = false, own, api, requested, seed, want }) => {
    const live = { own: scaled(own, requested), apiServer: scaled(api) };
    expect(replicasFor(of, { hibernated, managedSeedApiServer: seed }, live, 2)).toBe(want);
  });
});

describe('a Deployment', () =>
  test.each([
    { why: 'is rolled out', pods: ['Running'], want: undefined },
    { why: 'ignores an evicted pod', pods: ['Running', 'Failed'], want: undefined },
    {
      why: 'waits for a terminating pod',
      pods: ['Running', 'Running'],
      want: 'there are 2 pods instead of 1',
    },
    { why: 'waits until it is Ready', unready: { message: 'starting' }, want: 'starting' },
  ])('$why', ({ unready, pods = [], want }) => {
    const live = pods.map((phase) => ({ status: { phase } }));
    expect(whyNotRolledOut({ spec: { replicas: 1 } }, unready, live)).toBe(want);
  }));

describe('clean-up', () => {
  test.each([
    [undefined, 'delete'],
    [4, 'wait'],
    [6, 'finalize'],
    [11, 'give-up'],
  ])('after %s minutes: %s', (minutes, want) => {
    const metadata = { deletionTimestamp: minutes && new Date(0).toISOString() };
    expect(cleanupActionFor({ metadata }, 5 * 60_000, new Date((minutes ?? 0) * 60_000))).toBe(want);
  });

  test('when skipped, still removes webhooks and what holds cloud resources', () => {
    const cleaned = ['webhooks', 'extendedApis', 'resources'].flatMap((stage) => cleanedKindsOf(stage, true));
    expect(cleaned.map(({ kind }) => kind.kind).join(' ')).toBe(
      'MutatingWebhookConfiguration ValidatingWebhookConfiguration Service PersistentVolumeClaim VolumeSnapshot VolumeSnapshotContent',
    );
  });
});

describe('health', () => {
  const node = (status, kubeletVersion) => ({
    metadata: { name: 'n', labels: { 'worker.gardener.cloud/pool': pool.name } },
    status: { conditions: [{ type: 'Ready', status }], nodeInfo: { kubeletVersion } },
  });

  test.each([
    ['EveryNodeReady', [node('True', 'v1.34.3')]],
    ['MissingNodes', []],
    ['NodeUnhealthy', [node('Unknown', 'v1.34.3')]],
    ['KubeletVersionMismatch', [node('True', 'v1.33.4')]],
  ])('of nodes: %s', (reason, nodes) =>
    expect(nodeHealth(describeShoot('a', { workers: [pool] }), nodes).reason).toBe(reason),
  );

  test("takes on an extension's failing condition of the same type", () => {
    const conditions = [{ type: 'EveryNodeReady', status: 'False', codes: ['ERR_INFRA_QUOTA_EXCEEDED'] }];
    const workers = [{ kind: 'Worker', metadata: { name: 'a' }, status: { conditions } }];
    expect(withExtensionReports({ type: 'EveryNodeReady', status: 'True' }, workers)).toMatchObject(
      conditions[0],
    );
    expect(withExtensionReports({ type: 'ControlPlaneHealthy', status: 'True' }, workers).status).toBe(
      'True',
    );
  });
});
