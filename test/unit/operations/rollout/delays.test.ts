import { describe, expect, test } from 'vitest';
import { ruleFor } from '../../../../src/operations/rollout/rules/gate.js';
import { inputsFor, predecessorOf, rolloutDigest } from '../../../../src/operations/rollout/rules/inputs.js';
import {
  isWorkingTime,
  nextWorkingTime,
  workingHoursSchema,
} from '../../../../src/operations/rollout/rules/working-hours.js';
import { contextOf, metaOf } from '../kyma/fixtures.js';
import { canaryWave, everyone, policyOf, recordOf, track } from './fixtures.js';
import { fleetOf } from './model.js';

const hoursOf = (more) =>
  workingHoursSchema.parse({ start: '09:00', end: '17:00', timeZone: 'Europe/Berlin', ...more });
const night = { days: ['Fri'], start: '22:00', end: '06:00' };
const sunday = (start, end) => ({ days: ['Sun'], start, end });

// Berlin's clocks go forward on 2030-03-31 at 01:00Z, and back on 2030-10-27 at 01:00Z.
test.each([
  ['the start is inside', {}, '2030-01-07T08:00Z', 'open'],
  ['the end is outside', {}, '2030-01-07T16:00Z', '2030-01-08T08:00Z'],
  ['a weekend that loses an hour', {}, '2030-03-29T16:00Z', '2030-04-01T07:00Z'],
  ['a weekend that gains one', {}, '2030-10-25T15:00Z', '2030-10-28T08:00Z'],
  ['a start that is skipped', sunday('02:30', '04:00'), '2030-03-30T12:00Z', '2030-03-31T01:00Z'],
  ['hours that are skipped whole', sunday('02:10', '02:50'), '2030-03-30T12:00Z', '2030-04-07T00:10Z'],
  ['hours that come twice', sunday('02:10', '02:50'), '2030-10-27T00:55Z', '2030-10-27T01:10Z'],
  ["Friday's night goes into Saturday", night, '2030-01-12T04:59Z', 'open'],
  ["Friday's morning is not Friday's night", night, '2030-01-11T04:00Z', '2030-01-11T21:00Z'],
  ["Sunday's night goes into Monday", sunday('22:00', '06:00'), '2030-01-07T01:00Z', 'open'],
  ['a whole day', { start: '00:00', end: '24:00' }, '2030-01-11T22:59Z', 'open'],
  ['an odd offset', { timeZone: 'Asia/Kathmandu', start: '09:07' }, '2030-01-07T00:00Z', '2030-01-07T03:22Z'],
  ["the day is the zone's", { timeZone: 'Pacific/Auckland' }, '2030-01-06T21:00Z', 'open'],
])('working hours: %s', (_why, more, at, want) => {
  const [hours, now] = [hoursOf(more), new Date(at)];
  expect(isWorkingTime(hours, now) ? 'open' : nextWorkingTime(hours, now)).toEqual(
    want === 'open' ? want : new Date(want),
  );
});

describe('outside working hours', () => {
  const [evening, morning] = ['2030-01-08T16:00:00.000Z', '2030-01-09T08:00:00.000Z'];
  function justBeforeEvening(waves) {
    const fleet = fleetOf(4, { waves, workingHours: hoursOf({}) });
    fleet.now = new Date(Date.parse(evening) - 1000);
    return fleet;
  }

  test('a soak goes on, and the next wave sleeps until the morning', () => {
    const fleet = justBeforeEvening([{ ...canaryWave, soak: '5s' }, everyone]);
    expect(fleet.release('2.0.0')).toMatchObject({ wave: 'all', waitsFor: 'WorkingHours', dueAt: morning });
    expect(fleet.status.message).toContain(
      `working hours (09:00 to 17:00, Europe/Berlin), which begin at ${morning}`,
    );
    expect(fleet.round().busy).toBe(false);
    expect(fleet.on('2.0.0')).toEqual(['c0', 'c1']);
    fleet.now = new Date(morning);
    expect(fleet.run()).toMatchObject({ state: 'Succeeded', waitsFor: undefined, dueAt: undefined });
  });

  test('a failure halts, and a rollback does not wait', () => {
    const fleet = justBeforeEvening([canaryWave, everyone]);
    expect(fleet.release('2.0.0', 'Error').state).toBe('Halted');
    fleet.order('rollback');
    expect(fleet.run()).toMatchObject({ state: 'RolledBack', progress: '2/2' });
  });

  test('a cluster that returns after the rollout has succeeded waits too', () => {
    const fleet = justBeforeEvening([everyone]);
    fleet.clusters[3].offline = true;
    expect(fleet.release('2.0.0').state).toBe('Succeeded');
    fleet.clusters[3].offline = false;
    expect(fleet.run()).toMatchObject({ progress: '3/4', waitsFor: 'WorkingHours', dueAt: morning });
  });
});

describe('one module after another', () => {
  const policy = policyOf({ modules: ['app'], after: ['db'] });
  const db = (status, channel = 'regular') => ({
    ...recordOf(status, channel),
    spec: { module: 'db', channel },
  });
  const done = { state: 'Succeeded', lastGood: '2.0.0' };
  function inputsWith(rollouts, channels = { regular: '2.0.0' }) {
    const { catalog } = contextOf([metaOf('app', { regular: '2.0.0' }), metaOf('db', channels)]);
    return inputsFor(track, {
      catalog,
      gate: { frozen: false, policies: [policy], rollouts, recorded: true },
    });
  }

  test.each([
    ['has succeeded', [db(done)], undefined, undefined],
    ['is under way', [db({})], undefined, 'db/regular 2.0.0, whose rollout is Progressing'],
    ['has halted', [db({ state: 'Halted' })], undefined, 'is Halted'],
    ['was rolled back', [db({ state: 'RolledBack' })], undefined, 'is RolledBack'],
    ['was rolled back and withdrawn', [db({ state: 'RolledBack' })], { regular: '1.0.0' }, undefined],
    ['has a version that its record has not seen', [db(done)], { regular: '3.0.0' }, 'has not begun'],
    [
      'has halted in another channel',
      [db(done), db({ state: 'Halted' }, 'fast')],
      { regular: '2.0.0', fast: '2.0.0' },
      undefined,
    ],
    ['has only another channel', [db({ state: 'Halted' }, 'fast')], { fast: '2.0.0' }, 'db/fast 2.0.0'],
    ['is not in the catalog', [], {}, 'the catalog lacks'],
  ])('a predecessor that %s', (_why, rollouts, channels, want) =>
    expect(predecessorOf(inputsWith(rollouts, channels))).toEqual(want && expect.stringContaining(want)),
  );

  test('the successor admits nobody meanwhile, and says why', () => {
    const fleet = fleetOf(4);
    fleet.predecessor = 'db';
    expect(fleet.release('2.0.0')).toMatchObject({
      waitsFor: 'Predecessor',
      message: 'wave canary: 0 of 2 clusters Ready; further clusters wait for db',
    });
    expect([fleet.round().busy, fleet.on('2.0.0')]).toEqual([false, []]);
    fleet.predecessor = undefined;
    expect(fleet.run().state).toBe('Succeeded');
  });

  test('it is woken by each change of the predecessor, and by a wait that is recorded too late', () => {
    const waiting = recordOf({ waitsFor: 'Predecessor' });
    const gates = [
      [waiting, db({})],
      [waiting, db({ state: 'Halted' })],
      [waiting, db(done)],
      [recordOf(), db(done)],
    ];
    expect(new Set(gates.map((rollouts) => rolloutDigest(inputsWith(rollouts)))).size).toBe(4);
  });

  test("a deleted policy's copy cannot form a cycle either", () => {
    const rollouts = [recordOf({ policy: { name: 'gone', spec: policy.spec } })];
    const policies = [policyOf({ modules: ['db'], after: ['app'] })];
    expect(ruleFor({ policies, rollouts }, track).invalid).toContain('app after db after app');
  });
});

test.each([
  ['a misspelled channel keeps its copy of the policy', 'reglar', 'default'],
  ['a channel that was taken out does not', 'fast', ''],
])('%s', (_why, channel, want) => {
  const record = recordOf({ state: 'Succeeded', policy: { name: 'default', spec: policyOf().spec } });
  const rollouts = [record, recordOf({}, 'fast')];
  expect(
    ruleFor({ policies: [policyOf({ channels: [channel] })], rollouts, recorded: true }, track).name,
  ).toBe(want);
});
