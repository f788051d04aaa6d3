import { afterEach, describe, expect, test, vi } from 'vitest';
import { fleetPicture, modulesPicture } from '../../../src/cli/dashboard/pictures.js';
import { sharedRead } from '../../../src/cli/dashboard/shared-read.js';
import { pawl } from '../../support/cli.js';

const urlOf = (object) => `ui/${object}`;
const kyma = (name, more = {}) => ({
  ...{ object: `kyma/kcp-system/${name}`, kind: 'kyma', state: 'Succeeded', status: 'Ready' },
  ...more,
});
const pictureOf = (rows) => fleetPicture({ rows }, urlOf, 0);

describe('the map', () => {
  test.each([
    { why: 'a converged, Ready cluster', row: {}, want: 'Succeeded' },
    { why: 'a converged cluster in Error', row: { status: 'Error' }, want: 'Warning' },
    { why: 'a cluster that nobody serves', row: { unserved: 'no worker' }, want: 'Warning' },
    { why: 'a silent watcher', row: { watcherSilentSince: '2026-01-01T00:00:00Z' }, want: 'Warning' },
    { why: 'a skipped cluster in Error', row: { state: 'Skipped', status: 'Error' }, want: 'Warning' },
    { why: 'a failing run', row: { state: 'Retrying', status: 'Error' }, want: 'Retrying' },
  ])('shows $why as $want', ({ row, want }) => {
    expect(pictureOf([kyma('a', row)]).groups.map(({ state }) => state)).toEqual([want]);
  });

  test('has Kymas and Shoots, trouble first, while failures cover every kind', () => {
    const failing = { state: 'Blocked', errorClass: 'Refused', cause: 'abc123' };
    const { groups, failures } = pictureOf([
      kyma('a'),
      { object: 'shoot/garden/b', kind: 'shoot', ...failing },
      { object: 'provider/c', kind: 'provider', ...failing },
    ]);
    expect(groups.map(({ clusters }) => clusters.map(({ name }) => name))).toEqual([
      ['shoot/garden/b'],
      ['a'],
    ]);
    expect(failures).toMatchObject([{ count: 2, clusters: 1, objects: [{}, { url: 'ui/provider/c' }] }]);
  });

  test('counts the causes that it leaves out', () => {
    const { failures, rarer } = pictureOf(Array.from({ length: 25 }, (_, n) => kyma(n, { cause: `c${n}` })));
    expect([failures.length, rarer]).toEqual([20, 5]);
  });
});

test('versions come newest first, with their clusters and what is not Ready', () => {
  const row = (kyma, version, state = 'Ready') => ({ kyma, module: 'keda', channel: 'fast', version, state });
  const rows = [
    row('a', '1.9.0'),
    row('b', '1.10.0', 'Error'),
    { ...row('c', '1.10.0'), pin: {} },
    row('d', undefined),
  ];
  expect(modulesPicture(rows, 'kcp-system', urlOf).modules[0].versions).toMatchObject([
    { version: '1.10.0', objects: ['b', 'c'], note: '1 Error, 1 pinned' },
    { version: '1.9.0', objects: ['a'], channels: [{ url: 'ui/rollout/kcp-system/keda/fast' }] },
    { version: 'none', objects: ['d'] },
  ]);
});

describe('a shared read', () => {
  afterEach(() => vi.useRealTimers());

  test('serves every viewer, sends a picture once, and rests while nobody looks', async () => {
    vi.useFakeTimers();
    const read = vi.fn(async () => ['a']);
    const view = sharedRead(read);
    const [first, second] = await Promise.all([view(), view()]);
    expect([first.picture, second.picture]).toEqual([['a'], ['a']]);
    expect((await view(first.digest)).picture).toBeUndefined();
    await vi.advanceTimersByTimeAsync(3_600_000);
    expect(read).toHaveBeenCalledTimes(1);
    expect(await view()).toMatchObject({ ageMs: 0, late: false });
  });

  test('has no picture before a read succeeds, and keeps the last through a failure', async () => {
    vi.useFakeTimers();
    const read = vi.fn().mockRejectedValue(new Error('down'));
    const view = sharedRead(read);
    expect(await view()).toEqual({ problem: 'down', late: false });
    read.mockResolvedValueOnce(['a']);
    await vi.advanceTimersByTimeAsync(2000);
    expect(await view()).toMatchObject({ picture: ['a'], problem: undefined });
    await vi.advanceTimersByTimeAsync(4000);
    await view();
    await vi.advanceTimersByTimeAsync(1000);
    expect(await view()).toMatchObject({ picture: ['a'], ageMs: 5000, problem: 'down' });
  });

  test('says that the picture is late while a read hangs', async () => {
    vi.useFakeTimers();
    const read = vi.fn(() => new Promise(() => {})).mockResolvedValueOnce(['a']);
    const view = sharedRead(read);
    await view();
    const lateAfter = async (ms) => {
      await vi.advanceTimersByTimeAsync(ms);
      return (await Promise.all([view(), vi.advanceTimersByTimeAsync(500)]))[0].late;
    };
    expect([await lateAfter(3000), await lateAfter(10_000)]).toEqual([false, true]);
    expect(read).toHaveBeenCalledTimes(2);
  });
});

test.each([
  ['--port=65536', 'whole number'],
  ['--temporal-ui=localhost:8233', 'Write it like'],
  ['--temporal-ui=https://a.invalid/?b', 'Write it like'],
])('%s is refused', async (option, advice) => {
  expect(await pawl(['dashboard', option])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(advice),
  });
});
