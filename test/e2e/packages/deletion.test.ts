// Every way to delete a package, with the garbage collector running and Pawl holding only the shipped roles.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { clusterRoleKind } from '../../../src/operations/packages/rules/rbac.js';
import { runtimeKinds } from '../../../src/operations/packages/rules/runtime.js';
import { applyInStages } from '../../../src/lib/kube/apply/index.js';
import { sampleComposition } from '../../../src/sandbox/packages/samples.js';
import { eventually, startWorld } from '../../support/index.js';
import {
  asUser,
  conditionOf,
  controllerName,
  existingAuthority,
  namespace,
  ownerNames,
  packageIn,
  sampleCrd,
  withShippedRoles,
} from '../../support/packages.js';

const crossplane = 'apiextensions.crossplane.io';

let world, client, pawl, startPawl;
beforeAll(async () => {
  world = await startWorld({
    runtimes: 0,
    garbageCollector: true,
    standIns: ['packages', existingAuthority],
  });
  ({ client } = world.controlPlane);
  await applyInStages(client, [sampleCrd('ManagedResourceDefinition', crossplane, ['v1alpha1'])], asUser);
  const env = await withShippedRoles(world);
  startPawl = async () => {
    pawl = await world.startPawl({ env, flags: { 'package-sweep-interval': '10s' } });
    await pawl.ready;
  };
  await startPawl();
});
afterAll(() => world?.stop());

const patiently = (check) => eventually(check, { timeoutMs: 120_000 });
const isGone = (id) => patiently(async () => expect(await client.get(id)).toBeUndefined());
const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });
const resourceOf = ({ spec }) =>
  client.create(idOf({ apiVersion: `${spec.group}/v1`, kind: spec.names.kind }, 'mine'), asUser);
const waitsFor = (id, text) =>
  patiently(async () => expect(conditionOf(await client.get(id), 'Deleting')?.message).toContain(text));

async function expectIntact(...objects) {
  for (const object of objects) {
    const { uid, deletionTimestamp } = (await client.get(object))?.metadata ?? {};
    expect([uid, deletionTimestamp], object.kind).toEqual([object.metadata.uid, undefined]);
  }
}

async function notesOn(name, reason) {
  const events = await client.list({ apiVersion: 'events.k8s.io/v1', kind: 'Event' });
  const own = events.filter((each) => each.regarding.name === name && each.reason === reason);
  return own.map(({ note }) => note).join('\n');
}

async function runtimeOf(name) {
  const lists = await Promise.all(
    [...runtimeKinds, kinds.Secret].map((kind) => client.list(kind, { namespace })),
  );
  return lists.flat().filter(({ metadata }) => new RegExp(`(^|:)${name}(-|$)`).test(metadata.name));
}

/** A running provider with one kind in use and one not. */
async function inUse(name) {
  const provider = packageIn(world, name);
  const [used, unused] = ['Used', 'Unused'].map((kind) => sampleCrd(kind, `${name}.test`));
  const release = await provider.publish('v1', [used, unused]);
  await provider.install(release);
  await provider.converged(release.revision);
  const mine = await resourceOf(used);
  const runtime = await runtimeOf(name);
  expect(runtime).toHaveLength(9);
  const everything = [mine, await client.get(used), await client.get(unused), ...runtime];

  async function expectEndOnceUnused() {
    await client.delete(mine);
    for (const id of [provider.id, provider.revisionId(release.revision), used, unused]) await isGone(id);
    expect(await runtimeOf(name)).toEqual([]);
  }
  return { ...provider, ...release, used, unused, mine, everything, expectEndOnceUnused };
}

describe.concurrent('while Pawl runs', () => {
  test.each(['Background', 'Foreground'])(
    'a deletion in the %s waits, names the resources, repairs the provider and then ends',
    async (propagation) => {
      const name = propagation.toLowerCase();
      const provider = await inUse(name);
      await client.delete(provider.id, { propagation });
      await waitsFor(provider.id, 'the deletion of Used mine');
      expect(await notesOn(name, 'DeletionBlocked')).toContain('Used mine');
      await patiently(async () =>
        expect((await world.progress(provider.workflowId)).steps.at(-1).waitingFor).toContain('Used mine'),
      );
      await expectIntact(...provider.everything);

      const role = idOf(clusterRoleKind, `crossplane:provider:${provider.revision}:system`);
      for (const id of [role, idOf(kinds.Deployment, provider.revision, namespace)]) await client.delete(id);
      await patiently(async () => {
        expect(await client.get(role)).toBeDefined();
        expect(await provider.deployment(provider.revision)).toBeDefined();
      });
      await provider.expectEndOnceUnused();
    },
  );

  test('a deletion that waits can still orphan, and deleting the orphaned revision then waits', async () => {
    const provider = await inUse('relented');
    await client.delete(provider.id);
    await waitsFor(provider.id, 'Used mine');
    await client.delete(provider.id, { propagation: 'Orphan' });
    await isGone(provider.id);
    await expectIntact(...provider.everything);

    await client.delete(provider.revisionId(provider.revision));
    await waitsFor(provider.revisionId(provider.revision), 'Used mine');
    await expectIntact(...provider.everything);
    await provider.expectEndOnceUnused();
  });

  test('a revision that is deleted in the foreground takes no resource, and is made anew', async () => {
    const provider = await inUse('revision');
    const id = provider.revisionId(provider.revision);
    const { uid } = (await client.get(id)).metadata;
    await client.delete(id, { propagation: 'Foreground' });
    await patiently(async () => {
      const { ownerReferences } = (await provider.deployment(provider.revision)).metadata;
      expect(ownerReferences.find(({ controller }) => controller).uid).not.toBe(uid);
    });
    await expectIntact(...provider.everything.slice(0, 3));
  });

  test('a CRD that upgrades drop is kept and named, outlives its revision, and holds up the deletion', async () => {
    const provider = await inUse('dropped');
    for (const kind of ['Second', 'Third']) {
      const release = await provider.publish(kind, [provider.unused, sampleCrd(kind, 'dropped.test')]);
      await provider.install(release);
      const healthy = conditionOf(await provider.converged(release.revision), 'Healthy');
      expect(healthy).toMatchObject({
        status: 'True',
        message: expect.stringMatching(/^kept .*useds\.dropped/),
      });
    }
    await patiently(async () =>
      expect((await world.pawl(['status', provider.workflowId])).stdout).toMatch(/kept .*useds\.dropped/),
    );
    expect(await notesOn('dropped', 'ObjectsKept')).toContain('useds.dropped.test');
    await patiently(async () => expect(ownerNames(await client.get(provider.used))).toEqual(['dropped']));
    expect(await runtimeOf(provider.revision), 'the pruned revision leaves no role').toEqual([]);

    await client.delete(provider.id, { propagation: 'Foreground' });
    await waitsFor(provider.id, 'Used mine');
    await expectIntact(...provider.everything.slice(0, 3));
    await provider.expectEndOnceUnused();
  });

  test('what is annotated to be kept, as shipped or live, stays without an owner and holds nothing up', async () => {
    const provider = packageIn(world, 'keeping');
    const [shipped, live, plain] = ['Shipped', 'Live', 'Plain'].map((kind) =>
      sampleCrd(kind, 'keeping.test'),
    );
    const keep = (value) => ({ 'helm.sh/resource-policy': value });
    await provider.install(await provider.publish('v1', [annotated(shipped, keep('keep')), live, plain]));
    await provider.converged();
    const resources = [await resourceOf(shipped), await resourceOf(live)];
    // The pause keeps a repair from putting the annotation back.
    await provider.annotate({ 'crossplane.io/paused': 'true' });
    await provider.converged();
    await provider.annotate(keep(null), shipped);
    await provider.annotate({ 'pawl.dev/prune': 'never' }, live);
    await client.delete(provider.id);
    await provider.annotate({ 'crossplane.io/paused': null });

    for (const id of [provider.id, plain]) await isGone(id);
    await expectIntact(...resources);
    for (const crd of [shipped, live]) {
      expect((await client.get(crd)).metadata.ownerReferences).toBeUndefined();
      expect(await notesOn('keeping', 'ObjectsKept')).toContain(`${crd.metadata.name} is kept because`);
    }
  });

  test.each([
    ['configuration', 'CompositeResourceDefinition', 'v1', [sampleComposition('composing')]],
    ['provider', 'ManagedResourceDefinition', 'v1alpha1', []],
  ])('a %s waits for the resources of its %s', async (type, kind, version, others) => {
    const pkg = packageIn(world, `defining-${type}`, type);
    const crd = sampleCrd('Store', `${type}.test`);
    const definition = { ...crd, apiVersion: `${crossplane}/${version}`, kind };
    await pkg.install(await pkg.publish('v1', [definition, ...others]));
    await pkg.converged();
    // As Crossplane would.
    const { apiVersion, metadata } = await client.get(definition);
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    await applyInStages(client, [{ ...crd, metadata: { ...crd.metadata, ownerReferences } }], asUser);
    const mine = await resourceOf(crd);
    const shipped = await Promise.all([definition, ...others].map((id) => client.get(id)));

    await client.delete(pkg.id, { propagation: 'Foreground' });
    await waitsFor(pkg.id, 'Store mine');
    await expectIntact(mine, ...shipped);
    await client.delete(mine);
    for (const id of [pkg.id, ...shipped]) await isGone(id);
  });

  test("a package that was never activated leaves a user's namesake alone", async () => {
    const pkg = packageIn(world, 'idle', 'configuration');
    const mine = await client.create(sampleComposition('namesake'), asUser);
    await pkg.install(await pkg.publish('v1', [sampleComposition('namesake')]), {
      revisionActivationPolicy: 'Manual',
    });
    await pkg.converged();
    await client.delete(pkg.id);
    await isGone(pkg.id);
    await expectIntact(mine);
    expect((await client.get(mine)).metadata.ownerReferences).toBeUndefined();
  });
});

/** As the first release left it: no finalizer and no anchor. */
async function unshield({ id, everything }) {
  await client.patch(id, { metadata: { finalizers: null } }, asUser);
  for (const object of everything.slice(1)) {
    const ownerReferences = object.metadata.ownerReferences.filter(({ kind }) => kind !== 'Namespace');
    await client.patch(object, { metadata: { ownerReferences } }, asUser);
  }
}

test('nothing is lost to deletions while Pawl is down, nor by packages that had no shield', async () => {
  const all = await Promise.all(['cascaded', 'orphaned', 'unshielded', 'upgraded'].map(inUse));
  const [cascaded, orphaned, unshielded, upgraded] = all;
  await pawl.stop();
  await Promise.all([unshielded, upgraded].map(unshield));
  await client.delete(cascaded.id, { propagation: 'Foreground' });
  await client.delete(orphaned.id, { propagation: 'Orphan' });
  await client.delete(unshielded.id);
  await patiently(async () => {
    expect(ownerNames(await client.get(cascaded.used)), 'the collector has been there').toEqual([]);
    expect((await orphaned.read()).metadata.finalizers).not.toContain('orphan');
    expect(
      (await client.get(unshielded.revisionId(unshielded.revision))).metadata.deletionTimestamp,
    ).toBeDefined();
  });
  await expectIntact(...cascaded.everything);

  await startPawl();
  await waitsFor(cascaded.id, 'Used mine');
  await waitsFor(unshielded.revisionId(unshielded.revision), 'Used mine');
  await isGone(orphaned.id);
  await patiently(async () => expect((await upgraded.read()).metadata.finalizers).toHaveLength(1));
  await client.delete(upgraded.id, { propagation: 'Foreground' });
  await waitsFor(upgraded.id, 'Used mine');

  for (const { everything } of [cascaded, orphaned, upgraded]) await expectIntact(...everything);
  await expectIntact(...unshielded.everything.filter(({ kind }) => kind !== 'Secret'));
  expect(controllerName(await client.get(orphaned.used))).toBe(orphaned.revision);
  await Promise.all([cascaded, unshielded, upgraded].map((each) => each.expectEndOnceUnused()));
}, 400_000);
