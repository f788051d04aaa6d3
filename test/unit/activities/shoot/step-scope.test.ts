import { describe, expect, test } from 'vitest';
import { assertIdFree, clusterKind } from '../../../../src/activities/shoot/cluster.js';
import { createInputsCache } from '../../../../src/activities/shoot/context.js';
import { scopesFor } from '../../../../src/activities/shoot/step-scope.js';
import { refOf } from '../../../../src/activities/shoot/store.js';
import { idOf, keyOf, kinds } from '../../../../src/lib/kube/objects.js';
import { gardenKinds } from '../../../../src/operations/shoot/rules/types.js';
import { minutesAgo, profile, recorded, seedOf, shootOf } from '../../operations/shoot/fixtures.js';

const technicalID = 'shoot--bar--foo';
const spec = { kubernetes: { version: '1.34.9' }, networking: { services: '10.0.0.0/16' } };
const shootWith = (parts = {}) =>
  shootOf({ annotations: recorded(), spec, status: { technicalID }, ...parts });
const seedUnder = (domain: string) => seedOf({ dns: { internal: { type: 'cloud', domain } } });
const clusterOf = (shoot) => ({ ...idOf(clusterKind, technicalID), spec: { shoot, cloudProfile: profile } });

/** One cluster, as garden and seed, that can only be read. */
function stage() {
  const objects = new Map();
  const put = (...some) => some.forEach((object) => objects.set(keyOf(object), object));
  const client = { get: async (id) => objects.get(keyOf(id)), list: async () => [] };
  put(
    {
      ...kinds.Namespace,
      metadata: { name: 'garden-bar', labels: { 'project.gardener.cloud/name': 'bar' } },
    },
    idOf(gardenKinds.Project, 'bar'),
    seedUnder('old.internal'),
    shootWith(),
    clusterOf(shootWith()),
  );
  const settings = { seedName: 'one', switches: {} };
  const deps = { garden: client, seed: client, inputsCache: createInputsCache(), settings };
  const step = (body) => scopesFor(deps, 'reader').described(body)(refOf(shootWith()));
  return { client, put, step, look: () => step(async ({ shoot }) => shoot) };
}

describe("an operation's inputs", () => {
  test.each([
    { why: 'are kept from step to step', want: 'old' },
    {
      why: 'are read again after a retry',
      between: ({ put }) => put(shootWith({ annotations: recorded({ startedAt: 'second' }) })),
      want: 'new',
    },
    {
      why: 'are read again for a deletion',
      between: ({ put }) => put(shootWith({ metadata: { deletionTimestamp: minutesAgo(0) } })),
      want: 'new',
    },
    {
      why: 'are read again after an error',
      between: ({ step }) => expect(step(() => Promise.reject(new Error('no')))).rejects.toThrow('no'),
      want: 'new',
    },
  ])('$why', async ({ between, want }) => {
    const world = stage();
    await world.look();
    world.put(seedUnder('new.internal'));
    await between?.(world);
    expect((await world.look()).internalDomain.domain).toBe(`foo.bar.${want}.internal`);
  });

  test("are not kept while the Cluster's spec is behind the Shoot's", async () => {
    const { put, look } = stage();
    const upgraded = shootWith({ spec: { ...spec, kubernetes: { version: '1.34.10' } } });
    put(upgraded);
    expect((await look()).version).toBe('1.34.9');
    put(clusterOf(upgraded));
    expect((await look()).version).toBe('1.34.10');
  });
});

test('a deletion wakes a sleeping shoot, and can describe one whose binding went first', async () => {
  const { put, look } = stage();
  const dns = { domain: 'example.org', providers: [{ type: 'cloud', primary: true }] };
  const shoot = shootWith({
    metadata: { deletionTimestamp: minutesAgo(0) },
    spec: { ...spec, dns, hibernation: { enabled: true }, credentialsBindingName: 'gone' },
  });
  put(shoot, clusterOf(shoot));
  expect(await look()).toMatchObject({
    deleting: true,
    hibernated: false,
    externalDomain: { provider: 'cloud' },
  });
});

test('a technical ID is taken only by a Shoot of another namespace', async () => {
  const { client } = stage();
  const namesake = shootWith({ metadata: { namespace: 'garden-later' } });
  await assertIdFree(client, technicalID, shootWith());
  await assertIdFree(client, 'shoot--bar--unused', namesake);
  await expect(assertIdFree(client, technicalID, namesake)).rejects.toMatchObject({
    codes: ['ERR_CONFIGURATION_PROBLEM'],
  });
});
