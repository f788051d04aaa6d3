// Two named shards on one control plane, at first with no default shard. One runtime is real.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { isSignedBy } from '../../../src/lib/pki/index.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { gatewaySecretId, readTls, replaceRoot, samplesOf } from '../../support/watcher.js';
import { canaryLabel, canaryWave, policyOf, rolloutIn } from '../rollouts/support.js';
import { onRuntime } from '../watcher/stage.js';
import { convergesIn, migrate, podsOn, reportsEdit, servers, setLeaseHolder } from './support.js';

const flags = {
  'kyma-requeue-success-interval': noSweep,
  'leader-elect': true,
  'ca-rotation-reissues-per-minute': 6000,
};
const homes = { real: 'b', one: 'a', two: 'a', three: 'b' };
const channel = ['regular', 'fast'];

let world: World;
const [pawls, kymas] = [{}, {}];
const objectOf = (name) => `kyma/kcp-system/${name}`;

beforeAll(async () => {
  world = await startWorld({ runtimes: 1, simulated: 3 });
  await world.addModule({ name: 'app', channel });
  for (const version of ['1.1.0', '1.2.0']) await world.addModule({ name: 'app', version, channel: [] });
  // The first to start has the address that runtimes dial.
  for (const shard of ['a', 'b']) pawls[shard] = await world.startPawl({ flags: { ...flags, shard } });
  const runtimes = [...world.runtimes, ...world.simulated];
  for (const [index, [name, shard]] of Object.entries(homes).entries()) {
    const labels = { 'pawl.dev/shard': shard, ...(name === 'three' && canaryLabel) };
    await world.addKyma(name, runtimes[index], { modules: ['app'], labels });
    kymas[name] = kymaIn(world, name, runtimes[index]);
  }
});
afterAll(() => world?.stop());

test('each shard serves its own Kymas, and holds no others', async () => {
  for (const [name, shard] of Object.entries(homes)) await convergesIn(kymas[name], `${shard}.pawl`);
  expect(await servers(world)).toEqual({ real: 'pawl/b', one: 'pawl/a', two: 'pawl/a', three: 'pawl/b' });
  const series = await samplesOf(pawls.a.metricsUrl, 'lifecycle_mgr_kyma_state');
  expect(new Set(series.map((line) => /kyma_name="(\w+)"/.exec(line)[1]))).toEqual(new Set(['one', 'two']));
  expect(series[0]).toContain('pawl_shard="a"');
  for (const shard of ['a', 'b']) {
    const { action } = await world.temporal.client.schedule.getHandle(`pawl-sweep-kyma.${shard}`).describe();
    expect(action.taskQueue).toBe(`${shard}.pawl`);
  }
});

test("a watcher's event reaches its shard through another's listener", async () => {
  await reportsEdit(kymas.real, 'fast');
  await reportsEdit(kymas.real, 'regular');
  await convergesIn(kymas.real, 'b.pawl');
});

test('a rollout and a freeze span both', async () => {
  const rollout = rolloutIn(world, 'app');
  const waves = [canaryWave, { name: 'rest', percent: 100, approval: 'manual' }];
  await world.controlPlane.client.apply(policyOf({ modules: ['app'], waves }), asUser);
  await world.pawl(['freeze']);
  await world.releaseModule({ name: 'app', version: '1.1.0' });
  await rollout.becomes({ target: '1.1.0', message: expect.stringMatching(/fr(ozen|eeze)/) });
  expect(rollout.everGot('1.1.0')).toEqual([]);

  await world.pawl(['unfreeze']);
  await rollout.becomes({ awaiting: 'Approval', progress: '1/4' });
  expect(rollout.everGot('1.1.0')).toEqual(['three']);
  expect(await world.pawl(['rollout', 'approve', 'app/regular'])).toMatchObject({ code: 0 });
  await rollout.runs('1.1.0', Object.keys(homes));
  await rollout.becomes({ lastGood: '1.1.0' });
  await world.controlPlane.client.delete(policyOf({}));
});

test('the default shard has the fleet-wide duties, and a move between shards restarts nothing', async () => {
  await setLeaseHolder(world, '');
  pawls.default = await world.startPawl({ flags });
  await eventually(async () =>
    expect((await world.pawl(['migrate', '--back'])).stdout).toContain('default shard'),
  );
  await kymas.real.converges();
  const before = await podsOn(world.runtimes);

  await migrate(world, objectOf('real'), '--to', 'a');
  await convergesIn(kymas.real, 'a.pawl');
  expect((await kymas.real.manifest('app')).metadata.labels['pawl.dev/shard']).toBe('a');
  await migrate(world, objectOf('real'), '--back');
  await convergesIn(kymas.real, 'pawl');
  expect(JSON.stringify((await kymas.real.manifest('app')).metadata.labels)).not.toMatch(/pawl|skip/);
  expect(await podsOn(world.runtimes)).toEqual(before);
});

test('a CA rotation waits for the runtimes of every shard', async () => {
  const { client } = world.controlPlane;
  const root = await replaceRoot(client);
  await eventually(async () =>
    expect((await readTls(client, gatewaySecretId)).certificate).toBe(root.certificate),
  );
  for (const { runtime } of Object.values(kymas))
    expect(isSignedBy((await readTls(runtime.client, onRuntime.secret)).certificate, root.certificate)).toBe(
      true,
    );
});

test('a run that is open moves with its Kyma, and so does a hold', async () => {
  const { two } = kymas;
  await two.converges();
  await two.runtime.stop();
  await world.releaseModule({ name: 'app', version: '1.2.0' });
  await eventually(async () => expect(await two.progress()).toMatchObject({ errorClass: 'Unreachable' }));
  await migrate(world, objectOf('two'), '--to', 'b');
  const isOpenIn = (taskQueue, state) =>
    eventually(async () => {
      expect(await two.handle().describe()).toMatchObject({ taskQueue, status: { name: 'RUNNING' } });
      expect(await two.progress()).toMatchObject({ state });
    });
  await isOpenIn('b.pawl', 'Retrying');
  await world.pawl(['cancel', objectOf('two')]);
  await migrate(world, objectOf('two'), '--to', 'a');
  await isOpenIn('a.pawl', 'Held');
  await two.runtime.start();
  await world.pawl(['retry', objectOf('two')]);
  await two.moduleBecomes('app', { version: '1.2.0', state: 'Ready' });
});

test('a shard with no workers is flagged, and a run that is stranded there is taken over', async () => {
  const { one } = kymas;
  await one.moduleBecomes('app', { version: '1.2.0', state: 'Ready' });
  await one.converges();
  expect(await migrate(world, objectOf('one'), '--to', 'typo')).toContain('holds no Lease');
  const { stdout } = await world.pawl(['status', '--served-by', 'nobody']);
  expect(stdout).toMatch(/kcp-system\/one .* nobody +the shard typo has no worker/);
  await eventually(async () => {
    await world.pawl(['retry', objectOf('one')]);
    expect(await one.handle().describe()).toMatchObject({
      taskQueue: 'typo.pawl',
      status: { name: 'RUNNING' },
    });
  });
  await migrate(world, objectOf('one'), '--to', 'b');
  await convergesIn(one, 'b.pawl');
});
