// Releases that no cluster can take. The policy's deadline and budget would let each of them wait for an hour.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startWorld, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { canaryLabel, canaryWave, flags, policyOf, rolloutIn } from './support.js';

let world: World;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  const modules = ['garbled', 'empty'];
  for (const name of [...modules, 'unused']) await world.addModule({ name });
  const waves = [canaryWave, { name: 'rest', percent: 100 }];
  await world.controlPlane.client.apply(policyOf({ waves, deadline: '1h', maxFailures: 5 }), asUser);
  await world.addKyma('canary', world.simulated[0], { modules, labels: canaryLabel });
  await world.addKyma('other', world.simulated[1], { modules });
  await world.startPawl({ flags });
});
afterAll(() => world?.stop());

test.concurrent.for([
  { why: 'a release that is not YAML halts at the canary', name: 'garbled', yaml: 'a: [', got: ['canary'] },
  { why: 'so does an empty one', name: 'empty', yaml: '', got: ['canary'] },
  { why: 'and one that no cluster uses is not taken for good', name: 'unused', yaml: '', got: [] },
])('$why', async ({ name, yaml, got }) => {
  const rollout = rolloutIn(world, name);
  const users = got.length > 0 ? ['canary', 'other'] : [];
  await rollout.becomes({ state: 'Succeeded', lastGood: '1.0.0' });
  await rollout.runs('1.0.0', users);

  await world.addModule({ name, version: '1.1.0', yaml });
  await rollout.becomes({ state: 'Halted', target: '1.1.0', lastGood: '1.0.0' });
  expect(rollout.everGot('1.1.0')).toEqual(got);

  await world.addModule({ name, version: '1.2.0' });
  await rollout.becomes({ state: 'Succeeded', lastGood: '1.2.0', rejected: ['1.1.0'] });
  await rollout.runs('1.2.0', users);
});
