import { describe, expect, test } from 'vitest';
import { authorityWork } from '../../../../src/operations/watcher/rules/authority.js';
import { afterCheck, afterTurns } from '../../../../src/operations/watcher/rules/gated-rotation.js';
import { hasHadTurn, newRecord, turnCame } from '../../../../src/operations/watcher/rules/rotation-record.js';
import { lagOf } from '../../../../src/operations/watcher/rules/stragglers.js';
import { day, DAY } from './fixtures.js';

const recordAt = (stage, more = {}) => ({ ...newRecord('new', day(0)), stage, ...more });
const after = (seconds) => new Date(day(0).getTime() + 1000 * seconds);
const keysOf = (count) => Array.from({ length: count }, (_, index) => `ns/${String(index).padStart(5, '0')}`);

describe('the switch', () => {
  const settings = { scheme: 'bundle', gracePeriodMs: 4 * DAY, gate: { forceBeforeExpiryMs: 3 * DAY } };
  const workAt = (now, { stage = 'Confirming', override, expires = 60, served = 'old', grace }) =>
    authorityWork(
      {
        root: {},
        gateway: {
          rootBundledAt: day(0),
          expiries: [day(90)],
          previousServesUntil: served === 'old' ? day(expires) : undefined,
        },
        gate: { authority: 'new', override, record: stage ? recordAt(stage) : undefined },
      },
      { ...settings, gate: { ...settings.gate, gracePeriodMs: grace && grace * DAY } },
      day(now),
    );

  test.each([
    { why: 'does not come with the end of the grace period', now: 30 },
    { why: 'comes with the evidence, however early', now: 0, stage: 'Confirmed', because: 'Confirmed' },
    { why: 'is forced by an override', override: 'new', because: 'Override' },
    { why: 'at any stage', stage: 'Spreading', override: 'new\n', because: 'Override' },
    { why: "is not forced by an earlier rotation's override", override: 'old' },
    { why: 'nor by one that names no CA', override: 'true' },
    { why: 'waits until the expiry is near', now: 56.9 },
    { why: 'and is then forced', now: 57, because: 'Expiry' },
    { why: 'leaves a late rotation half of its time', expires: 2, now: 0.9 },
    { why: 'and no more', expires: 2, now: 1, because: 'Expiry' },
    { why: 'comes at once if the certificate has expired', expires: -5, now: 0, because: 'Expiry' },
    { why: 'is not called forced if it was earned', stage: 'Confirmed', now: 59, because: 'Confirmed' },
    { why: 'waits for a given grace period', grace: 2, stage: 'Confirmed', now: 1.9 },
    { why: 'and no longer', grace: 2, stage: 'Confirmed', now: 2, because: 'Confirmed' },
    { why: 'takes no grace period for evidence', grace: 2, now: 30 },
    { why: 'is overridden within it', grace: 2, stage: 'Confirmed', override: 'new', because: 'Override' },
    { why: 'or forced by the expiry', grace: 70, stage: 'Confirmed', now: 57, because: 'Expiry' },
  ])('$why', ({ now = 1, because, ...facts }) => {
    const { serve, rotation } = workAt(now, facts);
    expect([serve, rotation.because]).toEqual([!!because, because]);
  });

  test('of a rotation that began on the timer, and so has no record, waits for evidence too', () => {
    expect(workAt(5, { stage: null })).toMatchObject({
      serve: false,
      switchAt: undefined,
      rotation: { stage: 'Spreading' },
    });
  });

  test('ends the rotation', () => {
    expect(workAt(1, { served: 'new', override: 'new' })).toMatchObject({
      serve: false,
      rotation: undefined,
    });
  });
});

test.each([
  { why: 'no watcher is no evidence', hasWatcher: false, lag: 'NoWatcher' },
  { why: 'the bundle must have arrived', trusts: false, lag: 'OldBundle' },
  { why: 'which is all that spreading asks' },
  { why: 'a slow issuer holds it up', certificate: { isNew: false, isRunning: true }, lag: 'OldCertificate' },
  { why: 'an old pod may not see the bundle', certificate: { isNew: true }, lag: 'NotRestarted' },
  { why: 'a pod with the new certificate does', certificate: { isNew: true, isRunning: true } },
])('on a runtime, $why', ({ hasWatcher = true, trusts = true, certificate, lag }) => {
  expect(lagOf({ hasWatcher, trusts, certificate })).toBe(lag);
});

describe('a check of the fleet', () => {
  test.each([
    { why: 'waits for a bundle on its way', from: 'Spreading', found: ['OldBundle'], to: 'Spreading' },
    { why: 'and for one not looked at', from: 'Spreading', found: ['NotChecked'], to: 'Spreading' },
    { why: 'but not for ever', from: 'Spreading', found: ['OldBundle'], seconds: 601, to: 'Reissuing' },
    { why: 'nor for these', from: 'Spreading', found: ['Unreachable', 'Held', 'Skipped'], to: 'Reissuing' },
    { why: 'does not skip the reissue', from: 'Spreading', found: [], to: 'Reissuing' },
    { why: 'takes no failed read', from: 'Confirming', found: ['Forbidden'], seconds: 1e7, to: 'Confirming' },
    { why: 'nor a hold, for evidence', from: 'Confirming', found: ['Held'], to: 'Confirming' },
    { why: 'confirms when nobody is left', from: 'Confirming', found: [], to: 'Confirmed' },
  ])('$why', ({ from, found, seconds = 1, to }) => {
    const stragglers = found.map((why) => ({ kyma: why, why }));
    const { record, waitingFor } = afterCheck(recordAt(from), stragglers, 3, after(seconds));
    expect([record.stage, !!waitingFor]).toEqual([to, from === to]);
  });

  test('tells of 10,000 stragglers in a bounded space, trouble first', () => {
    const stragglers = keysOf(10_000).map((key, index) => ({
      kyma: key.padEnd(317, 'x'),
      why: index === 9999 ? 'Unreachable' : 'OldCertificate',
    }));
    const { record, waitingFor, pauseMs } = afterCheck(recordAt('Confirming'), stragglers, 10_000, day(0));
    expect(JSON.stringify(record).length).toBeLessThan(40_000);
    expect(waitingFor.length).toBeLessThan(4000);
    expect(waitingFor).toMatch(/^10000 of 10000 runtimes: ns\/09999x+ \(Unreachable\), /);
    expect(waitingFor).toMatch(/ and 9990 more; in all 1 Unreachable, 9999 OldCertificate$/);
    expect(pauseMs).toBe(100_000);
  });
});

describe('reissuing', () => {
  test.each([
    [0, 60],
    [5, 1],
    [50, 7],
    [200, 600],
    [10_000, 60],
  ])('gives %i Kymas their turn at %i a minute, in few rounds', (count, perMinute) => {
    const keys = keysOf(count).reverse();
    let [record, ms, rounds] = [recordAt('Reissuing'), 0, 0];
    while (record.stage === 'Reissuing') {
      const round = afterTurns(record, keys, perMinute, after(ms / 1000));
      record = round.record;
      const turns = keys.filter((key) => hasHadTurn(record, key)).length;
      expect(turns).toBeLessThanOrEqual(1 + (ms * perMinute) / 60_000);
      ms += round.pauseMs ?? 0;
      rounds += 1;
    }
    expect(ms).toBeLessThanOrEqual((1.1 * count * 60_000) / perMinute);
    expect(rounds).toBeLessThan(400);
  });

  test('makes up for no outage with a burst', () => {
    const before = recordAt('Reissuing', { reissued: { through: 'ns/00000', at: day(0).toISOString() } });
    expect(afterTurns(before, keysOf(100), 60, day(1)).record.reissued.through).toBe('ns/00002');
  });

  const through = (key) => recordAt('Reissuing', { reissued: { through: key } });
  const forced = { switched: { because: 'Override' } };
  test.each([
    { why: 'nobody while trust spreads', after: recordAt('Spreading'), told: [] },
    { why: 'those that the record has passed', before: through('a'), after: through('b'), told: ['b'] },
    { why: 'the rest at the end', before: through('a'), after: recordAt('Confirming'), told: ['b', 'c'] },
    { why: 'the rest if forced', before: through('b'), after: { ...through('b'), ...forced }, told: ['c'] },
    { why: 'nobody twice', before: recordAt('Confirming'), after: recordAt('Confirmed'), told: [] },
    {
      why: "whatever an earlier CA's record says",
      before: recordAt('Confirmed', { authority: 'old' }),
      after: through('a'),
      told: ['a'],
    },
  ])('tells $why', ({ before, after, told }) => {
    expect(['a', 'b', 'c'].filter((key) => turnCame(before, after, key))).toEqual(told);
  });
});
