// The judgements of a chaos run, on doctored evidence: each must be able to fail.
import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { diceFor } from './dice.js';
import { lateness, leaks, losses, orphans, twoWriters, workflowFaults } from './evidence.js';
import { twoLeaders } from './leadership.js';
import { planFaults } from './plan.js';
import { live } from './users.js';

const event = (seconds, type, attributes = {}, eventId = 0) => ({
  eventId,
  eventTime: { seconds, nanos: 0 },
  [`${type}EventAttributes`]: attributes,
});
const run = (runId, events = [], more = {}) => ({ workflowId: 'kyma/a', runId, events, ...more });
const write = (seconds, runId, { object = '/thing', ...writer } = {}) => ({
  ...{ at: seconds * 1000, server: 'one', method: 'PATCH', object },
  writer: runId && { workflowId: 'kyma/a', runId, activityId: '1', attempt: 1, ...writer },
});

describe('two writers', () => {
  const runs = [
    run('terminated', [event(10, 'workflowExecutionTerminated')]),
    run('lost', [event(50, 'workflowExecutionTimedOut')], { lostAt: 10_000 }),
    run('open', [
      event(10, 'activityTaskScheduled', { activityId: '1' }, 5),
      event(20, 'activityTaskTimedOut', { scheduledEventId: 5 }),
    ]),
  ];
  const second = { activityId: '2' };

  test.each([
    ['one run after another', [write(9, 'terminated'), write(11, 'open')], 0],
    ['a late write that comes before its successor', [write(11, 'terminated'), write(12, 'open')], 0],
    ['a late write elsewhere', [write(11, 'open'), write(12, 'terminated', { object: '/other' })], 0],
    ["one run's steps side by side", [write(11, 'open'), write(12, 'open', second), write(13, 'open')], 0],
    ["a terminated run's steps side by side", [write(11, 'terminated', second), write(12, 'terminated')], 0],
    ['a terminated run after its successor', [write(11, 'open'), write(12, 'terminated')], 1],
    ['the same, recorded out of order', [write(12, 'terminated'), write(11, 'open')], 1],
    ['a run that Temporal lost, after its successor', [write(11, 'open'), write(12, 'lost')], 1],
    ['a timed-out activity after the next', [write(21, 'open', second), write(22, 'open')], 1],
    ['an attempt after the next', [write(11, 'open', { attempt: 2 }), write(12, 'open')], 1],
    ['two workflows', [write(9, 'terminated'), write(11, 'open', { workflowId: 'kyma/b' })], 1],
    ['a write by no run', [write(1, undefined)], 1],
    ['a write by a run that has no history', [write(1, 'unknown')], 1],
  ])('%s', (_why, writes, findings) => {
    expect(twoWriters(writes, runs, () => false)).toHaveLength(findings);
    expect(twoWriters(writes, runs, () => true)).toEqual([]);
  });

  test('a late write is measured', () => {
    expect(lateness([write(9, 'terminated'), write(12, 'terminated')], runs)).toEqual([2000]);
  });
});

describe('two leaders', () => {
  const claims = (process, ...times) => times.map((seconds) => ({ process, at: seconds * 1000 }));
  const signal = (seconds, pid, reason = 'changed') =>
    event(seconds, 'workflowExecutionSignaled', {
      identity: `${pid}@host`,
      input: { payloads: [{ reason }] },
    });

  test.each([
    { why: 'a takeover after the Lease ran out', signals: [signal(9, 1), signal(17, 2)] },
    { why: 'a takeover before that', takenAt: 15, want: 'b took the Lease 7000 ms after a had renewed it' },
    { why: "a standby's signal", signals: [signal(9, 2)], want: 'b signalled kyma/a without the Lease' },
    { why: "a watcher's report that a standby passes on", signals: [signal(9, 2, 'watcher event')] },
    { why: "somebody else's signal", signals: [signal(9, 22)] },
    { why: 'a leader that never claimed', a: { name: 'c' }, want: 'c led without the Lease' },
    {
      why: 'a deposed leader that carries on',
      a: { endedAt: 30_000 },
      want: 'a still ran 14000 ms after b took over',
    },
    { why: 'one that exits as it thaws', a: { thawedAt: 29_000, endedAt: 30_000, resigned: true } },
    {
      why: 'a resignation for no cause',
      a: { resigned: true },
      want: 'a gave up a Lease that it was renewing',
    },
  ])('$why', ({ takenAt = 16, signals = [], a, want }) => {
    const starters = [
      { name: 'a', pid: 1, led: true, endedAt: 9000, ...a },
      { name: 'b', pid: 2, led: true, endedAt: 60_000 },
    ];
    const record = [...claims('a', 4, 5, 6, 7, 8), ...claims('b', takenAt, 17)];
    expect(twoLeaders(record, starters, [run('a', signals)])).toEqual(want ? [want] : []);
  });
});

test.each([
  { why: 'is wanted', object: '/wanted', want: [] },
  { why: 'has gone', object: '/gone', want: [] },
  { why: 'another workflow wrote', object: '/left', workflowId: 'kyma/b', want: [] },
  { why: 'is neither wanted nor gone', object: '/left', want: ['kyma/a left one/left'] },
])('orphans: an object that $why', async ({ why: _why, want, ...written }) => {
  const subject = { workflowId: 'kyma/a', mayRemain: (object) => object === '/wanted' };
  const writes = [write(1, 'run', written), write(2, 'run', written)];
  expect(await orphans(writes, subject, async ({ object }) => object !== '/gone')).toEqual(want);
});

test.each([
  { found: { uid: '1', content: { a: 1 } }, want: [] },
  { found: undefined, want: ['it was deleted'] },
  { found: { uid: '1', content: { a: 1 }, deleting: true }, want: ['it was deleted'] },
  { found: { uid: '2', content: { a: 1 } }, want: ['it was made anew'] },
  { found: { uid: '1', content: {} }, want: ['it was changed'] },
])('losses: $found gives $want', ({ found, want }) => {
  expect(losses([{ name: 'it', made: { uid: '1', content: { a: 1 } }, found }])).toEqual(want);
});

describe('leaks', () => {
  const base64 = (text) => Buffer.from(text).toString('base64');
  const token = '0f8fad5b-d9cb-469f-a165-70867728950e';
  const keyOf = () =>
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
  const [key, kubeconfigKey] = [keyOf(), keyOf()];
  const kubeconfig = `users:\n- user:\n    client-key-data: ${base64(kubeconfigKey)}\n`;

  test.each([
    ['other long words', `sha256:${'ab'.repeat(32)} ${crypto.randomUUID()}`, 0],
    ['a token', `{"error":"Bearer ${token}"}`, 1],
    ...['', 'a', 'ab'].map((lead) => [`a token in base64, after "${lead}"`, base64(lead + token), 1]),
    ['a key of which it knew nothing', JSON.stringify(keyOf()), 1],
    ['a key without its heading', JSON.stringify(key.split('\n').slice(1, -2)), 1],
    ["a key as a Secret's data", base64(key), 1],
    ['a kubeconfig', JSON.stringify(kubeconfig), 1],
    ["a kubeconfig as a Secret's data", base64(kubeconfig), 1],
  ])('%s', (_why, text, findings) => {
    expect(leaks([token, key, kubeconfig, 'short'], [['a log', text]])).toHaveLength(findings);
  });
});

test.each([
  { why: 'a task that a reset failed', type: 'workflowTaskFailed', cause: 21, findings: 0 },
  { why: 'code that threw', type: 'workflowTaskFailed', cause: 14, findings: 1 },
  { why: 'a replay that differed', type: 'workflowTaskFailed', cause: 24, findings: 1 },
  { why: 'a failed run', type: 'workflowExecutionFailed', findings: 1 },
])('workflow faults: $why', ({ type, cause, findings }) => {
  expect(workflowFaults([run('a', [event(1, type, { cause })])])).toHaveLength(findings);
});

describe('convergence', () => {
  const succeeds = async () => {};
  const fails = () => Promise.reject(new Error('it is held'));

  test.each([
    { make: succeeds, check: succeeds, want: undefined },
    { make: succeeds, check: fails, want: 'it is held' },
    { make: succeeds, check: fails, next: 'when converged', want: 'after "edit": it is held' },
    { make: fails, check: succeeds, want: '"edit" could not be done: it is held' },
  ])('once time is up, the finding is $want', async ({ make, check, next, want }) => {
    const [calm, deadline, dice] = [AbortSignal.abort(), AbortSignal.abort(), diceFor(1, 'a')];
    const subject = { life: [{ name: 'edit', make, next }] };
    expect(await live(subject, { dice, lives: 1, check, done() {}, calm, deadline })).toBe(want);
  });

  test('a run does not end on a change that may not be the last', async () => {
    const [calm, deadline, dice] = [AbortSignal.abort(), AbortSignal.abort(), diceFor(1, 'a')];
    const life = [
      { name: 'made', make: succeeds },
      { name: 'deleted', make: succeeds, neverLast: true },
    ];
    const changes = [];
    const done = (change) => changes.push(change);
    await live({ life }, { dice, lives: Infinity, check: succeeds, done, calm, deadline });
    expect(changes).toEqual(['made', 'deleted', 'made']);
  });
});

test.each([20, 40, 500, 2000])('a plan of %i faults has every kind, and follows from its seed', (count) => {
  const plan = (seed) => planFaults(count, diceFor(seed, 'plan')).flat();
  expect(plan(1)).toHaveLength(count);
  expect(new Set(plan(1).map(({ kind }) => kind)).size).toBe(16);
  expect(plan(1)).toEqual(plan(1));
  expect(plan(1)).not.toEqual(plan(2));
});
