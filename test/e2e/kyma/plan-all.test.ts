// `pawl plan --all` on a fleet as Lifecycle Manager leaves it, by a user who can only read the control plane.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { visibleCatalog } from '../../../src/operations/kyma/rules/catalog.js';
import { group, kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import {
  catalogCopier,
  crdCopy,
  namespaceObject,
  syncedCrds,
} from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { installCrds } from '../../../src/process/install.js';
import { nowhere } from '../../../src/sandbox/pawl-process.js';
import { pawlBinding } from '../../../src/sandbox/servers/cluster-credentials.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { addLegacyModule, annotate, gone, label, namespace, present } from './fleet.js';
import { lifecycleManager } from './lifecycle-manager.js';

let world: World;
let kcp;
const modules = {};
const kymas = {};

const simulated = ['drifted', 'leaving', 'early', 'skipped', 'doomed', 'down', 'hung', 'unpullable'];
const named = (...names) => names.map((name) => `kyma/${namespace}/${name}`);
const keepsake = idOf(kinds.ConfigMap, 'keepsake', 'kyma-system');
const job = {
  ...idOf(kinds.Job, 'migrate', 'kyma-system'),
  spec: {
    template: {
      spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'stand-in.invalid/a' }] },
    },
  },
};

const reading = (apiGroup, ...resources) => ({
  apiGroups: [apiGroup],
  resources,
  verbs: ['get', 'list', 'watch'],
});
/** The rights that the guide lists. */
const readerRules = [
  reading(group, 'kymas', 'manifests', 'moduletemplates', 'modulereleasemetas'),
  reading('', 'secrets'),
  reading('apiextensions.k8s.io', 'customresourcedefinitions'),
  { ...reading('', 'configmaps'), resourceNames: ['pawl-freeze'], verbs: ['get'] },
];
const allRules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];

/** Gives the user `pawl`, whose requests the audit log records, these rights and no others. */
async function allow(cluster, rules) {
  const { client } = cluster;
  // The authorizer has caught up once it allows this.
  const mark = { ...reading('', 'configmaps'), resourceNames: [crypto.randomUUID()] };
  const role = { ...idOf({ ...pawlBinding, kind: 'ClusterRole' }, 'planner'), rules: [...rules, mark] };
  await client.delete(pawlBinding);
  await client.apply(role, asUser);
  const roleRef = { ...pawlBinding.roleRef, name: 'planner' };
  await client.apply({ ...pawlBinding, metadata: { name: 'planner' }, roleRef }, asUser);
  const review = {
    ...idOf({ apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview' }, ''),
    spec: {
      user: 'pawl',
      resourceAttributes: { verb: 'get', resource: 'configmaps', name: mark.resourceNames[0] },
    },
  };
  await eventually(async () =>
    expect((await client.create(review, asUser)).status.reason).toContain('"planner"'),
  );
}

async function release(name, more = [], add = (options) => world.addModule(options)) {
  const module = await add({ name, version: '1.0.0', objects: ({ objects }) => [...objects, ...more] });
  modules[name] = { ...module, objects: [...module.sample.objects, ...more] };
}

async function provision(name, runtime, year, installed) {
  const { kyma, withdrawn } = await lifecycleManager(world, year, runtime).provision(name, installed);
  kymas[name] = kymaIn(world, name, runtime);
  if (year === 2024) return;
  // The stand-in leaves out what a recent release keeps in step on every runtime.
  const { client } = runtime;
  await client.delete(withdrawn);
  await client.apply(namespaceObject, { manager: 'kyma-sync-context' });
  for (const id of Object.values(syncedCrds))
    await client.apply(crdCopy(await kcp.get(id)), { manager: 'lifecycle-manager' });
  const catalog = {
    metas: await kcp.list(kymaKinds.ModuleReleaseMeta),
    templates: await kcp.list(kymaKinds.ModuleTemplate),
  };
  for (const entry of Object.values(visibleCatalog(catalog, kyma, [])).flat())
    await eventually(() => client.apply(catalogCopier('kyma-system')(entry), { manager: 'catalog-sync' }));
}

const run = (...args) => world.pawl(['plan', '--all', ...args], { env: { TEMPORAL_ADDRESS: nowhere } });

async function plan(...args) {
  const { code, stdout, stderr } = await run('-o', 'json', ...args);
  expect(stdout, stderr).not.toBe('');
  return { code, stderr, ...JSON.parse(stdout) };
}

const only = (...names) => ['-l', `kyma-project.io/runtime-id in (${names.map((name) => `${name}-id`)})`];

beforeAll(async () => {
  world = await startWorld({ simulated: simulated.length });
  kcp = world.controlPlane.client;
  const own = (await kcp.list(kinds.CustomResourceDefinition)).filter(({ spec }) =>
    /pawl\.dev$/.test(spec.group),
  );
  await Promise.all(own.map((crd) => kcp.delete(crd)));
  await gone(kcp, ...own);

  await Promise.all([
    release('app'),
    release('store', [keepsake]),
    release('batch', [job]),
    release('lost'),
    release('old', [], (options) => addLegacyModule(world, options)),
  ]);
  const { app, store, batch, lost, old } = modules;
  const installed = { leaving: [app, store], drifted: [app, batch], early: [old], unpullable: [app, lost] };
  await Promise.all([
    provision('real', world.runtimes[0], 2026, [app]),
    ...simulated.map((name, index) =>
      provision(name, world.simulated[index], name === 'early' ? 2024 : 2026, installed[name] ?? [app]),
    ),
    world.addKyma('keyless'),
  ]);

  const edited = structuredClone(app.sample.deployment);
  edited.spec.template.spec.containers[0].image = 'stand-in.invalid/hotfix';
  await kymas.drifted.runtime.client.patch(edited, { spec: edited.spec }, asUser);
  const status = { conditions: [{ type: 'Failed', status: 'True' }] };
  await kymas.drifted.runtime.client.patch(job, { status }, { ...asUser, subresource: 'status' });
  await annotate(kymas.leaving.runtime.client, keepsake, { 'helm.sh/resource-policy': 'keep' });
  const copy = idOf(kymaKinds.ModuleReleaseMeta, 'app', 'kyma-system');
  await kymas.drifted.runtime.client.patch(copy, { spec: { channels: [] } }, asUser);
  await kymas.leaving.edit(() => ({ modules: [{ name: 'app' }] }));
  await label(kcp, kymas.skipped.id, { [labels.skip]: 'true' });
  await kcp.delete(kymas.doomed.id);
  await kymas.down.runtime.stop();
  kymas.hung.runtime.pause();
  world.registry.fail('error', lost.digest);
  await allow(world.controlPlane, readerRules);
});
afterAll(() => world?.stop());

let found;

test('every cluster gets its outcome, and those that cannot be reached or pulled for are named', async () => {
  found = await plan();
  expect(found.clusters).toEqual({
    unknown: named('down', 'hung', 'keyless', 'unpullable'),
    refused: [],
    changes: named('doomed', 'drifted', 'early', 'leaving'),
    bookkeeping: named('real', 'skipped'),
    nothing: [],
  });
  expect(found).toMatchObject({ code: 1, stderr: 'pawl: the plan is incomplete for 4 clusters\n' });
  expect(found.failures).toMatchObject([
    { errorClass: 'AccessSecretMissing', clusters: named('keyless') },
    { errorClass: 'RegistryError', name: 'lost', clusters: named('unpullable') },
    { errorClass: 'Unreachable', clusters: named('hung') },
    { errorClass: 'Unreachable', clusters: named('down') },
  ]);
  expect(found.skipped).toEqual([
    { note: expect.stringContaining('skip label'), clusters: named('skipped') },
  ]);
});

test("a changed pod template comes first, and an earlier era's labels are only metadata", () => {
  expect(found.restarts).toEqual(named('drifted'));
  expect(found.changes[0]).toMatchObject({
    ...{ name: 'app', action: 'repair', clusters: named('drifted') },
    objects: [{ effect: 'restart', name: 'app-manager', diff: expect.stringMatching(/^- .*hotfix$/m) }],
  });
  const { objects } = found.changes.find(({ name }) => name === 'old');
  expect(objects.map(({ effect }) => effect)).toEqual(modules.old.objects.map(() => 'metadata'));
});

test('an edited copy of the catalog is found, and exact copies cost no dry run', async () => {
  expect(
    found.changes.flatMap(({ name, objects }) => (name === 'the catalog' ? objects : [])),
  ).toContainEqual(
    expect.objectContaining({ change: 'changed', kind: 'ModuleReleaseMeta', clusters: named('drifted') }),
  );
  expect((await world.runtimes[0].writes()).filter(({ uri }) => uri.includes(group))).toEqual([]);
});

const deletionsOn = (name) => found.deletions.filter(({ clusters }) => clusters.includes(named(name)[0]));
const lineOf = ({ change, kind, name }) => `${change} ${kind} ${name}`;
const idIn = (change) => idOf(change, change.name, change.namespace);

test("every deletion is listed with the guard's verdict", () => {
  const pruned = (objects) => objects.map(({ kind, metadata }) => `pruned ${kind} ${metadata.name}`);
  const { objects, defaultCr } = modules.store.sample;
  expect(deletionsOn('leaving').map(lineOf).sort()).toEqual(
    ['kept ConfigMap keepsake', ...pruned([...objects, defaultCr])].sort(),
  );
  expect(found.deletions.find(({ change }) => change === 'kept').note).toContain('helm.sh/resource-policy');
  expect(deletionsOn('early').map(lineOf)).toEqual(['pruned ModuleTemplate withdrawn']);
  expect(deletionsOn('drifted').map(lineOf)).toEqual(['replaced Job migrate']);
  expect(deletionsOn('doomed').map(lineOf)).toEqual(
    expect.arrayContaining([
      'pruned Kyma default',
      ...pruned([...modules.app.objects, ...Object.values(syncedCrds)]),
    ]),
  );
});

test('the audit logs show one list of each kind, no write to the control plane, and only dry runs elsewhere', async () => {
  const requests = await world.controlPlane.requests();
  expect(requests.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))).toEqual([]);
  const read = requests.filter(({ verb, resource }) => resource && verb !== 'watch');
  const linesOf = (verb) => read.filter((each) => each.verb === verb).map(({ resource }) => resource);
  expect(linesOf('list').sort()).toEqual(
    readerRules
      .slice(0, 3)
      .flatMap(({ resources }) => resources)
      .sort(),
  );
  expect(new Set(linesOf('get'))).toEqual(new Set(['secrets', 'configmaps', 'customresourcedefinitions']));

  const writes = await world.runtimes[0].writes();
  expect(writes.map(({ resource }) => resource)).toContain('deployments');
  expect(writes.filter(({ dryRun }) => !dryRun)).toEqual([]);
});

test('a layer that many clusters share is pulled once, and scripts get an exit code for changes', async () => {
  const pulls = () => world.registry.requests(`blobs/${modules.app.digest}`);
  const before = pulls();
  const { code, stdout, stderr } = await run(...only('real', 'drifted', 'leaving', 'skipped'));
  expect({ code, stderr, pulls: pulls() - before }).toEqual({ code: 3, stderr: '', pulls: 1 });
  expect(stdout).toContain('~ changed Deployment, RESTARTS PODS: 1 cluster');
  expect(stdout).toMatch(/only Pawl's annotations and finalizers +2 +real, skipped\n/);
});

test('bookkeeping alone exits with 0, and a filter that selects nothing fails', async () => {
  expect(await plan('--state=Skipped')).toMatchObject({
    code: 0,
    clusters: { bookkeeping: named('skipped') },
  });
  expect(await run('-l', 'regoin=eu')).toEqual({
    code: 1,
    stdout: '',
    stderr: 'pawl: no Kyma passes the filters\n',
  });
});

test('a runtime that forbids dry runs is not taken to need nothing', async () => {
  await allow(world.runtimes[0], [reading('*', '*')]);
  const { code, clusters, failures } = await plan(...only('real'));
  expect({ code, unknown: clusters.unknown }).toEqual({ code: 1, unknown: named('real') });
  expect(failures).toContainEqual(
    expect.objectContaining({
      errorClass: 'Forbidden',
      name: 'app',
      message: expect.stringContaining('cannot patch'),
    }),
  );
  await allow(world.runtimes[0], allRules);
});

test('Manifests or policies that may not be read fail the whole plan', async () => {
  await installCrds(kcp);
  expect(await run()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('may not read RolloutPolicies'),
  });
  await allow(world.controlPlane, [
    ...readerRules.slice(1),
    reading(group, 'kymas', 'moduletemplates', 'modulereleasemetas'),
  ]);
  expect(await run()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('cannot list resource "manifests"'),
  });
});

test('Pawl then does what the plan said, after which there is nothing to do', async () => {
  await allow(world.controlPlane, allRules);
  const names = ['drifted', 'early', 'leaving', 'real'];
  const templatesOf = async (name) =>
    (await kymas[name].runtime.client.list(kinds.Deployment))
      .filter(({ metadata }) => metadata.name !== 'store-manager')
      .map(({ spec }) => JSON.stringify(spec.template))
      .join();
  const jobUid = async () => (await kymas.drifted.runtime.client.get(job))?.metadata.uid;
  const [before, failedJob] = [await Promise.all(names.map(templatesOf)), await jobUid()];

  const flags = { 'kyma-requeue-success-interval': noSweep, 'enable-kcp-watcher': false };
  const pawl = await world.startPawl({ flags });
  await pawl.ready;
  for (const name of names) await kymas[name].converges();
  await gone(kcp, kymas.doomed.id);
  await pawl.stop('SIGKILL');

  const after = await Promise.all(names.map(templatesOf));
  expect(named(...names.filter((_, index) => before[index] !== after[index]))).toEqual(found.restarts);
  expect(await jobUid()).not.toBe(failedJob);
  for (const name of ['early', 'leaving', 'doomed']) {
    const [client, listed] = [kymas[name].runtime.client, deletionsOn(name)];
    const staying = listed.filter(({ change }) => change === 'kept');
    expect(await present(client, listed.map(idIn))).toHaveLength(staying.length);
    expect(await present(client, staying.map(idIn))).toHaveLength(staying.length);
  }
  expect(await plan(...only(...names))).toMatchObject({
    code: 0,
    changes: [],
    clusters: { nothing: named(...names) },
  });
});

test('an object that the guard kept is listed once it would let go', async () => {
  const annotations = { 'helm.sh/resource-policy': null, 'pawl.dev/prune': 'always' };
  await annotate(kymas.leaving.runtime.client, keepsake, annotations);
  const { code, deletions } = await plan(...only('leaving'));
  expect([code, ...deletions.map(lineOf)]).toEqual([3, 'pruned ConfigMap keepsake']);
});

test('a release that the freeze holds back still counts as a change', async () => {
  await kcp.apply(idOf(kinds.ConfigMap, 'pawl-freeze', namespace), asUser);
  await world.addModule({ name: 'app', version: '1.1.0' });
  const { code, changes, restarts } = await plan(...only('real', 'leaving'));
  expect({ code, restarts }).toEqual({ code: 3, restarts: [] });
  expect(changes).toContainEqual({
    ...{ name: 'app', action: 'none', from: '1.0.0', note: '1.1.0 is held back by the freeze' },
    ...{ objects: [], clusters: named('leaving', 'real') },
  });
});
