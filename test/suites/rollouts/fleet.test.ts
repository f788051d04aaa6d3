// Thirty clusters: two real canaries and the rest simulated. The tests run in order.
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { startWorld, type PawlProcess, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { allConverged, canaryLabel, canaryWave, flags, patiently, policyOf, rolloutIn } from './support.js';

vi.setConfig({ testTimeout: 480_000, hookTimeout: 480_000 });

const name = 'billing';
const maxConcurrent = 8;
const canaries = ['canary-1', 'canary-2'];
let world: World;
let worker: PawlProcess;
let rollout;
let everyone: string[];

beforeAll(async () => {
  world = await startWorld({ runtimes: 2, simulated: 28 });
  everyone = [...canaries, ...world.simulated.map((runtime) => runtime.name)];
  rollout = rolloutIn(world, name);
  await world.addModule({ name, version: '1.0.0' });
  for (const [index, runtime] of [...world.runtimes, ...world.simulated].entries()) {
    const labels = index < canaries.length ? canaryLabel : {};
    await world.addKyma(everyone[index], runtime, { modules: [name], labels });
  }
  const waves = [
    { ...canaryWave, soak: '2s' },
    { name: 'quarter', percent: 25, approval: 'manual' },
    { name: 'all', percent: 100 },
  ];
  await world.controlPlane.client.apply(policyOf({ waves, maxConcurrent, maxFailures: 0 }), asUser);
  [worker] = await Promise.all([
    world.startPawl({ command: 'worker', flags }),
    world.startPawl({ command: 'starter', flags }),
  ]);
  await rollout.runs('1.0.0', everyone);
});
afterAll(() => world?.stop());

test('a broken version reaches only the canaries, and the rollout halts and names them', async () => {
  await world.addModule({ name, version: '1.1.0', imageTag: '1.1.0-broken' });

  const status = await rollout.becomes({ state: 'Halted', target: '1.1.0', lastGood: '1.0.0' });
  expect(status.failed[0]).toMatchObject({
    cluster: expect.stringMatching(/^kcp-system\/canary-/),
    reason: 'ModuleUnhealthy',
  });
  await rollout.shows({ state: 'Blocked', errorClass: 'RolloutHalted', step: '1.1.0: wave canary' });
  const [fleet, detail] = await Promise.all([world.pawl(['status']), world.pawl(['rollout', 'status'])]);
  expect(fleet.stdout).toMatch(/rollout\/kcp-system\/billing\/regular +Blocked +Halted .*RolloutHalted/);
  expect(detail.stdout).toMatch(/canary-\d +ModuleUnhealthy +Deployment .* is in error state/);
  expect(canaries).toEqual(expect.arrayContaining(rollout.everGot('1.1.0')));
});

test('a fixed version reaches all, across a killed worker and a cluster that is offline', async () => {
  await world.addModule({ name, version: '1.1.1' });
  await rollout.becomes({ target: '1.1.1', rejected: ['1.1.0'], wave: 'quarter', awaiting: 'Approval' });
  await allConverged(world);
  expect(rollout.everGot('1.1.1')).toEqual(canaries);

  const offline = world.simulated[0];
  await offline.stop();
  rollout.seen.mostUpdating = 0;
  expect(await world.pawl(['rollout', 'approve', name])).toMatchObject({ code: 0 });
  await patiently(() => expect(rollout.everGot('1.1.1').length).toBeGreaterThan(canaries.length));
  await worker.stop('SIGKILL');
  expect(rollout.everGot('1.1.1').length).toBeLessThan(everyone.length - 1);
  worker = await world.startPawl({ command: 'worker', flags });

  await rollout.becomes({
    state: 'Succeeded',
    lastGood: '1.1.1',
    progress: '29/30',
    failed: [],
    deferred: [{ cluster: `kcp-system/${offline.name}`, reason: 'Unreachable' }],
    waves: [{ total: 2 }, { total: 6 }, { total: 22 }],
  });
  expect(rollout.seen.mostUpdating).toBeLessThanOrEqual(maxConcurrent);

  await offline.start();
  await rollout.runs('1.1.1', everyone);
  await rollout.becomes({ state: 'Succeeded', progress: '30/30', deferred: [] });
  await rollout.shows({ state: 'Succeeded' });
  expect(canaries).toEqual(expect.arrayContaining(rollout.everGot('1.1.0')));
});

test("the rollout's history grows with its rounds, and holds no list of clusters", async () => {
  const runs = await world.histories(rollout.workflowId);
  const rounds = runs
    .flatMap(({ activities }) => activities)
    .filter((each) => each.name === 'advanceRollout');
  expect(rounds.length).toBeGreaterThan(0);
  for (const { text } of runs) expect(text).not.toMatch(/simulated-([2-9]|1\d)/);
});
