// Pawl never deletes what it did not create. The cases share one Kyma, and each has a module of its own.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { describe as nameOf, idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { annotate, becomes, type Fleet, gone, metaId, startFleet } from '../kyma/fleet.js';
import {
  annotated,
  claim,
  configMap,
  deployment,
  home,
  invoicesOf,
  namespaceOf,
  ownedBy,
  volume,
} from './objects.js';
import {
  createAsUser,
  deliver,
  expectQuietSweeps,
  pawlSays,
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

beforeAll(async () => {
  ({ world, kcp, skr, runtime } = fleet = await startFleet({ garbageCollector: true }));
  await fleet.startPawl();
  kyma = await fleet.addKyma('shared');
  await kyma.converges();
});
afterAll(() => world?.stop());

const install = (name, ...more) => deliver(world, kyma, { name, objects: sampleAnd(...more) });
const upgrade = (name, ...more) =>
  deliver(world, kyma, { name, version: '1.1.0', objects: sampleAnd(...more) });
async function remove(name) {
  await kyma.disable(name);
  await kyma.moduleGoes(name);
}
const keptOf = async (name) =>
  ((await pawlSays(world, 'status', kyma.workflowId, '-o', 'json')).kept ?? []).filter(
    ({ module }) => module === name,
  );

const keepMarks = [
  { 'pawl.dev/prune': 'never' },
  { 'helm.sh/resource-policy': 'keep' },
  { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
  { 'argocd.argoproj.io/sync-options': 'Prune=false' },
  { 'argocd.argoproj.io/sync-options': 'ServerSideApply=true,Delete=false' },
];

describe.each([
  ['an upgrade', 'new', upgrade],
  ['a removal', 'off', remove],
])('%s', (_what, prefix, drop) => {
  test.concurrent('keeps what is annotated to stay, as shipped or live, and deletes the rest', async () => {
    const name = `${prefix}-marked`;
    const shipped = keepMarks.map((mark, index) => annotated(configMap(`${name}-shipped-${index}`), mark));
    const live = keepMarks.map((_, index) => configMap(`${name}-live-${index}`));
    const plain = annotated(configMap(`${name}-plain`), { 'argocd.argoproj.io/sync-options': 'Prune=true' });
    await install(name, ...shipped, ...live, plain);
    await Promise.all(live.map((object, index) => annotate(skr, object, keepMarks[index])));
    const allStay = await remember(runtime, ...shipped, ...live);

    await drop(name);
    expect(await skr.get(plain)).toBeUndefined();
    await allStay();
    await warnsOf(fleet, kyma, 'ObjectKept', [...shipped, ...live].map(nameOf));
  });

  test.concurrent('keeps claims and volumes, unless they are annotated to be pruned', async () => {
    const name = `${prefix}-stored`;
    const data = [claim(`${name}-data`), volume(`${name}-data`)];
    const scratch = [claim(`${name}-scratch`), volume(`${name}-scratch`)].map((object) =>
      annotated(object, { 'pawl.dev/prune': 'always' }),
    );
    await install(name, ...data, ...scratch);
    const dataStays = await remember(runtime, ...data);

    await drop(name);
    await gone(skr, ...scratch);
    await dataStays();
  });

  test.concurrent("keeps a namespace that holds a user's object, and still ends", async () => {
    const name = `${prefix}-lodged`;
    const [shipped, users] = [configMap(`${name}-shipped`, name), configMap('diary', name)];
    await install(name, namespaceOf(name), shipped);
    await createAsUser(runtime, users);
    const bothStay = await remember(runtime, namespaceOf(name), users);

    await drop(name);
    expect(await skr.get(shipped)).toBeUndefined();
    await bothStay();
    await warnsOf(fleet, kyma, 'ObjectKept', [nameOf(namespaceOf(name))]);
  });

  test.concurrent(
    "deletes a CRD and a namespace that hold only the module's own, and what those own",
    async () => {
      const name = `${prefix}-vacant`;
      const { crd, invoice } = invoicesOf(name);
      const owner = configMap(`${name}-owner`, name);
      await install(name, crd, namespaceOf(name), owner, invoice('shipped', name));
      const [child] = await createAsUser(runtime, ownedBy(configMap('child', name), await skr.get(owner)));
      await createAsUser(
        runtime,
        ownedBy(invoice('grandchild', name), child),
        configMap('kube-root-ca.crt', name),
      );
      await becomes(skr, idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'default', name));

      await drop(name);
      await gone(skr, crd, namespaceOf(name));
    },
  );
});

describe('a release', () => {
  test.concurrent(
    "that drops a CRD and a namespace leaves users' data, says so, and tidies up once they are empty",
    async () => {
      const name = 'thinned';
      const { crd, invoice } = invoicesOf(name);
      const space = namespaceOf(name);
      const cache = annotated(claim(`${name}-cache`), { 'helm.sh/resource-policy': 'keep' });
      const server = (tag) => deployment(`${name}-server`, tag, { namespace: name });
      const users = [invoice('march'), claim('archive', name)];
      await install(name, crd, space, cache, server('1'));
      await createAsUser(runtime, ...users);
      const allStay = await remember(runtime, crd, space, cache, server('1'), ...users);
      const kept = [crd, space, cache];

      await world.addModule({ name, version: '1.1.0', channel: [], objects: sampleAnd(server('2')) });
      const { dryRuns } = await pawlSays(world, 'plan', `${name}@1.1.0`, '-o', 'json');
      const { objects } = dryRuns[0].changes.find((change) => change.name === name);
      const verdicts = objects.filter(({ change }) => ['kept', 'pruned'].includes(change));
      expect(Object.fromEntries(verdicts.map((verdict) => [verdict.kind, verdict]))).toMatchObject({
        CustomResourceDefinition: { change: 'kept', note: expect.stringContaining('default/march') },
        Namespace: { change: 'kept' },
        PersistentVolumeClaim: { change: 'kept', note: expect.stringContaining('helm.sh/resource-policy') },
      });

      await world.releaseModule({ name, version: '1.1.0' });
      await kyma.moduleBecomes(name, readyAt('1.1.0'));
      await allStay();
      expect(await skr.get(server('2'))).toMatchObject({ spec: server('2').spec });
      await warnsOf(fleet, kyma, 'ObjectKept', kept.map(nameOf));
      expect((await keptOf(name)).map(({ object }) => object).sort()).toEqual(kept.map(nameOf).sort());
      expect(await pawlSays(world, 'status', kyma.workflowId)).toMatch(/Kept[^]*invoices\.thinned.*march/);

      // The namespace then holds nothing but the module's own Deployment.
      const restStays = await remember(runtime, space, cache, server('2'));
      await Promise.all(users.map((object) => skr.delete(object)));
      await sweepUntil(world, async () => expect(await skr.get(crd)).toBeUndefined());
      await restStays();
    },
  );

  test.concurrent('leaves a kept namespace to go at a sweep, once it is empty', async () => {
    const name = 'emptied';
    const users = configMap('diary', name);
    await install(name, namespaceOf(name));
    await createAsUser(runtime, users);
    await upgrade(name);
    expect(await keptOf(name)).toMatchObject([{ reason: expect.stringContaining(nameOf(users)) }]);

    await skr.delete(users);
    await sweepUntil(world, async () => expect(await skr.get(namespaceOf(name))).toBeUndefined());
    await eventually(async () => expect(await keptOf(name)).toEqual([]), { intervalMs: 1000 });
  });

  test.concurrent.each([
    ['no bytes', 'blank', ''],
    ['only comments and empty documents', 'hollow', '# rendered\r\n---\r\n\r\n---\r\n'],
  ])('of %s is refused before any write, and can be taken back', async (_what, name, yaml) => {
    const { sample } = await install(name);
    const allStay = await remember(runtime, ...sample.objects, sample.defaultCr);
    const writes = writesFromNow(runtime, toModule(name));

    await world.addModule({ name, version: '1.1.0', yaml });
    await kyma.moduleBecomes(name, { state: 'Error', message: expect.stringContaining('no objects') });
    await eventually(async () => {
      const steps = (await kyma.progress()).steps.filter(({ id }) => id.startsWith(`module/${name}:`));
      expect(steps.map(({ errorClass }) => errorClass)).toContain('InvalidModule');
    });
    expect(await writes()).toEqual([]);

    await world.releaseModule({ name, version: '1.0.0' });
    await kyma.moduleBecomes(name, readyAt('1.0.0'));
    await allStay();
  });
});

describe('a removal', () => {
  /** Waits until the module's message names the resource on both sides, and so does `pawl status`. */
  async function expectWaitingFor(name, resource) {
    const entry = { name, state: 'Deleting', message: expect.stringContaining(nameOf(resource)) };
    const { message } = await kyma.moduleBecomes(name, entry);
    await becomes(skr, runtimeKymaId, {
      status: { modules: expect.arrayContaining([expect.objectContaining(entry)]) },
    });
    const text = await eventually(
      async () => {
        const shown = await pawlSays(world, 'status', kyma.workflowId);
        expect(shown).toContain(nameOf(resource));
        return shown;
      },
      { intervalMs: 1000 },
    );
    expect(`${message}\n${text}`).not.toMatch(/waiting for:? waiting for/i);
  }

  test.concurrent(
    "waits for users' resources of any of its CRDs, with the operator running, and names them",
    async () => {
      const name = 'used';
      const { crd, invoice } = invoicesOf(name);
      const { sample } = await install(name, crd);
      const [users] = await createAsUser(runtime, invoice('april'));
      const allStay = await remember(runtime, ...sample.objects, crd, users);

      await kyma.disable(name);
      await gone(skr, sample.defaultCr);
      await expectWaitingFor(name, users);
      await allStay();

      await skr.delete(users);
      await kyma.moduleGoes(name);
      await gone(skr, ...sample.objects, crd);
    },
  );

  test.concurrent(
    "waits for users' resources of the default CR's kind before it deletes anything, and names them",
    async () => {
      const name = 'copied';
      const { sample } = await install(name);
      const [users] = await createAsUser(runtime, idOf(sample.defaultCr, 'second', 'default'));
      const allStay = await remember(runtime, ...sample.objects, sample.defaultCr, users);

      await kyma.disable(name);
      await expectWaitingFor(name, users);
      await allStay();

      await skr.delete(users);
      await kyma.moduleGoes(name);
      await gone(skr, ...sample.objects);
    },
  );

  test.concurrent('says what it waits for even though the latest release is refused', async () => {
    const name = 'outdated';
    const { crd, invoice } = invoicesOf(name);
    await install(name, crd);
    const [users] = await createAsUser(runtime, invoice('may'));
    await world.addModule({ name, version: '1.1.0', objects: sampleAnd(crd, configMap('stray', 'nowhere')) });
    await kyma.moduleBecomes(name, { state: 'Error' });

    await kyma.disable(name);
    const message = expect.stringMatching(
      /crs deletion: Invoice .*may; its operator could not be updated: .*nowhere/,
    );
    await kyma.moduleBecomes(name, { state: 'Deleting', message });
    await skr.delete(users);
    await kyma.moduleGoes(name);
  });

  test.concurrent('does not wait for a CRD that an earlier upgrade kept', async () => {
    const name = 'outgrown';
    const { crd, invoice } = invoicesOf(name);
    const { sample } = await install(name, crd);
    const bothStay = await remember(runtime, crd, ...(await createAsUser(runtime, invoice('may'))));
    await upgrade(name);

    await remove(name);
    await gone(skr, ...sample.objects);
    await bothStay();
  });

  test.concurrent("of a mandatory module waits for users' resources too", async () => {
    const name = 'imposed';
    const { crd, invoice } = invoicesOf(name);
    const { sample } = await world.addModule({ name, mandatory: true, objects: sampleAnd(crd) });
    const manifest = await eventually(async () => {
      const found = await kyma.manifest(name);
      expect(found?.status?.state).toBe('Ready');
      return found;
    });
    const [users] = await createAsUser(runtime, invoice('june'));
    const allStay = await remember(runtime, ...sample.objects, crd, users);

    await kcp.delete(metaId(name));
    const lastOperation = { operation: expect.stringContaining(nameOf(users)) };
    await becomes(kcp, manifest, { status: { state: 'Deleting', lastOperation } });
    await allStay();

    await skr.delete(users);
    await gone(kcp, manifest, metaId(name));
    await gone(skr, ...sample.objects, crd);
  });
});

test("a template's copy that a user annotated to stay outlives the template", async () => {
  const publish = (version) =>
    world.addModule({ name: 'listed', version, channel: version === '1.0.0' ? 'regular' : 'fast' });
  const templates = [(await publish('1.0.0')).template, (await publish('1.1.0')).template];
  const [marked, plain] = await Promise.all(
    templates.map((template) => becomes(skr, idOf(template, template.metadata.name, home))),
  );
  await annotate(skr, marked, keepMarks[0]);
  const itStays = await remember(runtime, marked);

  for (const object of [...templates, metaId('listed')]) await kcp.delete(object);
  await gone(skr, plain, idOf(kymaKinds.ModuleReleaseMeta, 'listed', home));
  await kyma.converges();
  await itStays();
});

test('what is kept leaves the Kyma Ready, and its sweeps quiet', () => expectQuietSweeps(world, kyma));

test("deleting a Kyma does not wait for what is kept, and leaves it behind, the watcher's too", async () => {
  const name = 'last';
  const { crd, invoice } = invoicesOf(name);
  const shipped = [crd, namespaceOf(name), claim(`${name}-data`)];
  const { sample } = await install(name, ...shipped);
  const ownCatalog = {
    ...idOf(kymaKinds.ModuleReleaseMeta, 'homemade', 'default'),
    spec: { moduleName: 'homemade', channels: [{ channel: 'regular', version: '1.0.0' }] },
  };
  const users = await createAsUser(runtime, invoice('july'), configMap('diary', name), ownCatalog);
  const watcher = idOf(kinds.Deployment, 'skr-webhook', home);
  const metrics = idOf(kinds.Service, 'skr-webhook-metrics', home);
  await skr.patch(metrics, { metadata: { annotations: keepMarks[0] } }, asUser);
  const allStay = await remember(runtime, ...shipped, ...users, syncedCrds.meta, metrics);

  await kcp.delete(kyma.id);
  await gone(kcp, kyma.id);
  await gone(skr, ...sample.objects, watcher, syncedCrds.kyma);
  await allStay();
});
