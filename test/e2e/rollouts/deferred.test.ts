// One rollout of a version that needs downtime. The tests run in order.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { annotationKeys } from '../../../src/engine/annotations.js';
import { timestamp } from '../../../src/lib/kube/objects.js';
import { startWorld, type PawlProcess, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import {
  allConverged,
  canaryLabel,
  canaryWave,
  flags,
  patiently,
  policyOf,
  replanned,
  rolloutIn,
} from './support.js';

const name = 'billing';
const release = (version) => world.addModule({ name, version, templateSpec: { requiresDowntime: true } });
const window = (begin) => ({ begin, end: '2999-01-01T00:00:00Z' });
const farOff = '2998-01-01T00:00:00Z';
let world: World;
let pawl: PawlProcess;
let rollout, held, waiting;

/** Windows are closed, except that the region `soon` has one from `begin` on. */
async function startPawl(begin) {
  const path = join(world.dir, 'policy.json');
  const rules = [{ match: { region: '^soon$' }, windows: [window(begin)] }];
  await pawl?.stop();
  await writeFile(path, JSON.stringify({ rules, default: window(farOff) }));
  pawl = await world.startPawl({ flags: { ...flags, 'maintenance-policy-path': path } });
  await pawl.ready;
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 3 });
  rollout = rolloutIn(world, name);
  const names = ['free', 'held', 'waiting'];
  [, held, waiting] = names.map((each, index) => kymaIn(world, each, world.simulated[index]));
  await release('1.0.0');
  for (const [index, each] of names.entries()) {
    const skipMaintenanceWindows = each !== 'waiting';
    await world.addKyma(each, world.simulated[index], { modules: [name], skipMaintenanceWindows });
  }
  await startPawl(farOff);
  await rollout.runs('1.0.0', names);
  await world.controlPlane.client.apply(policyOf({ waves: [{ name: 'all', percent: 100 }] }), asUser);
  await rollout.becomes({ state: 'Succeeded', lastGood: '1.0.0' });
  await allConverged(world);
});
afterAll(() => world?.stop());

test('a held cluster and one that is out of its window are listed, and stall no wave', async () => {
  const shows = (state) => patiently(async () => expect((await held.progress()).state).toBe(state));
  await held.runtime.stop();
  await world.pawl(['retry', held.workflowId]);
  await shows('Retrying');
  await held.handle().cancel();
  await shows('Held');
  await held.runtime.start();

  await release('1.1.0');
  await rollout.becomes({
    state: 'Succeeded',
    lastGood: '1.1.0',
    progress: '1/3',
    deferred: [
      { cluster: 'kcp-system/held', reason: 'Held' },
      { cluster: 'kcp-system/waiting', reason: 'OutOfWindow' },
    ],
  });
  await replanned(world, ['waiting']);
  expect(rollout.everGot('1.1.0')).toEqual(['free']);
  expect(await waiting.module(name)).toMatchObject({
    maintenance: true,
    message: 'waiting for next maintenance window to update module version',
  });
});

test('the held one is caught up when it is released', async () => {
  expect(await world.pawl(['retry', held.workflowId])).toMatchObject({ code: 0 });
  await rollout.runs('1.1.0', ['free', 'held']);
  await rollout.becomes({ progress: '2/3', deferred: [{ reason: 'OutOfWindow' }] });
});

test('the other is caught up when its window opens', async () => {
  const { metadata } = await waiting.manifest(name);
  const writesToManifest = async () =>
    (await world.controlPlane.writes()).filter((write) => write.name === metadata.name);
  const before = await writesToManifest();

  // Once the Kyma has its region, nothing changes but the time.
  const begin = timestamp(new Date(Date.now() + 15_000));
  await startPawl(begin);
  await world.controlPlane.client.patch(
    waiting.id,
    { metadata: { labels: { [labels.region]: 'soon' } } },
    asUser,
  );
  await rollout.becomes({ state: 'Succeeded', progress: '3/3', deferred: [] });
  await rollout.runs('1.1.0', ['free', 'held', 'waiting']);
  const [first] = (await writesToManifest()).slice(before.length);
  expect(first.at.getTime()).toBeGreaterThanOrEqual(Date.parse(begin));
});

test('releasing a held canary wakes its rollout, and a retry does not start its soak again', async () => {
  const { client } = world.controlPlane;
  await client.patch(
    held.id,
    { metadata: { labels: canaryLabel, annotations: { [annotationKeys.hold]: '{}' } } },
    asUser,
  );
  await client.apply(policyOf({ waves: [{ ...canaryWave, soak: '1h' }] }), asUser);
  await release('1.2.0');
  await rollout.becomes({ target: '1.2.0', awaiting: 'Proof' });

  expect(await world.pawl(['retry', held.workflowId])).toMatchObject({ code: 0 });
  const [{ soakingSince }] = (await rollout.becomes({ waves: [{ soakingSince: expect.any(String) }] })).waves;
  const { passes } = await world.progress(rollout.workflowId);
  expect(await world.pawl(['retry', rollout.workflowId])).toMatchObject({ code: 0 });
  await rollout.shows({ state: 'Waiting', passes: expect.toSatisfy((now) => now > passes) });
  expect(await rollout.status()).toMatchObject({ waves: [{ soakingSince }] });
});
