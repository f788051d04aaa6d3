// What a pass costs, in counts that no machine changes. docs/explanation/benchmarks.md quotes them.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { recordIdOf } from '../../../../src/operations/rollout/rules/types.js';
import { policyOf } from '../../../e2e/rollouts/support.js';
import { isWrite } from '../../../../src/sandbox/servers/audit.js';
import { eventually, noSweep, startWorld, type World } from '../../../support/index.js';
import { asUser, kymaIn, sweepNow } from '../../../support/kyma.js';

const modules = ['alpha', 'beta', 'gamma', 'delta', 'epsilon'];
const failureMaxMs = 500;

let world: World;
let sample;
const kymaNamed = (name: string, index: number) => kymaIn(world, name, world.simulated[index]);

async function install(name: string, index: number) {
  await world.addKyma(name, world.simulated[index], { modules });
  await kymaNamed(name, index).converges();
}

/** Of the latest run. Its activities name themselves in their user agent, which the audit log records. */
async function costOf(kyma, { without = [] } = {}) {
  const { runId } = await kyma.handle().describe();
  const { events } = await kyma.handle().fetchHistory();
  const activities = events
    .flatMap((event) => event.activityTaskScheduledEventAttributes ?? [])
    .filter(({ activityType }) => !without.includes(activityType.name));
  const requests = (await world.controlPlane.requests()).filter(({ userAgent }) =>
    activities.some(({ activityId }) => userAgent?.includes(`run ${runId}; activity ${activityId};`)),
  );
  const reads = requests.filter((request) => !isWrite(request));
  return {
    activities: activities.length,
    reads: reads.length,
    listsByLabel: reads.filter(({ uri }) => uri.includes('labelSelector=')).length,
    writes: requests.length - reads.length,
    events: events.length,
  };
}

function expectAtMost(cost, limits) {
  for (const [what, limit] of Object.entries(limits)) expect(cost[what], what).toBeLessThanOrEqual(limit);
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  for (const name of modules) ({ sample } = await world.addModule({ name }));
  await world.addModule({ name: 'epsilon', version: '2.0.0', channel: [] });
  await world.startPawl({
    flags: { 'kyma-requeue-success-interval': noSweep, 'failure-max-delay': `${failureMaxMs}ms` },
  });
  // The first run starts the worker's watches, and reads from the server while they fill.
  await install('first', 0);
});
afterAll(() => world?.stop());

test('an install of five modules', async () => {
  await install('measured', 1);
  // A slower machine waits for each module, reports more milestones, and may find the cache without the Secret that was just made.
  const cost = await costOf(kymaNamed('measured', 1), { without: ['reportProgress', 'planOperation'] });
  expectAtMost(cost, { activities: 19, reads: 75, writes: 42 });
});

test('an upgrade of one of them, which sends the runtime only what has changed', async () => {
  const kyma = kymaNamed('measured', 1);
  // The approval separates the upgrade from the run that copies the new catalog.
  const waves = [{ name: 'all', percent: 100, approval: 'manual', soak: '1h' }];
  await world.controlPlane.client.apply(policyOf({ modules: ['epsilon'], waves }), asUser);
  const catalogOf = async () => (await kyma.read()).metadata.annotations['pawl.dev/applied-catalog'];
  const earlier = await catalogOf();
  await world.releaseModule({ name: 'epsilon', version: '2.0.0' });
  await eventually(async () => {
    expect(await catalogOf()).not.toBe(earlier);
    const { status } = await world.controlPlane.client.get(
      recordIdOf({ namespace: 'kcp-system', module: 'epsilon', channel: 'regular' }),
    );
    expect(status).toMatchObject({ target: '2.0.0', awaiting: 'Approval' });
  });
  await kyma.converges();
  // A worker fetches each Secret once, and in a running fleet a sweep has done that.
  await sweepNow(world);
  const before = kyma.runtime.writeCount;
  expect((await world.pawl(['rollout', 'approve', 'epsilon/regular'])).code).toBe(0);
  await kyma.moduleBecomes('epsilon', { version: '2.0.0', state: 'Ready' });
  await kyma.converges();

  expectAtMost(await costOf(kyma), { activities: 3, reads: 15, listsByLabel: 0, writes: 9, events: 38 });
  // Two of its six objects changed: a dry run and an apply of each, the runtime's record, and its Kyma's status.
  expect(kyma.runtime.writeCount - before).toBeLessThanOrEqual(6);
});

test('an idle sweep reads nothing for any one Kyma', async () => {
  await kymaNamed('first', 0).moduleBecomes('epsilon', { version: '2.0.0', state: 'Ready' });
  await kymaNamed('first', 0).converges();
  await sweepNow(world);
  const before = (await world.controlPlane.requests()).length;
  expect(await sweepNow(world)).toMatchObject({ probed: 2, signalled: 0 });
  const requests = (await world.controlPlane.requests()).slice(before);
  const bySweep = requests.filter(({ userAgent }) => userAgent?.includes('(test-sweep-'));
  expect(bySweep).not.toEqual([]);
  expect(bySweep.filter(({ uri }) => /first|measured/.test(uri))).toEqual([]);
});

test("an unreachable runtime's run sleeps, even through a sweep, and wakes when the runtime answers", async () => {
  const kyma = kymaNamed('measured', 1);
  await kyma.runtime.client.patch(sample.configMap, { data: { version: 'drifted' } }, asUser);
  await kyma.runtime.stop();
  await sweepNow(world);
  const asleep = await eventually(async () => {
    const { steps, passes } = await kyma.progress();
    const { errorClass, nextAttemptAt } = steps.find(({ id }) => id === 'plan');
    expect(errorClass).toBe('Unreachable');
    expect(Date.parse(nextAttemptAt) - Date.now()).toBeGreaterThan(40 * failureMaxMs);
    return passes;
  });
  expect(asleep).toBeGreaterThan(1);
  // The starter learns of it from its next list of the open runs.
  const signals = async () =>
    (await kyma.handle().fetchHistory()).events.filter(
      (each) => each.workflowExecutionSignaledEventAttributes,
    );
  await eventually(async () => {
    const before = (await signals()).length;
    await sweepNow(world);
    expect(await signals()).toHaveLength(before);
  });

  await kyma.runtime.start();
  await kyma.converges();
  expect((await kyma.runtime.client.get(sample.configMap)).data.version).toBe('2.0.0');
});
