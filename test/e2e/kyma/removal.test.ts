// Removing and unmanaging modules. All cases share one Kyma, and each has a module of its own.
// Every edit plans all modules again, so only cases that move in step run together.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { annotations, labels } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually, sampleModule } from '../../support/index.js';
import { asUser, sweepNow } from '../../support/kyma.js';
import {
  addLegacyModule,
  annotate,
  becomes,
  deletionBegun,
  type Fleet,
  gone,
  hold,
  label,
  pin,
  present,
  saying,
  startFleet,
  successorOf,
  uidsOf,
  withSuccessor,
} from './fleet.js';

let fleet: Fleet;
let world, kcp, skr, kyma;

beforeAll(async () => {
  ({ world, kcp, skr } = fleet = await startFleet());
  await fleet.startPawl();
  await skr.apply(idOf(kinds.Namespace, 'team'), asUser);
  kyma = await fleet.addKyma('shared');
  await kyma.converges();
});
afterAll(() => world?.stop());

async function install(name, spec = {}) {
  await kyma.enable({ name, ...spec });
  await kyma.moduleBecomes(name, { state: 'Ready' });
  return kyma.manifest(name);
}

async function expectRemoved(manifest, objects) {
  await gone(kcp, manifest);
  expect(
    await present(
      skr,
      objects.filter(({ kind }) => kind !== 'CustomResourceDefinition'),
    ),
  ).toEqual([]);
  await gone(skr, ...objects);
  await kyma.moduleGoes(manifest.metadata.labels[labels.moduleName]);
}

/** Pawl's deletions of a module's objects, in the order in which the API server got them. */
const deletionsOf = async (name) =>
  (await fleet.runtime.writes())
    .filter(({ verb, uri }) => verb === 'delete' && new RegExp(`[/.]${name}[-.]`).test(uri))
    .sort((a, b) => a.at.getTime() - b.at.getTime());

test('scenario 22: a default CR with a finalizer holds its module, and the Kyma is Processing', async () => {
  const { sample } = await world.addModule({ name: 'held' });
  const manifest = await install('held');
  const release = await hold(skr, sample.defaultCr);

  await kyma.disable('held');
  await becomes(kcp, manifest, saying('Deleting', 'waiting for Sample kyma-system/default to be deleted'));
  await kyma.moduleBecomes('held', { state: 'Deleting' });
  await kyma.becomes('Processing');
  expect(await deletionsOf('held')).toMatchObject([{ resource: 'samples' }]);

  await release();
  await expectRemoved(manifest, sample.objects);
  await kyma.converges();
});

test.concurrent.each([
  ['scenario 20', 'Ignore', 'kyma-system', 'near-ignored'],
  ['scenario 21', 'CreateAndDelete', 'kyma-system', 'near-created'],
  ['scenario 23', 'Ignore', 'team', 'far-ignored'],
  ['scenario 24', 'CreateAndDelete', 'team', 'far-created'],
  ['scenario 25', 'Ignore', 'no namespace', 'wide-ignored'],
  ['scenario 26', 'CreateAndDelete', 'no namespace', 'wide-created'],
])(
  "%s: under %s, users' resources in %s hold a module until the last has gone",
  async (_scenario, policy, where, name) => {
    const place = where === 'no namespace' ? undefined : where;
    const scoped = ({ crd, objects }) => [
      { ...crd, spec: { ...crd.spec, scope: place ? 'Namespaced' : 'Cluster' } },
      ...objects.slice(1),
    ];
    const { sample, template } = await world.addModule({ name, objects: scoped });
    if (!place) await annotate(kcp, template, { [annotations.clusterScoped]: 'true' });
    const manifest = await install(name, { customResourcePolicy: policy });

    const created = policy === 'CreateAndDelete';
    expect(await present(skr, [sample.defaultCr])).toHaveLength(Number(created));
    const { resource } = await kyma.module(name);
    expect(resource?.metadata).toEqual(
      created ? { name: 'default', namespace: place && 'kyma-system' } : undefined,
    );

    // The last has the default CR's name wherever that does not make it the default CR.
    const names = ['first', created && place !== 'team' ? 'last' : 'default'];
    const [first, last] = await Promise.all(
      names.map((each) => skr.create(idOf(sample.defaultCr, each, place), asUser)),
    );
    await kyma.disable(name);
    await becomes(kcp, manifest, saying('Deleting', 'waiting for module crs deletion'));
    await kyma.moduleBecomes(name, { state: 'Deleting' });
    await kyma.becomes('Processing');

    await skr.delete(first);
    await gone(skr, first);
    const { passes } = await kyma.progress();
    await kyma.handle().signal('changed');
    await eventually(async () => {
      const progress = await kyma.progress();
      expect(progress.passes).toBeGreaterThan(passes);
      expect(progress.steps.find(({ id }) => id === `module/${name}:users`).state).toBe('Waiting');
    });
    expect(await deletionsOf(name)).toEqual([]);

    await skr.delete(last);
    await expectRemoved(manifest, [...sample.objects, sample.defaultCr]);
    const deleted = (await deletionsOf(name)).map((request) => request.resource);
    expect(deleted.lastIndexOf('samples')).toBe(created ? 0 : -1);
  },
);

test('scenario 19: a module goes with its default CR, its objects and its Manifest', async () => {
  const { sample } = await world.addModule({ name: 'plain' });
  const manifest = await install('plain');
  expect(await present(skr, [...sample.objects, sample.defaultCr])).toHaveLength(7);
  await kyma.disable('plain');
  await expectRemoved(manifest, [...sample.objects, sample.defaultCr]);
});

/** The new operator must arrive, and the old one go, while the default CR still holds the module. */
async function upgradesWhileDeleting({ name, sample }, publishNext, resourceThen = sample.defaultCr) {
  const manifest = await install(name);
  await hold(skr, sample.defaultCr);
  await kyma.disable(name);
  await becomes(skr, sample.defaultCr, deletionBegun);

  await publishNext();
  await becomes(skr, successorOf(sample));
  await gone(skr, sample.deployment);
  await kyma.moduleBecomes(name, { state: 'Deleting', version: '2.0.0' });
  await becomes(kcp, manifest, { spec: { version: '2.0.0' }, status: { state: 'Deleting' } });
  expect(await present(skr, withSuccessor(sample))).toHaveLength(sample.objects.length);

  await (
    await hold(skr, resourceThen)
  )();
  await expectRemoved(manifest, withSuccessor(sample));
}

test.concurrent('scenario 16: a module that is being deleted still upgrades', async () => {
  const name = 'leaving';
  await upgradesWhileDeleting(await world.addModule({ name }), () =>
    world.addModule({ name, version: '2.0.0', objects: withSuccessor }),
  );
});

test.concurrent("scenario 17: it upgrades even if that ends its default CR's API version", async () => {
  const name = 'renewed';
  const module = await world.addModule({ name });
  const { apiVersion } = module.sample.defaultCr;
  const defaultCr = { ...module.sample.defaultCr, apiVersion: apiVersion.replace('/v1', '/v2') };
  const objects = (sample) => {
    const [version] = sample.crd.spec.versions;
    sample.crd.spec.versions = [
      { ...version, served: false, storage: false },
      { ...version, name: 'v2' },
    ];
    sample.deployment.spec.template.spec.containers[0].env[0].value = defaultCr.apiVersion;
    return withSuccessor(sample);
  };
  const publishNext = () => world.addModule({ name, version: '2.0.0', objects, defaultCr });
  await upgradesWhileDeleting(module, publishNext, defaultCr);
});

test.concurrent('scenario L5: it upgrades when its legacy template is edited', async () => {
  const name = 'old-style';
  await upgradesWhileDeleting(await addLegacyModule(world, { name, version: '1.0.0' }), () =>
    addLegacyModule(world, { name, version: '2.0.0', objects: withSuccessor }),
  );
});

test('scenario 18: a module asked for again during its removal upgrades, then starts afresh', async () => {
  const name = 'returning';
  const { sample } = await world.addModule({ name });
  const { template } = await world.addModule({ name, version: '2.0.0', channel: 'fast' });
  const first = await install(name);
  const [firstResource] = await uidsOf(skr, [sample.defaultCr]);
  const release = await hold(skr, sample.defaultCr);
  await kyma.disable(name);
  await becomes(skr, sample.defaultCr, deletionBegun);

  await kyma.enable({ name, channel: 'fast' });
  await becomes(skr, sample.configMap, { data: { version: '2.0.0' } });
  await kyma.moduleBecomes(name, { state: 'Deleting', version: '2.0.0', channel: 'fast' });
  await release();
  await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.0' });
  const second = await kyma.manifest(name);
  expect(second.metadata.uid).not.toBe(first.metadata.uid);
  expect(await uidsOf(skr, [sample.defaultCr])).not.toEqual([firstResource]);

  const copy = idOf(template, template.metadata.name, 'kyma-system');
  await becomes(skr, copy);
  await kyma.disable(name);
  await kcp.delete(template);
  await gone(skr, copy);
  await expectRemoved(second, sample.objects);
});

test('scenario 18: a shipped resource with a finalizer goes first, and its operator, RBAC and CRD last', async () => {
  const name = 'shipper';
  const shipped = idOf(sampleModule({ name, version: '' }).defaultCr, 'shipped', 'kyma-system');
  const { sample } = await world.addModule({ name, objects: ({ objects }) => [...objects, shipped] });
  const manifest = await install(name);
  const release = await hold(skr, shipped);

  await kyma.disable(name);
  await becomes(kcp, manifest, saying('Deleting', 'waiting for Sample kyma-system/shipped to be deleted'));
  expect(await present(skr, sample.objects)).toHaveLength(sample.objects.length);
  await release();
  await expectRemoved(manifest, [...sample.objects, shipped]);

  const order = (await deletionsOf(name)).map(({ resource }) => resource);
  expect(order.slice(0, 3)).toEqual(['samples', 'samples', 'configmaps']);
  expect(order.slice(3, -1).sort()).toEqual(['deployments', 'rolebindings', 'roles', 'serviceaccounts']);
  expect(order.at(-1)).toBe('customresourcedefinitions');
});

test("scenario 11: a Manifest's skip label stops repairs, and a foreign finalizer holds it", async () => {
  const name = 'skipped';
  const { sample } = await world.addModule({ name });
  const witness = await world.addModule({ name: 'witness', defaultCr: false });
  const [manifest] = await Promise.all([install(name), install('witness')]);

  await label(kcp, manifest, { [labels.skip]: 'true' });
  await skr.delete(sample.deployment);
  // The pass that repairs the witness has seen this Deployment missing too.
  await skr.delete(witness.sample.deployment);
  await sweepNow(world);
  await becomes(skr, witness.sample.deployment, { status: { readyReplicas: 1 } });
  await kyma.moduleBecomes('witness', { state: 'Ready' });
  expect(await skr.get(sample.deployment)).toBeUndefined();

  await label(kcp, manifest, { [labels.skip]: null });
  await becomes(skr, sample.deployment, { status: { readyReplicas: 1 } });

  const unpin = await pin(kcp, manifest);
  await kyma.disable(name);
  await becomes(
    kcp,
    manifest,
    saying('Deleting', 'waiting as other finalizers are present: [example.com/pin]'),
  );
  await unpin();
  await expectRemoved(manifest, sample.objects);
});

test.concurrent.each(['CreateAndDelete', 'Ignore'])(
  'scenario 13: under %s, an unmanaged module keeps its objects, and can be managed again',
  async (customResourcePolicy) => {
    const name = `own-${customResourcePolicy.toLowerCase()}`;
    const { sample } = await world.addModule({ name });
    const manifest = await install(name, { customResourcePolicy });
    const objects = [...sample.objects, ...(customResourcePolicy === 'Ignore' ? [] : [sample.defaultCr])];
    const uids = await uidsOf(skr, objects);
    const metric = () =>
      fleet.metric('lifecycle_mgr_module_state', { module_name: name, state: 'Unmanaged' });

    async function manage(managed) {
      await kyma.enable({ name, customResourcePolicy, managed });
      const entry = await kyma.moduleBecomes(name, { state: managed ? 'Ready' : 'Unmanaged' });
      await (managed ? becomes : gone)(kcp, manifest);
      expect(['manifest', 'template'].filter((reference) => entry[reference])).toHaveLength(managed ? 2 : 0);
      for (const object of sample.objects) {
        expect((await skr.get(object)).metadata.labels[labels.managedBy]).toBe(managed ? 'kyma' : undefined);
      }
      await eventually(async () => expect(await metric()).toBe(managed ? 0 : 1));
    }
    await manage(false);
    await manage(true);
    await manage(false);

    await kyma.disable(name);
    await kyma.moduleGoes(name);
    await eventually(async () => expect(await metric()).toBeUndefined());
    expect(await uidsOf(skr, objects)).toEqual(uids);
  },
);

test('the Kyma is Ready again after all that, and its run has ended', () => kyma.converges());
