import { generateKeyPairSync, sign } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { secretData } from '../../../../src/lib/kube/objects.js';
import { trustOf } from '../../../../src/operations/shoot/rules/control-plane/authorities.js';
import {
  successorOf,
  tokenActionFor,
} from '../../../../src/operations/shoot/rules/control-plane/legacy-tokens.js';
import { maintenanceRequestsOf } from '../../../../src/operations/shoot/rules/maintenance-requests.js';
import {
  credentialsWith,
  rotationsAtStart,
  rotationsOf,
  rotationsOnSuccess,
  rotationStateOf,
} from '../../../../src/operations/shoot/rules/rotation.js';

const now = new Date('2026-03-11T12:00:00Z');
const shootWith = ({ version = '1.33.4', spec = {}, rotation = {}, later = '' } = {}) => ({
  metadata: {
    creationTimestamp: '2026-03-01T00:00:00Z',
    annotations: { 'maintenance.gardener.cloud/operation': later },
  },
  spec: { kubernetes: { version }, provider: { workers: [{}] }, ...spec },
  status: { credentials: { rotation } },
});
const storing = (shoot, rotations) => ({
  ...shoot,
  status: { credentials: credentialsWith(shoot, rotations) },
});
const started = (shoot, request) =>
  storing(shoot, rotationsAtStart(shoot, { type: 'Reconcile', requests: [request] }, now));
const after = (shoot, ...requests) =>
  requests.reduce((each, request) => {
    const begun = started(each, request);
    return storing(begun, rotationsOnSuccess(begun, false, now));
  }, shoot);
const asleep = { hibernation: { enabled: true } };

describe('phases', () => {
  const all = 'rotate-credentials-start';
  test.each([
    {
      why: 'all wait for completion',
      requests: [all, 'reconcile'],
      want: 'Prepared Prepared Prepared Completed',
    },
    {
      why: 'all complete',
      requests: [all, 'rotate-credentials-complete'],
      want: 'Completed Completed Completed Completed',
    },
    {
      why: 'from 1.34 the key goes on alone',
      version: '1.34.0',
      requests: [all, 'reconcile'],
      want: 'Prepared Prepared Completed Completed',
    },
    {
      why: 'so it does when asked for whole',
      requests: ['rotate-etcd-encryption-key', 'reconcile'],
      want: '- - Completed -',
    },
    {
      why: 'one completes alone',
      requests: [all, 'rotate-serviceaccount-key-complete'],
      want: 'Prepared Completed Prepared Completed',
    },
    {
      why: 'no workers, no SSH key',
      spec: { provider: {} },
      requests: [all],
      want: 'Prepared Prepared Prepared -',
    },
    { why: 'keys need an API server', spec: asleep, requests: [all], want: 'Prepared - - Completed' },
  ])('$why', ({ requests, want, ...given }) => {
    const rotations = rotationsOf(after(shootWith(given), ...requests));
    const names = ['certificateAuthorities', 'serviceAccountKey', 'etcdEncryptionKey', 'sshKeypair'];
    expect(names.map((name) => rotations[name]?.phase ?? '-').join(' ')).toBe(want);
  });

  test('a run that ends asleep has rewritten nothing, so the key is not prepared', () => {
    const shoot = started(shootWith(), 'rotate-etcd-encryption-key');
    expect(rotationsOnSuccess(shoot, true, now).etcdEncryptionKey.phase).toBe('Preparing');
  });

  test('a rotation in the same second as the last is a later one, and SSH stores only its times', () => {
    const shoot = started(after(shootWith(), 'rotate-ssh-keypair'), 'rotate-ssh-keypair');
    expect(shoot.status.credentials.rotation.sshKeypair).toEqual({
      lastInitiationTime: '2026-03-11T12:00:01Z',
      lastCompletionTime: '2026-03-11T12:00:00Z',
    });
  });

  test('a retired CA is not trusted, even where nothing newer is left', () => {
    const epoch = now.getTime() / 1000;
    const once = after(shootWith(), 'rotate-ca-start', 'rotate-ca-complete');
    const trusted = (shoot, ...epochs) =>
      trustOf(
        epochs.map((each) => ({ epoch: each })),
        rotationStateOf(shoot, 'certificateAuthorities'),
      )?.trusted;
    expect(trusted(once, 0)).toBeUndefined();
    expect(trusted(after(once, 'rotate-ca-start'), 0, epoch + 1)).toEqual([{ epoch: epoch + 1 }]);
    expect(trusted(after(once, 'rotate-ca-start'), 0, epoch, epoch + 1)).toHaveLength(2);
  });
});

describe('maintenance', () => {
  const every = (rotationPeriod) => ({
    maintenance: {
      autoRotation: {
        credentials: { etcdEncryptionKey: { rotationPeriod }, sshKeypair: { rotationPeriod } },
      },
    },
  });
  const [key, ssh] = ['rotate-etcd-encryption-key', 'rotate-ssh-keypair'];
  const recent = { phase: 'Completed', lastCompletionTime: '2026-03-10T00:00:00Z' };
  test.each([
    {
      why: 'makes the annotated requests',
      later: 'reconcile; rotate-ca-start',
      want: { due: ['reconcile', 'rotate-ca-start'] },
    },
    { why: 'counts the period from creation', spec: every('168h'), want: { due: [key, ssh] } },
    {
      why: 'and then from completion',
      spec: every('168h'),
      rotation: { etcdEncryptionKey: recent },
      want: { due: [ssh] },
    },
    { why: 'takes 0 for never', spec: every('0s'), want: {} },
    {
      why: 'leaves a rotation under way',
      spec: every('1h'),
      rotation: { etcdEncryptionKey: { phase: 'Prepared' } },
      want: { due: [ssh] },
    },
    {
      why: "prefers a person's request",
      spec: every('1h'),
      later: `${key}-start`,
      want: { due: [`${key}-start`, ssh] },
    },
    {
      why: 'waits for a sleeping shoot',
      spec: { ...every('1h'), ...asleep },
      later: 'rotate-credentials-start',
      want: { due: [ssh], postponed: ['rotate-credentials-start'] },
    },
    {
      why: 'drops what admission would refuse',
      version: '1.34.0',
      later: `rotate-ca-complete;${key}-start;retry`,
      want: { obsolete: ['rotate-ca-complete', `${key}-start`, 'retry'] },
    },
  ])('$why', ({ want, ...given }) => {
    expect(maintenanceRequestsOf(shootWith(given), now)).toEqual({
      due: [],
      postponed: [],
      obsolete: [],
      ...want,
    });
  });
});

describe('a token Secret', () => {
  const [newest, old, retired] = [1, 2, 3].map(() =>
    generateKeyPairSync('rsa', { modulusLength: 1024, publicKeyEncoding: { type: 'spki', format: 'pem' } }),
  );
  const keys = { newest: newest.publicKey, trusted: [newest.publicKey, old.publicKey] };
  const earlier = successorOf({ metadata: {} }, { newest: retired.publicKey }).metadata.labels;
  function secretOf({ key, uid = 'ours', labels, immutable }) {
    const claims = {
      'kubernetes.io/serviceaccount/secret.name': 'robot',
      'kubernetes.io/serviceaccount/service-account.uid': uid,
    };
    const body = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}`;
    const token = key && `${body}.${sign('sha256', Buffer.from(body), key.privateKey).toString('base64url')}`;
    const annotations = { 'kubernetes.io/service-account.uid': 'ours' };
    return {
      metadata: { name: 'robot', labels, annotations },
      immutable,
      data: token && secretData({ token }),
    };
  }

  test.each([
    { why: 'of the newest key stays', key: newest, want: 'none' },
    { why: 'of the old key stays valid', key: old, want: 'successor' },
    { why: 'of a retired key is renewed', key: retired, want: 'renew' },
    { why: 'that Pawl made for a retired key goes', key: retired, labels: earlier, want: 'delete' },
    { why: "with another cluster's token is left alone", key: retired, uid: 'theirs', want: 'none' },
    { why: 'that is immutable cannot be renewed', key: retired, immutable: true, want: 'none' },
    {
      why: 'that Kubernetes invalidated is not revived',
      key: old,
      labels: { 'kubernetes.io/legacy-token-invalid-since': '2026-01-01' },
      want: 'none',
    },
    { why: 'without a token is about to get one', want: 'wait' },
  ])('$why', (row) => expect(tokenActionFor(secretOf(row), keys)).toBe(row.want));
});
