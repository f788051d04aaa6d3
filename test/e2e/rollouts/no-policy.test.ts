// Releases that no policy covers. The tests run in order.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { startWorld, type World } from '../../support/index.js';
import { sweepNow } from '../../support/kyma.js';
import { allConverged, flags, namespace, patiently, replanned, rolloutIn } from './support.js';

const name = 'billing';
const names = ['a', 'b', 'c', 'd', 'e', 'f'];
let world: World;
let rollout;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: names.length });
  rollout = rolloutIn(world, name);
  await world.addModule({ name });
  for (const [index, each] of names.entries())
    await world.addKyma(each, world.simulated[index], { modules: [name] });
  await world.startPawl({ flags });
  await rollout.runs('1.0.0', names);
});
afterAll(() => world?.stop());

test('a record at rest gives the sweep nothing to do', async () => {
  await rollout.becomes({ state: 'Succeeded', lastGood: '1.0.0' });
  await rollout.shows({ state: 'Succeeded' });
  expect(await sweepNow(world, 'rollout')).toMatchObject({ probed: 1, signalled: 0 });
});

test('a broken release stops spreading by itself, and can be rolled back', async () => {
  await world.addModule({ name, version: '1.1.0', imageTag: 'crashes' });
  await rollout.becomes({
    ...{ state: 'Halted', lastGood: '1.0.0' },
    message: expect.stringMatching(/CrashLoopBackOff, exit code 1, image \S+:crashes/),
  });
  const spared = names.filter((each) => !rollout.everGot('1.1.0').includes(each));
  await replanned(world, spared);
  expect(rollout.everGot('1.1.0')).toHaveLength(5);

  expect(await world.pawl(['rollout', 'rollback', name])).toMatchObject({ code: 0 });
  await rollout.becomes({ state: 'RolledBack', progress: '5/5', rejected: ['1.1.0'] });
  await rollout.runs('1.0.0', names);
});

test('a tag that is mended is noticed, and goes to all without a person', async () => {
  const { sample, template } = await world.addModule({ name, version: '1.2.0', yaml: '' });
  await rollout.becomes({ state: 'Halted', target: '1.2.0' });
  await world.addModule({ name, version: '1.2.0', defaultCr: false, templateSpec: template.spec });
  const stored = await world.controlPlane.client.get(
    idOf(kymaKinds.ModuleTemplate, `${name}-1.2.0`, namespace),
  );
  expect(stored.metadata.generation).toBe(template.metadata.generation);
  await sweepNow(world, 'rollout');
  await rollout.becomes({ state: 'Succeeded', lastGood: expect.stringMatching(/^1\.2\.0@/) });
  await allConverged(world);
  const configMap = idOf(kinds.ConfigMap, sample.configMap.metadata.name, 'kyma-system');
  for (const { client } of world.simulated)
    await patiently(async () =>
      expect(await client.get(configMap)).toMatchObject({ data: { version: '1.2.0' } }),
    );
});
