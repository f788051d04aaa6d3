// The tests run in order: one worker and two starters, beside a Lease that the test holds for a rival.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { convergedOf } from '../../../src/engine/annotations.js';
import { rootSecretId } from '../../../src/operations/watcher/rules/names.js';
import { createLogger } from '../../../src/process/logging.js';
import { createElection } from '../../../src/process/leader-election.js';
import { leaseId } from '../../../src/engine/lease.js';
import { whilePawlHoldsLease } from '../../../src/process/lease.js';
import { eventually, startWorld, type PawlProcess, type World } from '../../support/index.js';

const flags = {
  'leader-elect': true,
  'leader-election-lease-duration': '8s',
  'leader-election-renew-deadline': '7s',
  'leader-election-retry-period': '250ms',
};
const lease = leaseId('kcp-system');
const log = createLogger(0, { write: () => {} });
let world: World;
let client;
let worker: PawlProcess;
let starters: PawlProcess[];

/** Its timestamps are years old: only a Lease that stops changing for its lifetime has expired. */
const holdAs = (holderIdentity, leaseDurationSeconds = 3600, id = lease) =>
  client.apply(
    { ...id, spec: { holderIdentity, leaseDurationSeconds, renewTime: '2001-01-01T00:00:00.000000Z' } },
    { manager: 'rival' },
  );
const holder = async () => (await client.get(lease)).spec.holderIdentity;
const logged = (process, message) => process.logs().split(`"msg":"${message}"`).length - 1;
const leaders = () => starters.filter((each) => each.isRunning() && logged(each, 'became the leader'));

const startSweep = (workflowId) =>
  world.temporal.client.workflow.start('sweep', { workflowId, taskQueue: 'pawl', args: [{ kind: 'ca' }] });
const wasTouched = async (run) =>
  (await run.fetchHistory()).events.some((e) => e.workflowTaskStartedEventAttributes);

beforeAll(async () => {
  world = await startWorld({ runtimes: 0 });
  client = world.controlPlane.client;
  await holdAs('klm-controller-manager_1');
  const started = ['worker', 'starter', 'starter'].map((command) => world.startPawl({ command, flags }));
  [worker, ...starters] = await Promise.all(started);
});
afterAll(() => world?.stop());

let waitingSweep;

test('while another holds the Lease, all are ready and nothing is done', async () => {
  await world.addKyma('waiting');
  waitingSweep = await startSweep('first');
  await Promise.all([worker, ...starters].map(({ ready }) => ready));
  const looks = async () =>
    (await world.controlPlane.requests()).filter(({ resource }) => resource === 'leases');
  const before = (await looks()).length;
  await eventually(async () => expect((await looks()).length).toBeGreaterThan(before + 10));

  expect(await world.controlPlane.writes()).toEqual([]);
  expect(await wasTouched(waitingSweep)).toBe(false);
  expect((await world.temporal.client.workflow.count('WorkflowType != "sweep"')).count).toBe(0);
  await expect(world.temporal.client.schedule.getHandle('pawl-sweep-ca').describe()).rejects.toThrow();
});

test('once it is released, one starter leads and the work is done', async () => {
  await holdAs('', 1);
  await waitingSweep.result();
  await eventually(async () => expect(convergedOf(await client.get(rootSecretId))).toBeDefined());
  expect(await holder()).toMatch(/^pawl-/);
  expect(leaders()).toHaveLength(1);
});

test('the standby takes over when the leader is killed', async () => {
  const dead = await holder();
  await leaders()[0].stop('SIGKILL');
  await eventually(() => expect(logged(leaders()[0], 'watching')).toBe(1));
  expect(await holder()).not.toBe(dead);
  expect((await client.get(lease)).spec.leaseTransitions).toBe(2);
  await (await startSweep('second')).result();
});

test('when another takes the Lease, the leader exits with 2 and the worker stops until Pawl is back', async () => {
  const [leader] = leaders();
  const stops = logged(worker, 'stopped polling');
  await holdAs('klm-controller-manager_2');
  expect(await leader.exited).toMatchObject({ code: 2 });
  await eventually(() => expect(logged(worker, 'stopped polling')).toBe(stops + 1));
  expect(await holder()).toBe('klm-controller-manager_2');

  const sweep = await startSweep('third');
  expect(await fetch(`${worker.probeUrl}/readyz`)).toMatchObject({ status: 200 });
  expect(await wasTouched(sweep)).toBe(false);
  await holdAs('pawl-elsewhere');
  await sweep.result();
});

test('a starter with other features waits for a worker that has them, and the old worker then leaves it to that one', async () => {
  const changed = { ...flags, 'enable-webhook-wiring': false };
  const starter = await world.startPawl({ command: 'starter', flags: { ...changed, 'log-level': 1 } });
  await holdAs('', 1);
  const readiness = async () => (await fetch(`${starter.probeUrl}/readyz`)).text();
  await eventually(async () => expect(await readiness()).toContain('waiting for a worker'));
  expect(await holder()).toBe('');

  const [polls, stops] = ['polling for work', 'stopped polling'].map((message) => logged(worker, message));
  expect(stops).toBe(polls);
  const matching = await world.startPawl({ command: 'worker', flags: changed });
  await starter.ready;
  await eventually(() => expect(logged(starter, 'watching')).toBe(1));
  await (await startSweep('fourth')).result();
  expect(logged(worker, 'polling for work')).toBe(polls);
  await Promise.all([starter, matching].map((process) => process.stop()));
});

test('a worker does work for such a starter once it has none of its own', async () => {
  await holdAs('pawl-elsewhere/another-setup');
  await (await startSweep('fifth')).result();
});

test("work stops when Pawl's own Lease runs out", async () => {
  const stop = new AbortController();
  const id = leaseId('default');
  let period;
  const following = whilePawlHoldsLease(
    { client, namespace: 'default', log, signal: stop.signal },
    (until) => {
      period = until;
      return new Promise((resolve) => until.addEventListener('abort', resolve));
    },
  );
  let renewals = 0;
  await eventually(async () => {
    await holdAs(`pawl-${renewals++}`, 1, id);
    expect(period).toBeDefined();
  });
  await eventually(() => expect(period.aborted).toBe(true));
  stop.abort();
  await following;
});

test('a leader that cannot renew gives up at the deadline', async () => {
  const stop = new AbortController();
  const election = createElection({
    ...{ client, namespace: 'kube-public', log, signal: stop.signal },
    ...{ leaseDurationMs: 2000, renewDeadlineMs: 500, retryPeriodMs: 100 },
  });
  await election.acquire();
  world.controlPlane.pause();
  await expect(election.keep().finally(world.controlPlane.resume)).rejects.toThrow('before the deadline');
  stop.abort();
});
