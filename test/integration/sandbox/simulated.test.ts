// The same requests go to a real API server and to a simulated runtime, and must end the same way.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { fingerprintOf } from '../../../src/lib/kube/fingerprint.js';
import { managers } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, runtimeLabels } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { describe as nameOf, idOf, kinds } from '../../../src/lib/kube/objects.js';
import { applyInStages, deleteInWaves } from '../../../src/lib/kube/apply/index.js';
import type { KubeClient } from '../../../src/lib/kube/types.js';
import { builtInKinds } from '../../../src/sandbox/simulated/kinds.js';
import { eventually, noSweep, sampleModule, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn, sweepNow } from '../../support/kyma.js';

let world: World;
let kymas;
const sample = sampleModule({ name: 'twin', version: '1.0.0' });
const onBoth = <T>(work: (client: KubeClient) => Promise<T>) =>
  Promise.all([world.runtimes[0].client, world.simulated[0].client].map(work));

async function expectAlike(work: (client: KubeClient) => Promise<unknown>) {
  const [real, simulated] = await onBoth((client) =>
    work(client).catch(({ name, status, reason }) => ({ name, status, reason })),
  );
  expect(simulated).toEqual(real);
  return real;
}

beforeAll(async () => {
  world = await startWorld({ simulated: 1 });
  await world.startPawl({ flags: { 'kyma-requeue-success-interval': noSweep } });
  await world.addModule({ name: 'twin' });
  kymas = [kymaIn(world, 'real', world.runtimes[0]), kymaIn(world, 'fake', world.simulated[0])];
  for (const { name, runtime } of kymas) await world.addKyma(name, runtime, { modules: ['twin'] });
  await Promise.all(kymas.map((kyma) => kyma.converges()));
});
afterAll(() => world?.stop());

test('discovery agrees on every built-in kind, and on unknown ones', async () => {
  for (const kind of [...builtInKinds, sample.defaultCr, { apiVersion: 'example.com/v1', kind: 'Nothing' }]) {
    await expectAlike((client) => client.discover(kind));
  }
  expect(
    await expectAlike((client) => client.discoverAnyVersion('twin.sandbox.pawl.dev', 'Sample')),
  ).toMatchObject({ plural: 'samples' });
});

test("Pawl's install leaves the same objects, with the same fields applied", async () => {
  const applied = await expectAlike(async (client) => {
    const lists = builtInKinds.map((kind) =>
      client.list(kind, { labels: runtimeLabels, metadataOnly: true }),
    );
    const entriesOf = ({ metadata }) =>
      Object.fromEntries(
        metadata.managedFields
          .filter(({ operation }) => operation === 'Apply')
          .map(({ manager, fieldsV1 }) => [manager, fieldsV1]),
      );
    return Object.fromEntries(
      (await Promise.all(lists)).flat().map((object) => [nameOf(object), entriesOf(object)]),
    );
  });
  expect(Object.keys(applied).length).toBeGreaterThan(15);
  await expectAlike(async (client) => (await client.get(runtimeKymaId))!.spec);
  expect(await sweepNow(world)).toMatchObject({ probed: 2, signalled: 0 });
});

test.each([
  { what: 'a changed field', drifts: true, patch: { data: { version: 'edited' } } },
  {
    what: 'a removed label',
    drifts: true,
    patch: { metadata: { labels: { 'app.kubernetes.io/part-of': null } } },
  },
  { what: 'a field of their own', drifts: false, patch: { data: { theirs: 'kept' } } },
])("someone else's $what: drift is $drifts", async ({ patch, drifts }) => {
  const drifted = await expectAlike(async (client) => {
    const before = fingerprintOf(await client.get(sample.configMap), managers.applier);
    return fingerprintOf(await client.patch(sample.configMap, patch, asUser), managers.applier) !== before;
  });
  expect(drifted).toBe(drifts);
});

test('an apply removes only what it alone owned, and changes nothing when repeated or dry', async () => {
  const id = idOf(kinds.ConfigMap, 'applied', 'default');
  const result = await expectAlike(async (client) => {
    await client.apply({ ...id, data: { alone: '1', shared: '1', kept: '1' } }, { manager: 'one' });
    await client.apply({ ...id, data: { shared: '1' } }, { manager: 'two' });
    const { data, metadata } = await client.apply({ ...id, data: { kept: '2' } }, { manager: 'one' });
    await client.apply({ ...id, data: { kept: '3' } }, { manager: 'one', dryRun: true });
    const again = await client.apply({ ...id, data: { kept: '2' } }, { manager: 'one' });
    return { data, unchanged: again.metadata.resourceVersion === metadata.resourceVersion };
  });
  expect(result).toEqual({ data: { shared: '1', kept: '2' }, unchanged: true });
});

test('the apply engine leaves set-once fields alone, and the guard judges a namespace', async () => {
  const namespace = idOf(kinds.Namespace, 'engine');
  const settingsOf = (value) => ({
    ...idOf(kinds.ConfigMap, 'settings', 'engine'),
    metadata: { name: 'settings', namespace: 'engine', annotations: { 'pawl.dev/set-once': 'data.once' } },
    data: { once: value, always: value },
  });
  const result = await expectAlike(async (client) => {
    const options = { manager: 'engine', digestKey: 'key' };
    const [, first] = await applyInStages(client, [namespace, settingsOf('1')], options);
    const edited = await client.patch(first, { data: { once: 'theirs' } }, asUser);
    const [, { data }] = await applyInStages(client, [namespace, settingsOf('2')], options);
    await client.delete(first, { dryRun: true });
    const { kept } = await deleteInWaves(client, [namespace]);
    const drifted = fingerprintOf(edited, 'engine') !== fingerprintOf(first, 'engine');
    return { data, drifted, kept: kept.map(({ reason }) => reason) };
  });
  expect(result).toEqual({
    data: { once: 'theirs', always: '2' },
    drifted: false,
    kept: ['it holds ConfigMap engine/settings'],
  });
});

test('refusals, preconditions and finalizers agree', async () => {
  const held = idOf(kinds.ConfigMap, 'held', 'default');
  held.metadata.finalizers = ['example.com/hold'];
  for (const request of [
    (client) => client.apply(idOf(kinds.ConfigMap, 'lost', 'nowhere'), asUser),
    (client) => client.patch(held, { data: {} }, asUser),
    (client) => client.create(held, asUser).then(({ metadata }) => metadata.finalizers),
    (client) => client.create(held, asUser),
    (client) => client.patch(held, { metadata: { resourceVersion: '1' }, data: { a: '' } }, asUser),
    (client) => client.delete(held, { uid: 'another' }),
    (client) => client.delete(held),
    (client) => client.patch(held, { metadata: { finalizers: null } }, asUser).then(() => client.get(held)),
  ]) {
    await expectAlike(request);
  }
});

test('a broken upgrade, a stopped runtime and a deletion end the same way', async () => {
  await world.addModule({ name: 'twin', version: '2.0.0', imageTag: 'broken' });
  await Promise.all(kymas.map((kyma) => kyma.moduleBecomes('twin', { state: 'Error', version: '2.0.0' })));

  const [, fake] = kymas;
  await fake.runtime.stop();
  await eventually(async () => expect(await fake.progress()).toMatchObject({ errorClass: 'Unreachable' }));
  await fake.runtime.start();

  await world.addModule({ name: 'twin', version: '2.0.1' });
  await Promise.all(kymas.map((kyma) => kyma.converges()));
  for (const { id } of kymas) await world.controlPlane.client.delete(id);
  await Promise.all(kymas.map((kyma) => eventually(async () => expect(await kyma.read()).toBeUndefined())));
  expect(await expectAlike((client) => client.list(kinds.CustomResourceDefinition))).toEqual([]);
});
