// Every kind of change to runtimes, and every way round the gate. The tests run in order.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { recordIdOf, rolloutKinds } from '../../../src/operations/rollout/rules/types.js';
import { type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import {
  canaryLabel,
  canaryWave,
  flags,
  namespace,
  patiently,
  policyOf,
  replanned,
  rolloutIn,
} from './support.js';

const names = ['canary', 'b', 'c'];
const modules = ['shop', 'erring', 'pushed'];
const waves = [canaryWave, { name: 'rest', percent: 100, approval: 'manual' }];
const policy = (more = {}) => policyOf({ modules: [...modules, 'agent', 'runtime-watcher'], waves, ...more });
const canaryOnly = (first, rest) => [first, rest, rest];
const waitsAfterCanary = { state: 'Progressing', wave: 'rest', awaiting: 'Approval' };
let world: World;
let pawl: PawlProcess;
let client;

const workloadId = (kind, name) => idOf(kinds[kind], name, 'kyma-system');
function workload(kind, name, tag) {
  const [matchLabels, image] = [{ app: name }, `example.test/${name}:${tag}`];
  const template = { metadata: { labels: matchLabels }, spec: { containers: [{ name: 'main', image }] } };
  return { ...workloadId(kind, name), spec: { selector: { matchLabels }, template } };
}
const shop = (tag, others = tag) => [
  workload('Deployment', 'shop', tag),
  workload('Deployment', 'worker', others),
  workload('DaemonSet', 'collector', others),
];

/** On each runtime, the tag of a Deployment's image. */
const tagsOf = (name) =>
  Promise.all(
    world.simulated.slice(0, names.length).map(async (runtime) => {
      const live = await runtime.client.get(workloadId('Deployment', name));
      return live?.spec.template.spec.containers[0].image.split(':').at(-1);
    }),
  );
const haveTags = (name, tags) => patiently(async () => expect(await tagsOf(name)).toEqual(tags));

async function pawlSays(...args) {
  const result = await world.pawl(args);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

async function startPawl(tag) {
  await pawl?.stop();
  pawl = await world.startPawl({
    flags: { ...flags, 'enable-kcp-watcher': true, 'skr-watcher-image-tag': tag },
  });
  await pawl.ready;
}

async function addKymas() {
  for (const [index, name] of names.entries())
    await world.addKyma(name, world.simulated[index], { modules, labels: index === 0 ? canaryLabel : {} });
}

/** Every Kyma has planned from the present state of things, and found nothing more to do. */
const whenIdle = () => replanned(world, names);

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 4 });
  client = world.controlPlane.client;
  await world.addModule({ name: 'shop', objects: shop('one') });
  await world.addModule({ name: 'erring' });
  await world.addModule({ name: 'pushed', objects: [workload('Deployment', 'pushed', 'first')] });
  await client.apply(policy(), asUser);
  await addKymas();
  await startPawl('1.0.0');
  for (const [index, name] of names.entries()) await kymaIn(world, name, world.simulated[index]).converges();
});
afterAll(() => world?.stop());

describe.concurrent('a release halts at the canary', () => {
  test('if any of its workloads is broken, and the cause names them and their images', async () => {
    await world.addModule({ name: 'shop', version: '1.1.0', objects: shop('two', 'broken') });
    const { message } = await rolloutIn(world, 'shop').becomes({
      state: 'Halted',
      wave: 'canary',
      lastGood: '1.0.0',
    });
    expect(message).toContain(
      'Deployment kyma-system/worker: ImagePullBackOff, image example.test/worker:broken',
    );
    expect(message).toContain(
      'DaemonSet kyma-system/collector: ImagePullBackOff, image example.test/collector:broken',
    );
    expect(await tagsOf('shop')).toEqual(canaryOnly('two', 'one'));
  });

  test('if its default CR turns to Error, while the module stays Ready', async () => {
    const rollout = rolloutIn(world, 'erring');
    const { sample } = await world.addModule({ name: 'erring', version: '1.1.0' });
    await rollout.becomes({ target: '1.1.0', ...waitsAfterCanary });
    const runtime = world.simulated[0].client;
    await runtime.patch(
      sample.defaultCr,
      { status: { state: 'Error' } },
      { ...asUser, subresource: 'status' },
    );
    await pawlSays('rollout', 'approve', 'erring');
    await rollout.becomes({ state: 'Halted', message: expect.stringContaining('is in state Error') });
    expect(rollout.everGot('1.1.0')).toEqual(['canary']);
    await rollout.runs('1.1.0', ['canary']);
  });
});

test('a halt and a rejection outlive a misspelled policy, a deleted one and a deleted record', async () => {
  const [halted, rejected] = [rolloutIn(world, 'shop'), rolloutIn(world, 'erring')];
  await pawlSays('rollout', 'rollback', 'erring');
  await rejected.runs('1.0.0', names);
  const stayStopped = async (state) => {
    await halted.becomes({ state: 'Halted', lastGood: '1.0.0' });
    await rejected.becomes({ state, lastGood: '1.0.0', rejected: ['1.1.0'] });
    await replanned(world, ['b']);
    expect(await tagsOf('shop')).toEqual(canaryOnly('two', 'one'));
    expect(rejected.everGot('1.1.0')).not.toContain('b');
  };
  await client.apply(policy({ modules: ['shpo', 'ering'] }), asUser);
  await stayStopped('RolledBack');
  await client.delete(policy());
  await stayStopped('RolledBack');
  for (const module of ['shop', 'erring'])
    await client.delete(recordIdOf({ namespace, module, channel: 'regular' }));
  await stayStopped('Aborted');
  await client.apply(policy(), asUser);
});

test('a control plane that is rebuilt learns from the runtimes what they run, and can roll back', async () => {
  await pawl.stop();
  for (const kind of [kymaKinds.Manifest, kymaKinds.Kyma, rolloutKinds.Rollout]) {
    for (const object of await client.list(kind, { namespace })) {
      await client.patch(object, { metadata: { finalizers: [] } }, asUser);
      await client.delete(object);
    }
  }
  // Its Git repository has the latest template alone.
  await client.delete(idOf(kymaKinds.ModuleTemplate, 'shop-1.0.0', namespace));
  await addKymas();
  const rollout = rolloutIn(world, 'shop');
  await startPawl('1.0.0');
  await rollout.becomes({ state: 'Halted', target: '1.1.0', lastGood: '1.0.0' });
  await rollout.runs('1.0.0', ['b', 'c']);
  expect(rollout.everGot('1.1.0')).not.toContain('b');

  await pawlSays('rollout', 'rollback', 'shop');
  await haveTags('worker', ['one', 'one', 'one']);
  await rollout.runs('1.0.0', names);
});

test('a freeze stops a new mandatory module, new content under an old tag and a new watcher', async () => {
  await pawlSays('freeze');
  await world.addModule({
    name: 'agent',
    mandatory: true,
    objects: [workload('Deployment', 'agent', 'new')],
  });
  const templateSpec = {
    info: { repository: 'https://example.test', documentation: 'https://example.test/docs' },
  };
  await world.addModule({
    name: 'pushed',
    objects: [workload('Deployment', 'pushed', 'second')],
    templateSpec,
  });
  await startPawl('2.0.0');
  const frozen = { state: 'Progressing', frozen: true };
  await rolloutIn(world, 'agent', 'mandatory').becomes(frozen);
  await rolloutIn(world, 'pushed').becomes({ ...frozen, target: expect.stringMatching(/^1\.0\.0@/) });
  await rolloutIn(world, 'runtime-watcher', 'builtin').becomes({
    ...frozen,
    target: expect.stringMatching(/^2\.0\.0/),
  });
  await whenIdle();
  expect(await tagsOf('agent')).toEqual(canaryOnly(undefined, undefined));
  expect(await tagsOf('pushed')).toEqual(canaryOnly('first', 'first'));
  expect(await tagsOf('skr-webhook')).toEqual(canaryOnly('1.0.0', '1.0.0'));
});

test('after it they go in waves, and a new cluster gets what was last good', async () => {
  await pawlSays('unfreeze');
  for (const track of [['agent', 'mandatory'], ['pushed'], ['runtime-watcher', 'builtin']])
    await rolloutIn(world, ...track).becomes(waitsAfterCanary);
  names.push('new');
  await world.addKyma('new', world.simulated[3], { modules: ['pushed'] });
  await kymaIn(world, 'new', world.simulated[3]).converges();
  expect(await tagsOf('agent')).toEqual(['new', undefined, undefined, undefined]);
  expect(await tagsOf('pushed')).toEqual(['second', 'first', 'first', 'first']);
  expect(await tagsOf('skr-webhook')).toEqual(['2.0.0', '1.0.0', '1.0.0', '1.0.0']);

  await Promise.all([
    pawlSays('rollout', 'approve', 'agent'),
    pawlSays('rollout', 'approve', 'pushed'),
    pawlSays('rollout', 'rollback', 'runtime-watcher'),
  ]);
  await haveTags('agent', Array(4).fill('new'));
  await haveTags('pushed', Array(4).fill('second'));
  await haveTags('skr-webhook', Array(4).fill('1.0.0'));
});

test('an edit that alters nothing on runtimes ships nothing', async () => {
  const rollout = rolloutIn(world, 'pushed');
  const { target, startedAt } = await rollout.becomes({ state: 'Succeeded' });
  const [kyma, runtime] = [kymaIn(world, 'b', world.simulated[1]), world.simulated[1].client];
  const before = await runtime.get(workloadId('Deployment', 'pushed'));
  const edit = { spec: { info: { documentation: 'https://example.test/manual' } } };
  const { generation } = (
    await client.patch(idOf(kymaKinds.ModuleTemplate, 'pushed-1.0.0', namespace), edit, asUser)
  ).metadata;
  await kyma.moduleBecomes('pushed', { state: 'Ready', template: { metadata: { generation } } });
  await patiently(async () => {
    const { releases } = await rollout.status();
    expect(releases.at(-1).template.metadata.generation).toBe(generation);
  });
  expect(await rollout.status()).toMatchObject({ state: 'Succeeded', target, startedAt });
  expect(await runtime.get(before)).toEqual(before);
});
