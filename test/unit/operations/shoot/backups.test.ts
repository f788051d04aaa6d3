import { describe, expect, test } from 'vitest';
import { backupFact } from '../../../../src/operations/shoot/rules/backups/condition.js';
import {
  inventoryOf,
  isVolumeLost,
  lostKeys,
  revisionAfter,
} from '../../../../src/operations/shoot/rules/backups/loss.js';
import { whyNotRestored } from '../../../../src/operations/shoot/rules/backups/orders.js';
import { expired } from '../../../../src/operations/shoot/rules/backups/retention.js';
import {
  isSnapshotDue,
  reasonBeforeChange,
} from '../../../../src/operations/shoot/rules/backups/schedule.js';
import { hasData } from '../../../../src/operations/shoot/rules/record.js';

const hourMs = 3_600_000;
const now = new Date('2027-01-10T12:30:00Z');
const rules = { intervalMs: hourMs, keep: 2, retentionMs: 72 * hourMs };

const aged = (hours, reason = 'scheduled', version = '1.34.3') => ({
  ...{ id: String(hours), reason, version },
  takenAt: new Date(now.getTime() - hours * hourMs).toISOString(),
});

const shootWith = (status = {}, record = {}, spec = {}) => ({
  metadata: {
    annotations: { 'pawl.dev/shoot': JSON.stringify(record), 'pawl.dev/kubernetes-version': '1.34.3' },
  },
  spec: { provider: {}, ...spec },
  status: { uid: 'u', lastOperation: { type: 'Reconcile', state: 'Succeeded' }, ...status },
});
const having = (...snapshots) => ({ backup: { snapshots } });

test.each([
  ['the only one, however old', [aged(5000)], []],
  ['the newest two, however old', [aged(5000), aged(6000), aged(7000)], ['7000']],
  [
    "each recent day's last",
    [0, 1, 2, 13, 14, 37, 38, 85].map((each) => aged(each)),
    ['2', '14', '38', '85'],
  ],
  [
    'recent unscheduled ones',
    [aged(0), aged(1), aged(2, 'upgrade'), aged(3), aged(90, 'upgrade')],
    ['3', '90'],
  ],
  ['a limited number of those', [0, 1, 2].map((each) => aged(each, 'requested')), ['2']],
  ['a good one beside replaced ones', [aged(80, 'replaced'), aged(81, 'replaced'), aged(82)], ['80', '81']],
])('pruning keeps %s', (_, snapshots, deleted) => {
  expect(expired(snapshots.toReversed(), rules, now).map(({ id }) => id)).toEqual(deleted);
});

test.each([
  ['one that never began', shootWith({ uid: undefined }), false],
  ['one whose API server never answered', shootWith({}, { creation: 'begun' }), false],
  ['one whose API server has', shootWith({}, { creation: 'reached' }), true],
  ['one of 0.1.0, with no record of backups', shootWith({}, { finished: 'x' }), true],
  ['one whose record was removed', { ...shootWith(), metadata: {} }, true],
])('whether %s has data', (_, shoot, expected) => expect(hasData(shoot)).toBe(expected));

test.each([
  ['without one', shootWith(), true],
  ['after the interval', shootWith(having(aged(1))), true],
  ['before it', shootWith(having(aged(0.9))), false],
  ['when failed', shootWith({ lastOperation: { state: 'Failed' } }), true],
  ['during an operation', shootWith({ lastOperation: { state: 'Processing' } }), false],
  ['in a restore', shootWith({ backup: { restore: {} } }), false],
  ['in a move', shootWith({ move: { phase: 'Leaving' } }), false],
  ['asleep', shootWith({ hibernated: true }, {}, { hibernation: { enabled: true } }), false],
])('whether a snapshot is due %s', (_, shoot, due) => expect(isSnapshotDue(shoot, rules, now)).toBe(due));

const rotating = (phase) => shootWith({ credentials: { rotation: { serviceAccountKey: { phase } } } });
test.each([
  ['a plain reconcile', shootWith(), '1.34.3', undefined],
  ['an upgrade', shootWith(), '1.35.0', 'upgrade'],
  ['a creation', shootWith({}, { creation: 'begun' }), '1.35.0', undefined],
  ['waking', shootWith({ hibernated: true, ...having(aged(9)) }), '1.34.3', undefined],
  [
    'waking upgraded',
    shootWith({ hibernated: true, ...having(aged(9, 'hibernation', '1.33.4')) }),
    '1.34.3',
    'upgrade',
  ],
  ['preparing a rotation', rotating('Preparing'), '1.34.3', 'rotation'],
  ['completing one', rotating('Completing'), '1.34.3', 'rotation'],
  ['a reconcile between the two', rotating('Prepared'), '1.34.3', undefined],
])('the snapshot before %s', (_, shoot, version, reason) =>
  expect(reasonBeforeChange(shoot, version)).toBe(reason),
);

const seedWith = (backup) => ({ metadata: { name: 'eu' }, spec: { provider: { region: 'eu' }, backup } });
const store = { providerConfig: { bucket: 'b' }, secretRef: { name: 's', namespace: 'garden' } };
test.each([
  ['False', 'NoBackupStore', shootWith(), undefined],
  ['False', 'NoBackupStore', shootWith(), { provider: 'gcp', secretRef: store.secretRef }],
  ['True', 'NothingToBackUp', shootWith({}, { creation: 'begun' }), store],
  ['False', 'NoSnapshot', shootWith({ hibernated: true }), store],
  [
    'False',
    'SnapshotFailed',
    shootWith({ backup: { snapshots: [aged(0)], failure: { message: 'no' } } }),
    store,
  ],
  ['False', 'SnapshotOverdue', shootWith(having(aged(2.1))), store],
  ['True', 'SnapshotVerified', shootWith(having(aged(1.9))), store],
  ['True', 'SnapshotVerified', shootWith({ hibernated: true, ...having(aged(900)) }), store],
])('BackupReady is %s with %s', (status, reason, shoot, backup) => {
  expect(backupFact(shoot, seedWith(backup), rules, now)).toMatchObject({ status, reason });
});

describe('a loss', () => {
  const empty = {
    terminated: { message: '"error":"cannot fetch cluster info from peer urls: could not retrieve"' },
  };
  const pod = (state, lastState = {}) => ({
    metadata: {},
    status: { containerStatuses: [{ state, lastState }] },
  });
  const waiting = { waiting: { reason: 'CrashLoopBackOff' } };

  test.each([
    ['has just exited for it', [pod(empty)], 1, true],
    ['backs off after it', [pod(waiting, empty)], 1, true],
    ['runs again after it', [pod({ running: {} }, empty)], 1, false],
    ['crashes for another reason', [pod(waiting, { terminated: { message: 'out of memory' } })], 1, false],
    ['has no pod', [], 1, false],
    ['is scaled down', [], 0, false],
    ['has other members yet to start', [pod(empty)], 3, false],
    ['has a member with data', [pod(empty), pod(empty), pod({ running: {} })], 3, false],
  ])('of the volume, when etcd %s', (_, pods, replicas, lost) =>
    expect(isVolumeLost(pods, replicas)).toBe(lost),
  );

  const secret = (name, key = 'k') => ({ metadata: { name }, data: { key } });
  const others = ['ca-client', 'ca-etcd', 'ca-etcd-peer', 'ca-front-proxy', 'service-account-key']
    .concat('kube-apiserver-etcd-encryption-key')
    .map((name) => secret(`${name}-00000000`));
  const [old, fresh] = [secret('ca-0000000a'), secret('ca-0000000b')];

  test.each([
    ['nothing', [old], [old], []],
    ['one of two generations', [old, fresh], [fresh], ['ca-0000000a']],
    ['a Secret that was made again', [old], [secret('ca-0000000a', 'other')], ['ca-0000000a']],
    ['a CA that was never listed', [], [], ['ca']],
  ])('of %s', (_, listed, present, lost) => {
    const shoot = shootWith({ backup: { keys: inventoryOf(listed) } });
    expect(lostKeys(shoot, [...others, ...present]).map(({ name }) => name)).toEqual(lost);
  });
});

test('restoring one snapshot twice gives a higher revision the second time', () => {
  const first = revisionAfter(500, now);
  expect(revisionAfter(500, new Date(now.getTime() + 60_000))).toBeGreaterThan(first + 1_000_000);
  expect(revisionAfter(first, new Date(0))).toBeGreaterThan(first);
});

describe('what came of an order, once its operation has succeeded', () => {
  const before = { keys: { ca: '1' }, lastRestore: { snapshot: 'a', finishedAt: 'then' } };
  const restored = (snapshot) => ({ lastRestore: { snapshot, finishedAt: 'now' } });

  test.each([
    ['a', restored('a'), undefined],
    ['empty', restored('empty'), undefined],
    ['a', {}, expect.stringContaining('withdrawn')],
    ['a', restored('b'), expect.stringContaining('"b" was restored instead')],
    ['new-keys', { keys: { ca: '2' } }, undefined],
    ['new-keys', {}, expect.stringContaining('no key was replaced')],
  ])('%s, leaving %j', (order, changes, problem) => {
    const after = shootWith({ backup: { ...before, ...changes } });
    expect(whyNotRestored(shootWith({ backup: before }), after, order)).toEqual(problem);
  });
});
