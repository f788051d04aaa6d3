// A rollout, forwards or back, loses nothing. The canary is real, and the other cluster is simulated.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { describe as nameOf } from '../../../src/lib/kube/objects.js';
import { asUser } from '../../support/kyma.js';
import { type Fleet, gone, startFleet } from '../kyma/fleet.js';
import { canaryLabel, canaryWave, policyOf, replanned, rolloutIn } from '../rollouts/support.js';
import { claim, configMap, invoicesOf, namespaceOf } from './objects.js';
import { createAsUser, pawlSays, readyAt, remember, sampleAnd, warnsOf } from './support.js';
import { forKymas, pipeRights } from '../../support/rights.js';

const modules = ['blanked', 'reverted'];
const everyone = ['canary', 'other'];
const samples = {};
let fleet: Fleet;
let world, runtime, canary;

beforeAll(async () => {
  ({ world, runtime } = fleet = await startFleet({ simulated: 1, garbageCollector: true }));
  await pipeRights(world, forKymas);
  for (const name of modules) samples[name] = (await world.addModule({ name })).sample;
  await fleet.startPawl({ 'enable-kcp-watcher': false });
  canary = await fleet.addKyma('canary', { modules, labels: canaryLabel });
  const other = await fleet.addKyma('other', { modules }, world.simulated[0]);
  await Promise.all([canary.converges(), other.converges()]);
  await fleet.kcp.apply(policyOf({ waves: [canaryWave, { name: 'rest', percent: 100 }] }), asUser);
  for (const name of modules) await rolloutIn(world, name).becomes({ state: 'Succeeded', lastGood: '1.0.0' });
});
afterAll(() => world?.stop());

test.concurrent('an empty release halts the rollout at the canary, where nothing changes', async () => {
  const name = 'blanked';
  const rollout = rolloutIn(world, name);
  const allStay = await remember(runtime, ...samples[name].objects, samples[name].defaultCr);
  const revisions = () =>
    Promise.all(
      samples[name].objects.map(async (id) => (await runtime.client.get(id)).metadata.resourceVersion),
    );
  const before = await revisions();

  await world.addModule({ name, version: '1.1.0', yaml: '' });
  await rollout.becomes({
    ...{ state: 'Halted', target: '1.1.0', lastGood: '1.0.0' },
    failed: [{ cluster: 'kcp-system/canary', reason: 'InvalidModule' }],
  });
  await replanned(world, ['other']);
  expect(rollout.everGot('1.1.0')).not.toContain('other');
  await canary.moduleBecomes(name, readyAt('1.0.0'));
  expect(await revisions()).toEqual(before);

  await world.addModule({ name, version: '1.1.1' });
  await rollout.runs('1.1.1', everyone);
  await allStay();
});

test.concurrent(
  "a rollback from a version that added a CRD and a namespace keeps users' resources",
  async () => {
    const name = 'reverted';
    const rollout = rolloutIn(world, name);
    const { crd, invoice } = invoicesOf(name);
    const kept = [crd, namespaceOf(name), claim(`${name}-data`)];
    const extra = configMap(`${name}-extra`);
    await world.addModule({ name, version: '1.1.0', objects: sampleAnd(...kept, extra) });
    await rollout.becomes({ state: 'Succeeded', lastGood: '1.1.0' });
    const users = await createAsUser(runtime, invoice('september'), configMap('diary', name));
    const allStay = await remember(runtime, ...kept, ...users);

    await pawlSays(world, 'rollout', 'rollback', `${name}/regular`);
    await rollout.becomes({ state: 'RolledBack', rejected: ['1.1.0'] });
    await rollout.runs('1.0.0', everyone);
    await canary.moduleBecomes(name, readyAt('1.0.0'));
    expect(await runtime.client.get(samples[name].configMap)).toMatchObject({ data: { version: '1.0.0' } });
    await gone(runtime.client, extra);
    await allStay();
    await warnsOf(fleet, canary, 'ObjectKept', kept.map(nameOf));
  },
);
