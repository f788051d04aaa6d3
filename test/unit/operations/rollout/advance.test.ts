import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseMaintenancePolicy } from '../../../../src/operations/kyma/rules/maintenance.js';
import { prevailingVersion } from '../../../../src/operations/rollout/rules/initial-members.js';
import { splitIntoWaves } from '../../../../src/operations/rollout/rules/waves.js';
import { canaryWave, everyone } from './fixtures.js';
import { fleetOf } from './model.js';

const canaries = ['c0', 'c1'];
const quarter = { name: 'quarter', percent: 25 };
const manual = { waves: [canaryWave, { ...everyone, approval: 'manual' }] };

describe('waves', () => {
  const split = (size, waves = [canaryWave, quarter, everyone], tagged = 2) =>
    splitIntoWaves(
      Array.from({ length: size }, (_, index) => ({
        cluster: `c${index}`,
        kyma: { metadata: { labels: index < tagged ? { tier: 'canary' } : {} } },
      })),
      waves,
    ).map((wave) => wave.map(({ cluster }) => cluster));

  test('percentages are cumulative', () =>
    expect(split(100).map(({ length }) => length)).toEqual([2, 23, 75, 0]));

  const ofCanaries = (percent) => ({ ...canaryWave, name: `c${percent}`, percent });
  test.each([
    ['a fraction of a percent', [{ name: 'few', percent: 0.07 }], [7, 9993]],
    ['a share that is rounded up', [ofCanaries(0.001)], [1, 9999]],
    ['shares of a selection', [ofCanaries(10), ofCanaries(50), quarter], [100, 400, 2000, 7500]],
  ])('of 10,000 with 1,000 canaries: %s', (_why, waves, want) =>
    expect(split(10_000, waves, 1000).map(({ length }) => length)).toEqual(want),
  );

  test('one more cluster displaces at most one', () => {
    const [before, after] = [split(100)[1], split(101)[1]];
    expect(before.filter((name) => !after.includes(name)).length).toBeLessThanOrEqual(1);
  });

  test('no more than maxConcurrent are let in at a time', () => {
    const fleet = fleetOf(20, { waves: [everyone], maxConcurrent: 3 });
    fleet.release('2.0.0', 'Processing');
    expect(fleet.on('2.0.0')).toHaveLength(3);
  });

  test('a manual wave begins only when it is approved', () => {
    const fleet = fleetOf(6, manual);
    expect(fleet.release('2.0.0')).toMatchObject({ wave: 'all', awaiting: 'Approval', lastGood: '1.0.0' });
    expect(fleet.on('2.0.0')).toEqual(canaries);
    fleet.order('approve');
    expect(fleet.run()).toMatchObject({ state: 'Succeeded', lastGood: '2.0.0', progress: '6/6' });
  });

  test('a soak starts again if a runtime stops being Ready, whatever its Manifest says', () => {
    const fleet = fleetOf(6, { waves: [{ ...canaryWave, soak: '60s' }, everyone] });
    fleet.release('2.0.0', 'Ready', 50);
    fleet.clusters[0].healthCheck = 'Processing';
    fleet.run(1);
    fleet.clusters[0].healthCheck = undefined;
    fleet.run(50);
    expect(fleet.on('2.0.0')).toEqual(canaries);
    expect(fleet.run(20).state).toBe('Succeeded');
  });

  test('a cluster that no wave includes is listed and left alone', () => {
    const fleet = fleetOf(3, { waves: [canaryWave] });
    expect(fleet.release('2.0.0').deferred).toMatchObject([{ cluster: 'kcp-system/c2', reason: 'NoWave' }]);
    expect(fleet.on('2.0.0')).toEqual(canaries);
  });
});

describe('a soak', () => {
  const soaking = () => {
    const fleet = fleetOf(6, { waves: [{ ...canaryWave, soak: '60s' }, everyone] });
    fleet.release('2.0.0', 'Ready', 50);
    return fleet;
  };

  test('starts again after a freeze', () => {
    const fleet = soaking();
    fleet.frozen = true;
    fleet.run(1);
    fleet.wait(3600);
    fleet.frozen = false;
    expect(fleet.run(50).wave).toBe('canary');
    expect(fleet.run(20).state).toBe('Succeeded');
  });

  test.each([
    { why: 'goes on when a cluster joins', workload: 'Ready', want: { state: 'Succeeded' } },
    { why: 'waits for a newcomer that is slow', workload: 'Processing', want: { wave: 'canary' } },
    { why: 'halts on a newcomer that fails', workload: 'Error', want: { state: 'Halted' } },
  ])('$why', ({ workload, want }) => {
    const fleet = soaking();
    fleet.addCanary();
    expect(fleet.release('2.0.0', workload, 20)).toMatchObject(want);
  });

  test('that is the last and is over still halts on a cluster that it did not wait for', () => {
    const fleet = fleetOf(5, { waves: [{ ...everyone, soak: '60s' }] });
    const [, , joiner, latecomer, next] = fleet.clusters;
    for (const cluster of [joiner, latecomer, next]) cluster.offline = true;
    fleet.release('2.0.0', 'Ready', 50);
    joiner.offline = false;
    fleet.release('2.0.0', 'Processing', 20);
    latecomer.offline = false;
    fleet.run(2);
    joiner.workload = 'Ready';
    expect(fleet.run(2).state).toBe('Succeeded');

    latecomer.workload = 'Error';
    next.offline = false;
    expect(fleet.run()).toMatchObject({ state: 'Halted', failed: [{ cluster: 'kcp-system/c3' }] });
    expect(next.version).toBe('1.0.0');
  });

  test('that is the last waits for a cluster of an earlier wave that is back', () => {
    const fleet = fleetOf(4, { waves: [canaryWave, { ...everyone, soak: '60s' }] });
    const [, canary] = fleet.clusters;
    canary.offline = true;
    fleet.release('2.0.0', 'Ready', 50);
    canary.offline = false;
    expect(fleet.release('2.0.0', 'Processing', 30)).toMatchObject({ wave: 'all', lastGood: '1.0.0' });

    canary.workload = 'Error';
    expect(fleet.run()).toMatchObject({ state: 'Halted', failed: [{ cluster: 'kcp-system/c1' }] });
  });

  test('that is the last still halts on a newcomer whose deadline was extended past it', () => {
    const fleet = fleetOf(4, { waves: [{ ...everyone, soak: '60s' }], deadline: '30s' });
    const [, , stalled, next] = fleet.clusters;
    stalled.offline = next.offline = true;
    fleet.release('2.0.0', 'Ready', 50);
    Object.assign(stalled, { offline: false, stuck: true });
    expect(fleet.run(35).state).toBe('Succeeded');

    stalled.stuck = false;
    fleet.release('2.0.0', 'Error', 2);
    next.offline = false;
    expect(fleet.run()).toMatchObject({ state: 'Halted', failed: [{ cluster: 'kcp-system/c2' }] });
    expect(next.version).toBe('1.0.0');
  });

  test('starts again if only a newcomer is left to prove the version', () => {
    const fleet = soaking();
    fleet.addCanary();
    fleet.run(3);
    for (const cluster of fleet.clusters.slice(0, 2)) cluster.offline = true;
    expect(fleet.run(20).wave).toBe('canary');
  });
});

describe('a canary that has changed since its wave passed', () =>
  test.each([
    { why: 'keeps the next closed if it is not Ready', change: { workload: 'Processing' }, reached: 2 },
    { why: 'does so before its Manifest says it', change: { healthCheck: 'Processing' }, reached: 2 },
    { why: 'does so if only a look shows its error', change: { healthCheck: 'Error' }, reached: 2 },
    { why: 'does not within the budget', change: { healthCheck: 'Processing' }, maxFailures: 1, reached: 6 },
    { why: 'does not if it is offline', change: { offline: true }, reached: 6 },
  ])('$why', ({ change, maxFailures = 0, reached }) => {
    const fleet = fleetOf(6, { ...manual, maxFailures });
    fleet.release('2.0.0');
    Object.assign(fleet.clusters[0], change);
    fleet.order('approve');
    fleet.run();
    expect(fleet.on('2.0.0')).toHaveLength(reached);
  }));

describe('after a resume, a cluster that never got the version', () =>
  test.each([
    { why: 'halts it again before others begin', stuck: true, want: 'Halted', reached: 0 },
    { why: 'lets others begin once it is Ready', stuck: false, want: 'Succeeded', reached: 6 },
  ])('$why', ({ stuck, want, reached }) => {
    const spec = { waves: [everyone], maxConcurrent: 2, deadline: '10s' };
    const fleet = fleetOf(6, spec);
    for (const cluster of fleet.clusters) cluster.stuck = true;
    expect(fleet.release('2.0.0', 'Ready', 25).state).toBe('Halted');
    // With the second away, a place is free for another cluster.
    const [first, second] = fleet.clusters.filter(({ annotations }) => Object.keys(annotations).length > 0);
    for (const cluster of fleet.clusters) cluster.stuck = cluster === first && stuck;
    second.offline = stuck;
    fleet.order('resume');
    expect(fleet.run(25).state).toBe(want);
    expect(fleet.on('2.0.0')).toHaveLength(reached);
  }));

describe('a halt while clusters are caught up', () =>
  test.each([
    {
      why: 'and then an abort rejects the version',
      act: (fleet) => fleet.order('abort'),
      want: { state: 'Aborted', lastGood: '1.0.0', rejected: ['2.0.0'] },
    },
    {
      why: 'and then a newer release leaves it the last good one',
      act: (fleet) => fleet.release('2.0.1', 'Error'),
      want: { target: '2.0.1', lastGood: '2.0.0', rejected: [] },
    },
  ])('$why', ({ act, want }) => {
    const fleet = fleetOf(6, { maxConcurrent: 1 });
    const away = fleet.clusters.slice(-2);
    for (const cluster of away) cluster.offline = true;
    fleet.release('2.0.0');
    for (const cluster of away) cluster.offline = false;
    expect(fleet.release('2.0.0', 'Error')).toMatchObject({ state: 'Halted', lastGood: '2.0.0' });
    expect(act(fleet)).toMatchObject(want);
  }));

describe('failures', () => {
  test('a broken version halts at the canaries, and a fixed one supersedes it', () => {
    const fleet = fleetOf(10);
    const halted = fleet.release('2.0.0', 'Error');
    expect(halted).toMatchObject({ state: 'Halted', wave: 'canary', lastGood: '1.0.0' });
    expect(halted.message).toContain('kcp-system/c1 (Deployment manager: ProgressDeadlineExceeded)');
    fleet.order('resume');
    expect(fleet.run().state).toBe('Halted');
    expect(fleet.on('2.0.0')).toEqual(canaries);
    expect(fleet.release('2.0.1')).toMatchObject({
      state: 'Succeeded',
      progress: '10/10',
      rejected: ['2.0.0'],
    });
  });

  test('a cluster that is merely slow fails only at its deadline', () => {
    const fleet = fleetOf(4, { deadline: '30s' });
    expect(fleet.release('2.0.0', 'Processing', 29).state).toBe('Progressing');
    expect(fleet.run(3)).toMatchObject({ state: 'Halted', failed: [{ reason: 'DeadlineExceeded' }, {}] });
  });

  test('a cluster that Pawl itself never got to has its deadline restarted, once', () => {
    const fleet = fleetOf(4, { deadline: '30s' });
    fleet.offered = '2.0.0';
    const states = [0, 60, 60].map((seconds) => (fleet.wait(seconds), fleet.round().status.state));
    expect(states).toEqual(['Progressing', 'Progressing', 'Halted']);
  });

  test('a failure within the budget is listed and stops nothing', () => {
    const fleet = fleetOf(6, { maxFailures: 1 });
    fleet.release('2.0.0', 'Ready', 1);
    fleet.clusters[0].workload = 'Error';
    expect(fleet.run()).toMatchObject({ state: 'Succeeded', progress: '5/6', failed: [{}] });
  });

  test('a canary that breaks after its wave has passed still halts the next', () => {
    const fleet = fleetOf(6, manual);
    fleet.release('2.0.0');
    fleet.clusters[0].workload = 'Error';
    fleet.order('approve');
    expect(fleet.run().state).toBe('Halted');
    expect(fleet.on('2.0.0')).toEqual(canaries);
  });

  test('clusters that break by themselves do not halt a rollout that is over', () => {
    const fleet = fleetOf(4);
    fleet.clusters[0].workload = 'Error';
    fleet.run();
    fleet.clusters[1].workload = 'Processing';
    expect(fleet.run()).toMatchObject({ state: 'Succeeded', progress: '2/4' });
    expect(fleet.clusters.flatMap(({ annotations }) => Object.keys(annotations))).toEqual([]);
  });

  test('a rejected version does not start again by itself', () => {
    const fleet = fleetOf(4);
    fleet.release('2.0.0', 'Error');
    fleet.release('1.5.0', 'Ready', 1);
    expect(fleet.release('2.0.0', 'Error')).toMatchObject({ state: 'Aborted', target: '2.0.0' });
  });
});

describe('clusters that are away', () => {
  test.each([
    ['offline', 'Unreachable'],
    ['held', 'Held'],
  ])('one that is %s stalls nothing, and is caught up', (how, reason) => {
    const fleet = fleetOf(6);
    fleet.clusters[0][how] = true;
    expect(fleet.release('2.0.0')).toMatchObject({ state: 'Succeeded', deferred: [{ reason }] });
    fleet.clusters[0][how] = false;
    expect(fleet.run()).toMatchObject({ progress: '6/6', deferred: [] });
  });

  test.each([
    ['every canary is offline', 2],
    ['there is no canary', 0],
  ])('nothing is proven if %s, until a person says so', (_why, count) => {
    const fleet = fleetOf(6, {}, { canaries: count });
    for (const cluster of fleet.clusters.slice(0, count)) cluster.offline = true;
    expect(fleet.release('2.0.0')).toMatchObject({ wave: 'canary', awaiting: 'Proof' });
    expect(fleet.on('2.0.0')).toEqual([]);
    fleet.order('approve');
    expect(fleet.run().state).toBe('Succeeded');
  });

  test.each(['offline', 'held'])('a wave with no proof opens no way for later ones that are %s', (how) => {
    const fleet = fleetOf(12, { waves: [canaryWave, quarter, everyone] });
    for (const cluster of fleet.clusters.slice(2)) cluster[how] = true;
    expect(fleet.release('2.0.0')).toMatchObject({ wave: 'quarter', awaiting: 'Proof', lastGood: '1.0.0' });
    for (const cluster of fleet.clusters) cluster[how] = false;
    expect(fleet.release('2.0.0', 'Error').state).toBe('Halted');
    expect(fleet.on('2.0.0')).toHaveLength(3);
  });

  test('one that comes back after a halt does not get the broken version', () => {
    const fleet = fleetOf(6);
    fleet.offered = '2.0.0';
    fleet.round();
    fleet.clusters[0].offline = true;
    fleet.release('2.0.0', 'Error');
    fleet.clusters[0].offline = false;
    fleet.run();
    expect(fleet.on('2.0.0')).toEqual(['c1']);
  });

  test('those out of their window wait for it', () => {
    const window = { begin: '2030-01-08T00:00:00Z', end: '2030-01-08T04:00:00Z' };
    const windows = { policy: parseMaintenancePolicy(JSON.stringify({ default: window })), minMs: 0 };
    const fleet = fleetOf(3, {}, { settings: { windows }, template: { requiresDowntime: true } });
    const waiting = fleet.release('2.0.0');
    expect(waiting).toMatchObject({ awaiting: 'Proof', dueAt: '2030-01-08T00:00:00.000Z' });
    expect(waiting.deferred.map(({ reason }) => reason)).toEqual(Array(3).fill('OutOfWindow'));
    fleet.wait(13 * 3600);
    expect(fleet.run()).toMatchObject({ progress: '3/3', dueAt: undefined });
  });
});

describe('orders', () => {
  test.each([
    ['a pause', (fleet) => fleet.order('pause'), (fleet) => fleet.order('resume')],
    ['an abort', (fleet) => fleet.order('abort'), (fleet) => fleet.order('resume')],
    ['a freeze', (fleet) => (fleet.frozen = true), (fleet) => (fleet.frozen = false)],
  ])('%s stops even admitted clusters, and costs them none of their deadline', (_what, stop, start) => {
    const fleet = fleetOf(6);
    fleet.offered = '2.0.0';
    fleet.round();
    stop(fleet);
    fleet.run();
    fleet.wait(86_400);
    fleet.run();
    expect(fleet.on('2.0.0')).toEqual([]);
    start(fleet);
    expect(fleet.run()).toMatchObject({ state: 'Succeeded', progress: '6/6', rejected: [] });
  });

  test('a rollback passes over an earlier broken version, and over clusters that it never changed', () => {
    const fleet = fleetOf(6);
    fleet.release('2.0.0', 'Error');
    fleet.clusters[5].version = '2.0.1';
    fleet.release('2.0.1', 'Error');
    fleet.order('rollback');
    expect(fleet.run()).toMatchObject({ state: 'RolledBack', rejected: ['2.0.0', '2.0.1'], progress: '2/2' });
    expect(fleet.on('1.0.0')).toEqual(['c0', 'c1', 'c2', 'c3', 'c4']);
  });

  test('a rollout that has succeeded can be rolled back, and new clusters follow', () => {
    const fleet = fleetOf(6);
    fleet.release('2.0.0');
    fleet.order('rollback');
    expect(fleet.run()).toMatchObject({ state: 'RolledBack', lastGood: '1.0.0', progress: '6/6' });
  });

  test('putting the old version back in the catalog aborts, and downgrades nobody', () => {
    const fleet = fleetOf(6);
    fleet.release('2.0.0', 'Error');
    expect(fleet.release('1.0.0')).toMatchObject({ state: 'Aborted', target: '2.0.0' });
    expect(fleet.on('2.0.0')).toEqual(canaries);
  });

  test('a rollout that has succeeded can still be rolled back after the catalog has gone back', () => {
    const fleet = fleetOf(6);
    fleet.release('2.0.0');
    expect(fleet.release('1.0.0')).toMatchObject({ state: 'Aborted', lastGood: '1.0.0' });
    expect(fleet.on('1.0.0')).toEqual([]);
    fleet.order('rollback');
    expect(fleet.run()).toMatchObject({ state: 'RolledBack', progress: '6/6', rejected: ['2.0.0'] });
    expect(fleet.on('1.0.0')).toHaveLength(6);
  });

  test('a rollback does not return to what an unfinished rollout left behind', () => {
    const fleet = fleetOf(4);
    fleet.release('2.0.0', 'Processing', 2);
    // The canaries are admitted to this one, and never get it.
    fleet.offered = '2.1.0';
    fleet.round();
    fleet.wait(1);
    fleet.release('3.0.0', 'Error');
    fleet.order('rollback');
    fleet.run();
    expect(fleet.on('1.0.0')).toHaveLength(4);
  });

  test.each(['pause', 'resume', 'approve', 'abort', 'rollback'])('%s is refused when idle', (verb) =>
    expect(() => fleetOf(2).order(verb)).toThrow('it is Succeeded, and'),
  );
});

test.each([
  { why: 'the commonest', running: ['1.0.0', '1.1.0', '1.1.0'], want: '1.1.0' },
  { why: 'the lower of a tie', running: ['1.10.0', '1.9.0'], want: '1.9.0' },
  { why: 'a Ready one before a commoner', running: ['1.0.0', '2.0.0 Error', '2.0.0 Error'], want: '1.0.0' },
  { why: 'none above the offer', running: ['3.0.0', '3.0.0', '1.0.0'], want: '1.0.0' },
])('a record begins with $why as last good', ({ running, want }) => {
  const members = running
    .map((each) => each.split(' '))
    .map(([version, state]) => ({ kyma: { metadata: {} }, running: version, state: state ?? 'Ready' }));
  expect(prevailingVersion(members, { track: { module: 'app' }, offered: '2.0.0' })).toBe(want);
});

test('whatever happens short of an approval, a broken version gets no further than the canaries', () => {
  const toggle = (field) => (fleet, index) => (fleet.clusters[index][field] = !fleet.clusters[index][field]);
  const attempt = (verb) => (fleet) => {
    try {
      fleet.order(verb);
    } catch (error) {
      expect(error.errorClass).toBe('Rejected');
    }
  };
  const events = [
    ...['offline', 'held'].map(toggle),
    ...['pause', 'resume', 'abort', 'rollback'].map(attempt),
    (fleet) => (fleet.frozen = !fleet.frozen),
    (fleet) => fleet.wait(900),
    (fleet) => fleet.round(),
    (fleet) => fleet.reconcile(),
    (fleet) => fleet.run(2),
  ];
  const script = fc.array(fc.tuple(fc.constantFrom(...events), fc.nat(5)), { maxLength: 40, size: 'max' });
  const holds = fc.property(script, fc.constantFrom('Error', 'Processing'), (steps, behaviour) => {
    const fleet = fleetOf(6);
    fleet.release('2.0.0', behaviour, 0);
    for (const [event, index] of steps) {
      event(fleet, index);
      expect(canaries).toEqual(expect.arrayContaining(fleet.on('2.0.0')));
      expect(fleet.status.lastGood).toBe('1.0.0');
    }
  });
  fc.assert(holds, { seed: 7, numRuns: 100 });
});

test('the record of 10,000 clusters, half of them offline, stays small', () => {
  const fleet = fleetOf(10_000, { waves: [everyone], maxConcurrent: 10_000 });
  fleet.offered = '2.0.0';
  fleet.round();
  for (const [index, cluster] of fleet.clusters.entries())
    Object.assign(cluster, index % 2 ? { offline: true } : { version: '2.0.0', workload: 'Error' });
  const { status } = fleet.round();
  expect(status).toMatchObject({ state: 'Halted', waves: [{ failed: 5000, deferred: 5000 }] });
  expect(JSON.stringify(status).length).toBeLessThan(20_000);
});
