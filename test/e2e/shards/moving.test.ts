// The moving guide, with a stand-in for Lifecycle Manager: Pawl's default shard installs the fleet and stops, and
// the test holds the Lease and takes the events. peers/moving.test.ts has the real one. Two runtimes are real.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { applyInStages } from '../../../src/lib/kube/apply/index.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { istioKinds } from '../../../src/operations/watcher/rules/names.js';
import { installCrds } from '../../../src/process/install.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { gateway } from '../../support/watcher.js';
import { startGateway } from '../peers/gateway.js';
import {
  convergesIn,
  migrate,
  namesIn,
  podsOn,
  reportsEdit,
  servers,
  setLeaseHolder,
  skipLabel,
} from './support.js';

const toPawl = ['--to', 'a', '--settle', '500ms'];
const channel = ['regular', 'fast'];

let world: World;
let client, runtimes, podsBefore, sample;
const kymas = {};
const heardByLifecycleManager = [];

function istioCrdOf({ apiVersion, kind }) {
  const [[group, name], plural] = [apiVersion.split('/'), `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name, served: true, storage: true, schema }];
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  return { ...idOf(kinds.CustomResourceDefinition, `${plural}.${group}`), spec };
}

const versionsOf = async (name) =>
  [(await kymas[name].read()).metadata, (await kymas[name].manifest('app')).metadata].map(
    (each) => each.resourceVersion,
  );
const settles = (names) => Promise.all(names.map((name) => convergesIn(kymas[name], 'a.pawl')));

beforeAll(async () => {
  const crds = async (kcp) => {
    await installCrds(kcp);
    await applyInStages(kcp, [istioKinds.Gateway, istioKinds.VirtualService].map(istioCrdOf), asUser);
  };
  world = await startWorld({ runtimes: 2, simulated: 8, crds });
  ({ client } = world.controlPlane);
  const [theirs, ours] = [await world.ports.any(), await world.ports.any()];
  const reachService = async (name) => (name.endsWith('-a') ? ours : theirs);
  const { port } = await startGateway({ client, reachService }, world.signal);
  await client.apply(gateway(), asUser);
  const flagsFor = (listener) => ({
    ...{
      'kyma-requeue-success-interval': noSweep,
      'listener-address': undefined,
      'listener-mtls': undefined,
    },
    ...{ 'listener-port-overwrite': port, 'kyma-skr-listener-bind-address': `${loopback}:${listener}` },
  });

  ({ sample } = await world.addModule({ name: 'app', channel }));
  await world.addModule({ name: 'steady', channel });
  await world.addModule({ name: 'app', version: '2.0.0', channel: [] });
  const installer = await world.startPawl({ flags: flagsFor(theirs) });
  runtimes = [...world.runtimes, ...world.simulated];
  for (const [index, runtime] of runtimes.entries()) {
    await world.addKyma(`k${index}`, runtime, { modules: ['app', 'steady'] });
    kymas[`k${index}`] = kymaIn(world, `k${index}`, runtime);
  }
  for (const kyma of Object.values(kymas)) await kyma.converges();
  await installer.stop();

  const listener = createServer((request, response) =>
    response.end(void heardByLifecycleManager.push(request.url)),
  );
  await once(listener.listen({ port: theirs, host: loopback, signal: world.signal }), 'listening');
  await setLeaseHolder(world, 'klm-controller-manager_1');
  await (
    await world.startPawl({ flags: { ...flagsFor(ours), shard: 'a', 'leader-elect': true } })
  ).ready;
  podsBefore = await podsOn(runtimes, 'app');
}, 300_000);
afterAll(() => world?.stop());

test('it shows what it will do, and does nothing unasked', async () => {
  const { code, stdout, stderr } = await world.pawl(['migrate', '--to', 'a', '--percent', '25']);
  expect([code, stdout, stderr]).toEqual([
    1,
    expect.stringMatching(/move 3 Kymas to the shard a.\n +3 from Lifecycle Manager: kcp-system/),
    expect.stringContaining('nothing was done'),
  ]);
  expect(await client.list(kymaKinds.Kyma, { hasLabels: [skipLabel] })).toEqual([]);
});

test("one moves: its events reach Pawl, and its neighbour's still reach Lifecycle Manager", async () => {
  const untouched = await versionsOf('k1');
  await migrate(world, 'kyma/kcp-system/k0', ...toPawl);
  await settles(['k0']);
  expect(await servers(world)).toMatchObject({ k0: 'pawl/a', k1: 'lifecycle-manager' });
  for (const object of [await kymas.k0.read(), await kymas.k0.manifest('app')])
    expect(object.metadata.labels).toMatchObject({ [skipLabel]: 'true', 'pawl.dev/shard': 'a' });

  await reportsEdit(kymas.k0, 'fast');
  heardByLifecycleManager.length = 0;
  await eventually(async () => {
    await kymas.k1.edit((spec) => ({ skipMaintenanceWindows: !spec.skipMaintenanceWindows }));
    expect(heardByLifecycleManager).toContain('/v2/lifecycle-manager/event');
  });
  expect(await versionsOf('k1')).toEqual(untouched);
});

test('five move during a release, which Pawl gives to those alone', async () => {
  await world.releaseModule({ name: 'app', version: '2.0.0', channel });
  await migrate(world, '--percent', '50', ...toPawl);
  const moved = await namesIn(world, 'a');
  expect(moved).toHaveLength(5);
  for (const name of moved) await kymas[name].moduleBecomes('app', { version: '2.0.0', state: 'Ready' });
  for (const name of Object.keys(kymas).filter((each) => !moved.includes(each))) {
    expect((await kymas[name].manifest('app')).spec.version).toBe('1.0.0');
    expect(JSON.stringify((await kymas[name].read()).metadata.annotations)).not.toContain('2.0.0');
  }
  expect(await migrate(world, '--percent', '50', ...toPawl)).toContain('No Kyma to move');
});

test('a Kyma that is still being written is not handed over, and the same command finishes the move', async () => {
  const [name] = (await client.list(kymaKinds.Kyma, { lacksLabels: ['pawl.dev/shard'] })).map(
    (each) => each.metadata.name,
  );
  const manifest = await kymas[name].manifest('app');
  let writing = true;
  const writer = (async () => {
    for (let pass = 0; writing; pass++)
      await client.patch(
        manifest,
        { status: { lastOperation: { operation: `pass ${pass}` } } },
        { ...asUser, subresource: 'status' },
      );
  })();
  const stuck = await world.pawl(['migrate', '--yes', ...toPawl]).finally(() => (writing = false));
  await writer;
  expect([stuck.code, stuck.stderr]).toEqual([
    1,
    expect.stringContaining(`not finished: kcp-system/${name}.`),
  ]);
  expect((await servers(world))[name]).toBe('nobody');

  expect(await migrate(world, '--served-by', 'lifecycle-manager', ...toPawl)).toContain(
    '1 whose move is not finished',
  );
  for (const kyma of Object.values(kymas))
    await kyma.moduleBecomes('app', { version: '2.0.0', state: 'Ready' });
  await settles(Object.keys(kymas));
  expect(await podsOn(runtimes, 'app')).toEqual(podsBefore);
});

test("a person's skip label means skip, and without any the Kyma is Lifecycle Manager's", async () => {
  const relabel = (labels) => client.patch(kymas.k2.id, { metadata: { labels } }, asUser);
  const stateOf = async () =>
    JSON.parse((await world.pawl(['status', 'kyma/kcp-system/k2', '-o', 'json'])).stdout);
  await relabel({ 'pawl.dev/moved': null });
  await eventually(async () =>
    expect(await stateOf()).toMatchObject({ state: 'Skipped', servedBy: 'pawl/a' }),
  );
  await relabel({ [skipLabel]: null });
  await eventually(async () =>
    expect((await kymas.k2.handle().describe()).searchAttributes.PawlOperation).toEqual(['HandOver']),
  );
  expect(await stateOf()).toMatchObject({
    servedBy: 'lifecycle-manager',
    unserved: expect.stringContaining('--to a'),
  });
  // As if Lifecycle Manager had made this Manifest meanwhile.
  const unlabelled = { [skipLabel]: null, 'pawl.dev/moved': null, 'pawl.dev/shard': null };
  await client.patch(await kymas.k2.manifest('app'), { metadata: { labels: unlabelled } }, asUser);
  await migrate(world, ...toPawl);
  await settles(['k2']);
  expect((await kymas.k2.manifest('app')).metadata.labels).toMatchObject({
    [skipLabel]: 'true',
    'pawl.dev/shard': 'a',
  });
});

test("Lifecycle Manager deletes even a moved Kyma, so Pawl removes only that Kyma's modules", async () => {
  const { k3 } = kymas;
  await client.delete(k3.id);
  const { resourceVersion } = (await k3.read()).metadata;
  await client.delete(await k3.manifest('app'));
  await eventually(async () => expect(await k3.manifest('app')).toBeUndefined());
  await eventually(async () => expect((await k3.handle().describe()).status.name).toBe('COMPLETED'));
  expect(await k3.runtime.client.get(sample.deployment)).toBeUndefined();
  expect((await k3.manifest('steady')).metadata.deletionTimestamp).toBeUndefined();
  expect((await k3.read()).metadata.resourceVersion).toBe(resourceVersion);
});

test('all go back, one with its run open, and a held one stays', async () => {
  const { k4, k5 } = kymas;
  const before = await podsOn(world.runtimes);
  for (const kyma of [k4, k5]) {
    await kyma.runtime.stop();
    await world.pawl(['retry', kyma.workflowId]);
    await eventually(async () => expect(await kyma.progress()).toMatchObject({ errorClass: 'Unreachable' }));
  }
  await world.pawl(['cancel', k5.workflowId]);
  expect(await migrate(world, '--back')).toContain('Leaving out kcp-system/k5: they are held');

  expect((await k4.handle().describe()).status.name).not.toBe('TERMINATED');
  const objects = [...(await client.list(kymaKinds.Kyma)), ...(await client.list(kymaKinds.Manifest))];
  const marked = objects.filter(({ metadata }) => /pawl\.dev|skip/.test(JSON.stringify(metadata.labels)));
  expect(marked.map(({ metadata }) => metadata.name.slice(0, 2))).toEqual(['k5', 'k5', 'k5']);
  await eventually(async () => {
    const query = 'WorkflowType = "kyma" AND ExecutionStatus = "Running"';
    expect((await world.temporal.client.workflow.count(query)).count).toBe(1);
  });
  expect(await podsOn(world.runtimes)).toEqual(before);
});
