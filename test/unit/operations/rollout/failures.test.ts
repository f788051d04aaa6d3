// What counts as a cluster's failure, and what failures do to a release that no policy covers.
import { describe, expect, test } from 'vitest';
import { fleetOf } from './model.js';

const patient = { settings: { failAfterMs: 20_000 } };

describe('a pod that fails', () => {
  test('shows at once, and halts the rollout only once it has lasted', () => {
    const fleet = fleetOf(4, {}, patient);
    expect(fleet.release('2.0.0', 'Crashing', 20)).toMatchObject({
      state: 'Progressing',
      message: expect.stringContaining('Deployment manager: CrashLoopBackOff'),
    });
    expect(fleet.run(3)).toMatchObject({ state: 'Halted', failed: [{ reason: 'ModuleUnhealthy' }, {}] });
  });

  test('is forgotten once it has been Ready', () => {
    const fleet = fleetOf(2, { waves: [{ name: 'all', percent: 100, soak: '1h' }] }, patient);
    fleet.release('2.0.0', 'Crashing', 15);
    for (const workload of ['Ready', 'Crashing', 'Ready', 'Crashing']) {
      for (const cluster of fleet.clusters) cluster.workload = workload;
      expect(fleet.run(15)).toMatchObject({ state: 'Progressing', failed: [] });
    }
  });
});

test('a default CR that turns to Error fails its cluster, although the module is Ready', () => {
  const halted = fleetOf(4, {}, patient).release('2.0.0', 'ResourceError', 25);
  expect(halted).toMatchObject({ state: 'Halted', wave: 'canary' });
  expect(halted.message).toContain('Sample default is in state Error');
});

test('a cluster that only a dead node holds up is deferred', () => {
  const fleet = fleetOf(4, { deadline: '10s' });
  fleet.release('2.0.0', 'Ready', 1);
  fleet.clusters[0].workload = 'NodeDown';
  expect(fleet.run(20)).toMatchObject({ state: 'Succeeded', failed: [], deferred: [{ reason: 'NodeDown' }] });
});

describe('with no policy', () => {
  test('a good release goes to all, and can be rolled back', () => {
    const fleet = fleetOf(60, null);
    expect(fleet.release('2.0.0', 'Ready', 5)).toMatchObject({ state: 'Succeeded', progress: '60/60' });
    fleet.order('rollback');
    expect(fleet.run(2)).toMatchObject({ state: 'RolledBack', progress: '60/60' });
  });

  test.each(['Error', 'Processing'])(
    'a release that ends in %s gets no further than five clusters',
    (how) => {
      const fleet = fleetOf(60, null);
      fleet.release('2.0.0', how, 5);
      fleet.wait(600);
      expect(fleet.run(2)).toMatchObject({ state: 'Halted', lastGood: '1.0.0' });
      expect(fleet.on('2.0.0')).toHaveLength(5);
    },
  );

  test.each([
    {
      why: 'two failures of five stop nothing',
      size: 20,
      broken: 2,
      want: { state: 'Succeeded', progress: '18/20' },
    },
    { why: 'three of five do', size: 20, broken: 3, want: { state: 'Halted' } },
    {
      why: 'two of three keep it from being last good',
      size: 3,
      broken: 2,
      want: { state: 'Progressing', lastGood: '1.0.0' },
    },
  ])('$why', ({ size, broken, want }) => {
    const fleet = fleetOf(size, null);
    fleet.release('2.0.0', 'Ready', 1);
    const first = fleet.clusters.filter(({ version }) => version === '2.0.0');
    for (const cluster of first.slice(0, broken)) cluster.workload = 'Error';
    expect(fleet.run(5)).toMatchObject(want);
  });
});
