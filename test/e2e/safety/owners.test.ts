// What a module did not make, though it ships a namesake or an owner. The cases share one Kyma.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { asUser } from '../../support/kyma.js';
import { type Fleet, gone, pin, startFleet } from '../kyma/fleet.js';
import { annotated, claim, configMap, deployment, home, invoicesOf, ownedBy } from './objects.js';
import {
  createAsUser,
  deliver,
  expectQuietSweeps,
  readyAt,
  remember,
  sweepUntil,
  warnsOf,
} from './support.js';

let fleet: Fleet;
let world, skr, runtime, kyma;

beforeAll(async () => {
  ({ world, skr, runtime } = fleet = await startFleet({ garbageCollector: true }));
  await fleet.startPawl();
  kyma = await fleet.addKyma('shared');
  await kyma.converges();
});
afterAll(() => world?.stop());

const release = (name, version, objects, defaultCr: unknown = false) =>
  deliver(world, kyma, { name, version, objects: [configMap(name), ...objects], defaultCr });
const saying = (state, text) => ({ state, message: expect.stringContaining(text) });

async function remove(name) {
  await kyma.disable(name);
  await kyma.moduleGoes(name);
}

test.concurrent(
  'claims and annotated objects outlive a pruned owner, and other dependents do not',
  async () => {
    const name = 'renamed';
    const { crd, invoice } = invoicesOf(name);
    const owner = deployment(name, '1');
    await release(name, '1.0.0', [crd, owner]);
    const [child] = await createAsUser(runtime, ownedBy(configMap('child'), await skr.get(owner)));
    const backup = annotated(invoice('backup', home), { 'helm.sh/resource-policy': 'keep' });
    const data = await createAsUser(runtime, ownedBy(claim('grandchild'), child), ownedBy(backup, child));
    const dataStays = await remember(runtime, ...data);

    await release(name, '1.1.0', [crd]);
    await gone(skr, owner, child);
    for (const object of data) expect((await skr.get(object)).metadata.ownerReferences).toBeUndefined();
    await dataStays();
    await warnsOf(fleet, kyma, 'ObjectKept', ['grandchild']);
  },
);

test.concurrent('a claim outlives the default CR that owns it', async () => {
  const name = 'database';
  const { crd, invoice } = invoicesOf(name);
  await release(name, '1.0.0', [crd], invoice('default', home));
  const [data] = await createAsUser(runtime, ownedBy(claim(name), await skr.get(invoice('default', home))));
  const dataStays = await remember(runtime, data);
  await remove(name);
  await gone(skr, crd);
  expect((await skr.get(data)).metadata.ownerReferences).toBeUndefined();
  await dataStays();
});

test.concurrent("a user's object that a release came to ship stays when it is dropped", async () => {
  const name = 'adopter';
  const [theirs] = await createAsUser(runtime, configMap('passwords', home, { mine: 'precious' }));
  const stays = await remember(runtime, theirs);
  await release(name, '1.0.0', [configMap('passwords'), configMap('fresh')]);
  await release(name, '1.1.0', []);
  expect(await skr.get(configMap('fresh'))).toBeUndefined();
  expect((await skr.get(theirs)).data.mine).toBe('precious');
  await stays();
});

test.concurrent("a user's resource with the default CR's name holds the removal", async () => {
  const name = 'namesake';
  const { crd, invoice } = invoicesOf(name);
  await release(name, '1.0.0', [crd]);
  const [theirs] = await createAsUser(runtime, invoice('default', home));
  const stays = await remember(runtime, theirs);
  await release(name, '1.1.0', [crd], invoice('default', home));
  await kyma.disable(name);
  await kyma.moduleBecomes(name, saying('Deleting', 'crs deletion: Invoice kyma-system/default'));
  await stays();
  await skr.delete(theirs);
  await kyma.moduleGoes(name);
});

test.concurrent('a default CR that later releases renamed and dropped goes with its module', async () => {
  const name = 'rechristened';
  const { crd, invoice } = invoicesOf(name);
  await release(name, '1.0.0', [crd], invoice('old', home));
  await release(name, '1.1.0', [crd], invoice('new', home));
  await release(name, '1.2.0', [crd]);
  await remove(name);
  await gone(skr, crd);
});

test.concurrent('what an unmanaged module shares stays when the other module goes', async () => {
  const shared = configMap('common');
  await Promise.all(['theirs', 'ours'].map((name) => release(name, '1.0.0', [shared])));
  const stays = await remember(runtime, shared);
  await kyma.enable({ name: 'theirs', managed: false });
  await kyma.moduleBecomes('theirs', { state: 'Unmanaged' });
  await remove('ours');
  expect(await skr.get(configMap('ours'))).toBeUndefined();
  await stays();
});

test.concurrent('a prune that a finalizer holds up names the object', async () => {
  const name = 'pinned';
  const held = configMap('held');
  await release(name, '1.0.0', [held]);
  const unpin = await pin(skr, held);
  await world.addModule({ name, version: '1.1.0', objects: [configMap(name)], defaultCr: false });
  await kyma.moduleBecomes(name, saying('Processing', 'held to be deleted, held by example.com/pin'));
  await unpin();
  await kyma.moduleBecomes(name, readyAt('1.1.0'));
});

test('after all that, sweeps go quiet', async () => {
  await skr.patch(configMap('pinned'), { data: { note: 'edited' } }, asUser);
  await sweepUntil(world, async () => expect((await skr.get(configMap('pinned'))).data.note).toBe('hello'));
  await expectQuietSweeps(world, kyma);
});
