// Pawl never acts on the wrong cluster, or on a wish that nobody made. The tests run in order.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { contentAnnotation } from '../../../src/lib/content-annotation.js';
import { cancelAt, startGate } from '../../support/gate.js';
import { eventually } from '../../support/index.js';
import { asUser, sweepNow } from '../../support/kyma.js';
import { snapshot } from '../../support/restore.js';
import {
  becomes,
  deletionBegun,
  type Fleet,
  gone,
  label,
  namespace,
  pawlUser,
  startFleet,
} from '../kyma/fleet.js';
import { configMap, home, invoicesOf } from './objects.js';
import {
  createAsUser,
  deliver,
  expectQuietSweeps,
  failsWith,
  readyAt,
  remember,
  sampleAnd,
  sweepUntil,
  toModule,
  warnsOf,
  writesFromNow,
} from './support.js';

let fleet: Fleet;
let world, kcp, skr, runtime, kyma;
let first, later, users;

const { crd, invoice } = invoicesOf('later');
const witness = idOf(kinds.ConfigMap, 'pawl-record', home);
const watcher = idOf(kinds.Deployment, 'skr-webhook', home);
const everything = () => [...first.objects, first.defaultCr, ...later.objects, later.defaultCr, ...users];
const imageOf = async (id) => (await skr.get(id))?.spec.template.spec.containers[0].image;

beforeAll(async () => {
  ({ world, kcp, skr, runtime } = fleet = await startFleet({ runtimes: 2, garbageCollector: true }));
  const channel = ['regular', 'fast'];
  first = (await world.addModule({ name: 'first', channel })).sample;
  later = (await world.addModule({ name: 'later', channel, objects: sampleAnd(crd) })).sample;
  await fleet.startPawl();
  kyma = await fleet.addKyma('owner', { modules: ['first'] });
  await kyma.converges();
  await kyma.enable('later');
  await kyma.moduleBecomes('later', readyAt('1.0.0'));
  users = await createAsUser(runtime, invoice('august'));
  await kyma.converges();
});
afterAll(() => world?.stop());

describe("a runtime's own Kyma", () => {
  test.each([
    ['it', [runtimeKymaId]],
    ['its CRD', [syncedCrds.kyma]],
    ["it and Pawl's record", [witness, runtimeKymaId]],
  ])('comes back as it last was after a tenant deletes %s', async (_what, doomed) => {
    await kyma.edit(() => ({ channel: 'fast' }));
    await kyma.moduleBecomes('later', { state: 'Ready', channel: 'fast' });
    await kyma.converges();
    const before = await kyma.onRuntime();
    const allStay = await remember(runtime, ...everything());

    for (const id of doomed) await skr.delete(id);
    const after = await sweepUntil(world, async () => {
      const live = await kyma.onRuntime();
      expect(live.metadata.uid).not.toBe(before.metadata.uid);
      return live;
    });
    expect(after.spec).toEqual(before.spec);
    await becomes(skr, runtimeKymaId, { status: { state: 'Ready' } });
    await kyma.converges();
    await allStay();
  });

  test('with 6,000 module names is a Warning, and the last good list stays in force until it is mended', async () => {
    const { modules } = (await kyma.onRuntime()).spec;
    const allStay = await remember(runtime, ...everything().filter((id) => id !== later.configMap));
    const flood = Array.from({ length: 6000 }, (_, index) => ({ name: `unknown-module-${index}` }));

    await kyma.edit(() => ({ modules: flood }));
    await kyma.becomes('Warning');
    await failsWith(kyma, 'LimitExceeded');
    await becomes(skr, runtimeKymaId, { status: { state: 'Warning' } });
    await skr.delete(later.configMap);
    await sweepUntil(world, async () => expect(await skr.get(later.configMap)).toBeDefined());
    expect((await kyma.read()).status.modules.map(({ name }) => name).sort()).toEqual(['first', 'later']);

    await kyma.edit(() => ({ modules }));
    await kyma.converges();
    await allStay();
    for (const { text } of await world.histories(kyma.workflowId))
      expect(text.includes('unknown-module-5999')).toBe(false);
    await kyma.edit(() => ({ channel: 'regular' }));
    await kyma.moduleBecomes('later', { state: 'Ready', channel: 'regular' });
  });
});

describe('a runtime that belongs to another Kyma', () => {
  let stray, other;
  const notByItsOwner = ({ userAgent }) => !userAgent.includes(kyma.workflowId);

  test('is refused, and nothing is written there', async () => {
    other = world.runtimes[1];
    stray = await fleet.addKyma('stray', { modules: ['later'] }, other);
    await Promise.all([stray.converges(), kyma.converges()]);
    const writes = writesFromNow(runtime, notByItsOwner);

    await world.setAccess('stray', runtime.pawlKubeconfig);
    await failsWith(stray, 'WrongCluster');
    await stray.becomes('Error');
    await sweepNow(world);
    expect(await writes()).toEqual([]);
    expect((await stray.read()).status.modules.map(({ name }) => name)).toEqual(['later']);
  });

  test('is not emptied by the deletion of a Kyma that points at it, which waits for its own runtime', async () => {
    const allStay = await remember(runtime, ...everything(), watcher, runtimeKymaId);
    const writes = writesFromNow(runtime, notByItsOwner);

    await kcp.delete(stray.id);
    await eventually(async () =>
      expect(await stray.progress()).toMatchObject({ operation: 'Delete', errorClass: 'WrongCluster' }),
    );
    expect(await stray.read()).toMatchObject(deletionBegun);

    await world.setAccess('stray', other.pawlKubeconfig);
    await gone(kcp, stray.id);
    await gone(other.client, ...later.objects, watcher);
    expect(await writes()).toEqual([]);
    await allStay();
  });

  test("is refused to a new Kyma, even while the runtime's own Kyma is missing", async () => {
    await label(kcp, kyma.id, { [labels.skip]: 'true' });
    await skr.delete(runtimeKymaId);
    const writes = writesFromNow(runtime, notByItsOwner);

    const newcomer = await fleet.addKyma('newcomer');
    await failsWith(newcomer, 'WrongCluster');
    await kcp.delete(idOf(kinds.Secret, 'newcomer', namespace));
    await kcp.delete(newcomer.id);
    await gone(kcp, newcomer.id);
    expect(await writes()).toEqual([]);
    expect(await kyma.onRuntime()).toBeUndefined();

    await label(kcp, kyma.id, { [labels.skip]: null });
    await becomes(skr, runtimeKymaId, { status: { state: 'Ready' } });
    await kyma.converges();
  });

  test('can be claimed, with all that it holds, once that Kyma is gone', async () => {
    const allStay = await remember(runtime, ...everything());
    const heir = await fleet.addKyma('heir');
    await failsWith(heir, 'WrongCluster');

    await kcp.delete(idOf(kinds.Secret, kyma.name, namespace));
    await kcp.delete(kyma.id);
    await gone(kcp, kyma.id);
    kyma = heir;
    await sweepUntil(world, async () => expect(await kyma.module('later')).toMatchObject(readyAt('1.0.0')));
    await kyma.converges();
    await allStay();
  });
});

test("the digest that shows a restore is keyed, so a Secret's value cannot be guessed from it", async () => {
  const name = 'locked';
  const secret = { ...idOf(kinds.Secret, name, home), data: secretData({ pin: '0000' }) };
  async function installOnce() {
    await deliver(world, kyma, { name, objects: [secret] });
    const { metadata } = await skr.get(secret);
    await kyma.disable(name);
    await kyma.moduleGoes(name);
    const { [contentAnnotation]: digest, ...others } = metadata.annotations;
    return { digest, visible: [metadata.labels, others] };
  }

  const [once, again] = [await installOnce(), await installOnce()];
  expect(again.visible).toEqual(once.visible);
  expect(again.digest).not.toBe(once.digest);
});

describe('after a restore', () => {
  test("of the runtime to before an upgrade, the sweep brings the module and the watcher's pod back up to date", async () => {
    const name = 'first';
    const dropped = configMap('first-dropped');
    await deliver(world, kyma, { name, version: '1.1.0', objects: sampleAnd(dropped) });
    // With this release in the catalog already, the restore takes no object of the catalog away.
    await world.addModule({ name, version: '2.0.0', channel: 'fast' });
    await becomes(skr, idOf({ ...runtimeKymaId, kind: 'ModuleTemplate' }, 'first-2.0.0', home));
    await kyma.converges();
    const backup = await snapshot(world, runtime);

    await fleet.startPawl({ 'skr-watcher-image-tag': 'newer' });
    await world.releaseModule({ name, version: '2.0.0' });
    await kyma.moduleBecomes(name, readyAt('2.0.0'));
    await eventually(async () => expect(await imageOf(watcher)).toMatch(/:newer$/));
    await kyma.converges();

    // The run is cut short as it lists what the restore brought back, and the next must not forget that.
    const gate = await startGate(world.controlPlane, pawlUser);
    const listing = gate.hold(
      ({ kind, object }) => kind.kind === 'Manifest' && JSON.stringify(object).includes('first-dropped'),
    );
    await backup.restore();
    await sweepNow(world);
    await cancelAt(world, kyma.workflowId, listing);
    await gate.stop();
    await world.pawl(['retry', kyma.workflowId]);
    await sweepUntil(world, async () => {
      expect(await imageOf(first.deployment)).toMatch(/:2\.0\.0$/);
      expect(await skr.get(first.configMap)).toMatchObject({ data: { version: '2.0.0' } });
      expect(await imageOf(watcher)).toMatch(/:newer$/);
      expect(await skr.get(dropped)).toBeUndefined();
    });
    await kyma.moduleBecomes(name, readyAt('2.0.0'));
    await expectQuietSweeps(world, kyma);
  });

  test('of the control plane to before an upgrade, the downgrade is refused until the catalog has caught up', async () => {
    const name = 'later';
    const added = configMap('later-added');
    const next = { name, version: '2.0.0', objects: sampleAnd(crd, added) };
    const backup = await snapshot(world, world.controlPlane);
    await deliver(world, kyma, next);
    await kyma.converges();
    const allStay = await remember(runtime, later.deployment, added, ...users);
    const writes = writesFromNow(runtime, toModule(name));

    await backup.restore();
    await skr.patch(later.configMap, { data: { version: 'edited' } }, asUser);
    await sweepUntil(world, async () => expect(await kyma.module(name)).toMatchObject({ state: 'Warning' }));
    await warnsOf(fleet, kyma, 'DowngradeRefused', ['2.0.0']);
    expect(await writes()).toEqual([]);
    expect(await imageOf(later.deployment)).toMatch(/:2\.0\.0$/);

    await deliver(world, kyma, next);
    expect(await skr.get(later.configMap)).toMatchObject({ data: { version: '2.0.0' } });
    await allStay();
  });

  test('of the runtime to before a removal, the module can be removed again though no release of it applies', async () => {
    const name = 'returned';
    const { objects } = (await deliver(world, kyma, { name })).sample;
    await kyma.converges();
    const backup = await snapshot(world, runtime);
    await kyma.disable(name);
    await kyma.moduleGoes(name);
    await world.addModule({ name, version: '2.0.0', objects: [idOf(kinds.ConfigMap, 'stray', 'nowhere')] });
    await kyma.converges();

    await backup.restore();
    await sweepUntil(world, async () => expect(await kyma.module(name)).toMatchObject({ state: 'Error' }));
    await kyma.disable(name);
    await kyma.moduleGoes(name);
    await gone(skr, ...objects);
  });
});
