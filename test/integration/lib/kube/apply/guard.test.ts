// No garbage collector runs here, so whatever it would take stays for the guard to see.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { applyInStages, deleteInWaves } from '../../../../../src/lib/kube/apply/index.js';
import { describe as nameOf } from '../../../../../src/lib/naming.js';
import { startWorld, type World } from '../../../../support/index.js';
import { configMapOf, namespaceOf, objectOf, widgetCrd, widgetOf } from '../../../../support/objects.js';

const asUser = { manager: 'a-user' };
let world: World;
let client;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false, crds: 'none', controllers: false });
  client = world.controlPlane.client;
});
afterAll(() => world?.stop());

const ship = (...objects) => applyInStages(client, objects, { manager: 'test' });

const ownedBy = (object, ...owners) => ({
  ...object,
  metadata: {
    ...object.metadata,
    ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({
      ...{ apiVersion, kind, name, uid },
    })),
  },
});

const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } });

/** One round. Answers why each object was kept, having checked that it is whole. */
async function keptOf(ids) {
  const { kept } = await deleteInWaves(client, ids);
  for (const { id } of kept) expect((await client.get(id)).metadata.deletionTimestamp).toBeUndefined();
  return Object.fromEntries(kept.map(({ id, reason }) => [nameOf(id), reason]));
}

describe.concurrent('a CRD', () => {
  test("stays for a user's resource, and goes once that has", async () => {
    const group = 'used.example.com';
    const shipped = await ship(widgetCrd(group), widgetOf(group, 'shipped'));
    const users = await client.create(widgetOf(group, 'mine'), asUser);
    expect(await keptOf(shipped)).toEqual({ [nameOf(shipped[0])]: 'it holds Widget default/mine' });
    expect(await client.get(shipped[1])).toBeUndefined();
    await client.delete(users);
    expect(await keptOf(shipped)).toEqual({});
  });

  test('goes with resources that departing objects own, but not with one that has another owner', async () => {
    const group = 'owned.example.com';
    const shipped = await ship(widgetCrd(group), configMapOf('owner', 'default'));
    const stranger = await client.create(configMapOf('stranger', 'default'), asUser);
    const child = await client.create(ownedBy(widgetOf(group, 'child'), shipped[1]), asUser);
    await client.create(ownedBy(widgetOf(group, 'grandchild'), child), asUser);
    const shared = await client.create(ownedBy(widgetOf(group, 'shared'), child, stranger), asUser);
    expect(Object.values(await keptOf(shipped))).toEqual(['it holds Widget default/shared']);
    await client.delete(shared);
    expect(await keptOf(shipped)).toEqual({});
  });

  test('stays for a shipped resource that is itself kept', async () => {
    const group = 'marked.example.com';
    const marked = annotated(widgetOf(group, 'marked'), { 'helm.sh/resource-policy': 'keep' });
    const shipped = await ship(widgetCrd(group), marked);
    expect(Object.keys(await keptOf(shipped))).toEqual([nameOf(marked), nameOf(shipped[0])]);
  });

  test('stays if its resources cannot be listed', async () => {
    const crd = widgetCrd('unserved.example.com');
    await ship(crd);
    crd.spec.versions[0].served = false;
    await client.apply(crd, { manager: 'test' });
    expect(Object.values(await keptOf([crd]))).toEqual([expect.stringContaining('could not be read')]);
  });
});

describe.concurrent('a namespace', () => {
  test('goes with what Kubernetes puts in every one', async () => {
    const shipped = await ship(namespaceOf('bare'), configMapOf('settings', 'bare'));
    await client.apply(configMapOf('kube-root-ca.crt', 'bare'), asUser);
    await client.apply(objectOf('v1', 'ServiceAccount', 'default', 'bare'), asUser);
    expect(await keptOf(shipped)).toEqual({});
    expect((await client.get(shipped[0])).metadata.deletionTimestamp).toBeDefined();
  });

  test("stays for a user's object of any kind", async () => {
    const group = 'inside.example.com';
    await ship(widgetCrd(group));
    const shipped = await ship(namespaceOf('lived-in'));
    await client.create(objectOf(`${group}/v1`, 'Widget', 'mine', 'lived-in'), asUser);
    expect(await keptOf(shipped)).toEqual({ 'Namespace lived-in': 'it holds Widget lived-in/mine' });
  });

  test('stays for a shipped claim', async () => {
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const claim = objectOf('v1', 'PersistentVolumeClaim', 'data', 'stored', { spec });
    const shipped = await ship(namespaceOf('stored'), claim);
    expect(Object.keys(await keptOf(shipped))).toEqual([nameOf(claim), 'Namespace stored']);
  });
});
