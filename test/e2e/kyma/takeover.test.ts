// Pawl starts on a fleet that Lifecycle Manager has been running, with one runtime from each era.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { annotations, finalizers, labels } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually } from '../../support/index.js';
import { kymaIn, sweepNow } from '../../support/kyma.js';
import { addLegacyModule, type Fleet, gone, startFleet, uidsOf } from './fleet.js';
import { lifecycleManager } from './lifecycle-manager.js';

let fleet: Fleet;
let world;
const sites = {};

const extraOf = (name) => idOf(kinds.ConfigMap, `${name}-extra`, 'kyma-system');

/** Version 1 ships an object and two fields that later versions drop. */
async function release(year, name, version, mandatory = false) {
  let shipped;
  const objects = (sample) => {
    if (version !== '1.0.0') return (shipped = sample.objects);
    sample.configMap.data.dropped = 'later';
    sample.deployment.spec.template.spec.containers[0].args = ['--dropped-later'];
    return (shipped = [...sample.objects, extraOf(name)]);
  };
  // Only the later era put a descriptor's images into the pods.
  const images = [`mirror.invalid/${name}:${version}`];
  const options = { name, version, mandatory: mandatory || undefined, objects, publish: { images } };
  const module = await (year === 2024 ? addLegacyModule(world, options) : world.addModule(options));
  return { ...module, images, objects: shipped };
}

/** Whatever would show that a module had been restarted or made anew. */
async function identityOf({ kyma, skr, modules }) {
  return Promise.all(
    modules.map(async ({ name, objects, sample, template }) => {
      const { spec } = await skr.get(sample.deployment);
      const pods = await skr.list(kinds.Pod, { labels: spec.selector.matchLabels });
      const manifest = await kyma.manifest(name);
      return {
        objects: await uidsOf(skr, [...objects, ...(template.spec.data ? [template.spec.data] : [])]),
        pods: pods.map((pod) => pod.metadata.uid),
        podTemplate: spec.template,
        manifest: [manifest.metadata.uid, manifest.spec],
      };
    }),
  );
}

beforeAll(async () => {
  ({ world } = fleet = await startFleet({ runtimes: 2 }));
  // Mandatory modules are the whole fleet's, so both runtimes have the one in the older form.
  const base = await release(2024, 'base', '1.0.0', true);
  await Promise.all(
    [
      [2026, 'recent'],
      [2024, 'early'],
    ].map(async ([year, name], index) => {
      const runtime = world.runtimes[index];
      const modules = [await release(year, name, '1.0.0'), base];
      const predecessor = lifecycleManager(world, year, runtime);
      const left = await predecessor.provision(name, modules);
      const site = {
        name,
        modules,
        predecessor,
        left,
        kyma: kymaIn(world, name, runtime),
        skr: runtime.client,
      };
      sites[year] = { ...site, before: await identityOf(site) };
    }),
  );
  await fleet.startPawl();
});
afterAll(() => world?.stop());

const years = [2026, 2024];

test.each(years)(
  'from the release of %i, Pawl changes no UID and no pod template of a module',
  async (year) => {
    const site = sites[year];
    const { name, kyma, skr, modules, left, before } = site;
    const { metadata, status } = await kyma.converges();
    expect(await identityOf(site)).toEqual(before);
    expect(status.modules).toMatchObject([{ name, state: 'Ready', version: '1.0.0' }]);
    expect(metadata.finalizers).toEqual([finalizers.kyma]);

    const deleted = (await kyma.runtime.writes()).filter(({ verb }) => verb === 'delete');
    expect(deleted.map((request) => request.name)).toEqual([left.withdrawn.metadata.name]);
    const adopted = (await skr.get(modules[0].sample.configMap)).metadata;
    expect(adopted.labels[labels.managedBy]).toBe('kyma');
    expect(adopted.labels).not.toHaveProperty([labels.watchedBy]);
    expect(adopted.annotations).not.toHaveProperty([annotations.legacyOwnedBy]);
  },
);

// Only after both of those: a release also deletes the old template from the other runtime's catalog.
test.concurrent.each(years)(
  'from the release of %i, a later upgrade removes the fields and objects that Lifecycle Manager had applied',
  async (year) => {
    const { name, kyma, skr } = sites[year];
    const { sample } = await release(year, name, '2.0.0');
    await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.0' });
    expect((await skr.get(sample.configMap)).data).toEqual({ version: '2.0.0' });
    expect((await skr.get(sample.deployment)).spec.template.spec.containers[0]).not.toHaveProperty('args');
    expect(await skr.get(extraOf(name))).toBeUndefined();
    expect((await kyma.manifest(name)).spec).not.toHaveProperty('config');
  },
);

test('the fleet is then idle', async () => {
  await eventually(async () => expect(await sweepNow(world)).toMatchObject({ probed: 2, signalled: 0 }));
});

test('after a move back and a return, Pawl knows the version that Lifecycle Manager installed meanwhile', async () => {
  const { name, kyma, skr, predecessor, left, modules } = sites[2026];
  await fleet.stopPawl();
  await release(2026, name, '3.0.0');
  const newest = await release(2026, name, '4.0.0');
  await predecessor.reconcile(left.kyma, [newest]);
  await world.releaseModule({ name, version: '3.0.0' });
  const site = { kyma, skr, modules: [newest, modules[1]] };
  const before = await identityOf(site);

  await fleet.startPawl();
  const message = expect.stringContaining('a higher version (4.0.0) of the module was previously installed');
  await kyma.moduleBecomes(name, { state: 'Warning', version: '4.0.0', message });
  await world.releaseModule({ name, version: '4.0.0' });
  await kyma.converges();
  expect(await identityOf(site)).toEqual(before);
});

test('a Kyma that Lifecycle Manager installed is deleted with all its modules', async () => {
  const { kyma, skr, modules } = sites[2024];
  await fleet.kcp.delete(kyma.id);
  await gone(fleet.kcp, kyma.id);
  await gone(skr, ...modules.flatMap(({ objects }) => objects));
});
