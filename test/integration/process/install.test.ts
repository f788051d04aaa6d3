import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createEventRecorder } from '../../../src/activities/runner/events.js';
import { group } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { installNamespace } from '../../../src/process/install-namespace.js';
import { createKymaCounters } from '../../../src/operations/kyma/klm-compat/counters.js';
import { createLogger } from '../../../src/process/logging.js';
import { removeOrphanedSeries } from '../../../src/operations/kyma/klm-compat/series-cleanup.js';
import { eventually, hasUpstream, startWorld, upstream, type World } from '../../support/index.js';

const asTest = { manager: 'test' };
const namespace = 'default';
/** Upstream's CRDs are served beside ours, under another group. */
const upstreamGroup = 'upstream.example.com';
const crdOf = (plural, inGroup = group) => idOf(kinds.CustomResourceDefinition, `${plural}.${inGroup}`);
let world: World;
let client;
let beforeInstall;
let firstInstall;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false, crds: 'none' });
  client = world.controlPlane.client;
  const closed = ['--metrics-bind-address=0', '--health-probe-bind-address=0'];
  beforeInstall = await world.pawl(['starter', '--enable-kcp-watcher=false', ...closed]);
  firstInstall = await world.pawl(['install']);
  for (const file of hasUpstream ? await readdir(upstream('kyma/crds')) : []) {
    const text = await readFile(join(upstream('kyma/crds'), file), 'utf8');
    await client.apply(parseManifests(text.replaceAll(group, upstreamGroup))[0], asTest);
  }
});
afterAll(() => world?.stop());

describe('pawl install', () => {
  test('is what a process without its CRDs asks for', () => {
    expect(beforeInstall).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/not serve Kyma .*pawl install/),
    });
  });

  test('applies the CRDs, and writes nothing once they are served', async () => {
    expect(firstInstall).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`kymas.${group}: applied`),
    });
    const writes = await world.controlPlane.writes();
    const again = await world.pawl(['install']);
    expect(again).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`kymas.${group}: already served`),
    });
    expect(await world.controlPlane.writes()).toEqual(writes);
  });

  test('creates kcp-system if it is absent, and takes neither a refused read nor a deletion for that', async () => {
    const id = idOf(kinds.Namespace, 'kcp-system');
    expect(firstInstall.stdout).toContain('kcp-system: already exists');
    await client.delete(id);
    await expect(installNamespace(client)).rejects.toMatchObject({ errorClass: 'Terminating' });
    // No namespace controller runs here.
    await client.replace({ ...(await client.get(id)), spec: {} }, { ...asTest, subresource: 'finalize' });
    await eventually(async () => expect(await client.get(id)).toBeUndefined());

    const nobody = load(world.controlPlane.kubeconfig);
    nobody.users[0].user.as = 'nobody';
    const { outcome } = await installNamespace(connect(accessFromText(JSON.stringify(nobody))));
    expect(outcome).toMatch(/^not checked: .*forbidden/);

    expect(await world.pawl(['install'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('kcp-system: created'),
    });
    expect(await client.get(id)).toBeDefined();
  });

  test("updates Pawl's own CRDs with their stored versions, and leaves alone one that another has written", async () => {
    const ids = [
      crdOf('rollouts', 'pawl.dev'),
      crdOf('providers', 'pkg.crossplane.io'),
      crdOf('seeds', 'core.gardener.cloud'),
    ];
    const specs = () => Promise.all(ids.map(async (id) => (await client.get(id)).spec));
    const shipped = await specs();
    for (const [index, manager] of ['kubectl', 'pawl', 'gardener'].entries()) {
      const [version, ...others] = structuredClone(shipped[index].versions);
      version.schema.openAPIV3Schema.properties.dropped = { type: 'string' };
      const versions = [{ ...version, storage: false }, ...others, { ...version, name: 'v0', storage: true }];
      await client.apply({ ...ids[index], spec: { ...shipped[index], versions } }, { manager });
    }
    const [, , foreign] = await specs();

    const { stdout } = await world.pawl(['install']);
    expect(stdout.match(/\S+(?=: updated)/g).join()).toMatch(/^\S*providers\S+,\S*rollouts\S+$/);
    expect(stdout).toContain('seeds.core.gardener.cloud: already served, and left to its owner');
    const stored = expect.objectContaining({ name: 'v0', storage: false });
    const updated = shipped.slice(0, 2).map((spec) => ({ ...spec, versions: [...spec.versions, stored] }));
    expect(await specs()).toEqual([...updated, foreign]);
  });
});

const install = { name: 'raw', source: { any: 'thing' } };
const channels = [{ channel: 'regular', version: '1.0.0' }];
const watcher = {
  field: 'spec',
  gateway: { selector: {} },
  resourceToWatch: { group: '', version: 'v1', resource: 'pods' },
  serviceInfo: { name: 'a', namespace: 'b', port: 80 },
};
const cases = [
  {
    ...{ why: 'gets defaults and loses unknown fields', kind: 'Kyma' },
    spec: { channel: 'fast', modules: [{ name: 'a', version: '1' }] },
    stored: {
      channel: 'fast',
      modules: [{ name: 'a', managed: true, customResourcePolicy: 'CreateAndDelete' }],
    },
  },
  { why: 'needs a channel', kind: 'Kyma', spec: {}, refused: 'spec.channel' },
  { why: 'needs three letters', kind: 'Kyma', spec: { channel: 'ab' }, refused: 'spec.channel' },
  { why: 'needs lower case', kind: 'Kyma', spec: { channel: 'Fast' }, refused: 'spec.channel' },
  {
    ...{ why: 'names a module once', kind: 'Kyma', refused: 'Duplicate' },
    spec: { channel: 'fast', modules: [{ name: 'a' }, { name: 'a' }] },
  },
  {
    ...{ why: 'keeps any source and a null resource', kind: 'Manifest' },
    spec: { remote: true, install, resource: null },
    stored: { remote: true, install, resource: null, customResourcePolicy: 'CreateAndDelete' },
  },
  { why: 'needs remote', kind: 'Manifest', spec: { install }, refused: 'spec.remote' },
  {
    why: 'may have an empty descriptor',
    kind: 'ModuleTemplate',
    spec: { descriptor: {}, version: '1.2.3-rc1' },
  },
  {
    why: 'has no v prefix',
    kind: 'ModuleTemplate',
    spec: { descriptor: {}, version: 'v1.2.3' },
    refused: 'version',
  },
  {
    why: 'embeds a whole object',
    kind: 'ModuleTemplate',
    spec: { descriptor: {}, data: {} },
    refused: 'spec.data',
  },
  {
    ...{ why: 'may be mandatory', kind: 'ModuleReleaseMeta' },
    spec: { moduleName: 'one', mandatory: { version: '1.0.0-rc.1+b' } },
    stored: { moduleName: 'one', mandatory: { version: '1.0.0-rc.1+b' }, beta: false, internal: false },
  },
  { why: 'needs a version', kind: 'ModuleReleaseMeta', spec: { moduleName: 'one' }, refused: 'exactly one' },
  {
    ...{ why: 'is not both', kind: 'ModuleReleaseMeta', refused: 'exactly one' },
    spec: { moduleName: 'one', channels, mandatory: { version: '1.0.0' } },
  },
  {
    why: 'has long words',
    kind: 'ModuleReleaseMeta',
    spec: { moduleName: 'a-b', channels },
    refused: 'moduleName',
  },
  { why: 'is stored as given', kind: 'Watcher', spec: watcher },
  {
    why: 'watches spec or status',
    kind: 'Watcher',
    spec: { ...watcher, field: 'data' },
    refused: 'spec.field',
  },
];

describe.each([group, upstreamGroup])('under %s', (inGroup) => {
  test.skipIf(inGroup === upstreamGroup && !hasUpstream).each(cases)(
    'a $kind $why',
    async ({ kind, spec, stored = spec, refused }) => {
      const served = { apiVersion: `${inGroup}/v1beta2`, kind };
      await eventually(async () => expect(await client.discover(served)).toBeDefined());
      const created = client.create({ ...idOf(served, 'a', namespace), spec }, { ...asTest, dryRun: true });
      if (refused) await expect(created).rejects.toThrow(refused);
      else expect((await created).spec).toEqual(stored);
    },
  );
});

test.skipIf(!hasUpstream).each(['kymas', 'manifests', 'moduletemplates', 'modulereleasemetas', 'watchers'])(
  "our %s differ from upstream's in wording alone",
  async (plural) => {
    const isWording = (key, value) =>
      (key === 'description' && typeof value === 'string') || key === 'x-kubernetes-validations';
    async function behaviourOf(inGroup) {
      const { names, scope, versions } = (await client.get(crdOf(plural, inGroup))).spec;
      const served = versions.map(({ name, served, subresources, ...rest }) =>
        served ? { name, status: subresources?.status, ...rest } : { name },
      );
      return JSON.parse(
        JSON.stringify({ names, scope, served }, (k, v) => (isWording(k, v) ? undefined : v)),
      );
    }
    expect(await behaviourOf(group)).toEqual(await behaviourOf(upstreamGroup));
  },
);

describe.concurrent('Events', () => {
  const logged = [];
  const log = createLogger(0, { write: (line) => logged.push(line) });
  const eventsAbout = async (name) =>
    (await client.list({ apiVersion: 'events.k8s.io/v1', kind: 'Event' }, { namespace })).filter(
      ({ regarding }) => regarding.name === name,
    );

  test("a warning keeps the error's end, and its repeats make one series", async () => {
    const events = createEventRecorder(client, log);
    const error = new Error(`${'x'.repeat(200)} the cause`);
    for (let count = 0; count < 20; count++) {
      await events.warning(idOf(kinds.ConfigMap, 'repeated', namespace), 'PatchStatus', error);
    }
    expect(await eventsAbout('repeated')).toMatchObject([
      {
        ...{ type: 'Warning', reason: 'PatchStatus', action: 'PatchStatus', series: { count: 2 } },
        ...{ note: error.message.slice(-100), reportingController: 'lifecycle-manager' },
      },
    ]);
  });

  test('a repeat of one that has expired is recorded anew', async () => {
    const events = createEventRecorder(client, log);
    const warn = () => events.warning(idOf(kinds.ConfigMap, 'expired', namespace), 'Failed', 'again');
    await warn();
    await client.delete((await eventsAbout('expired'))[0]);
    await warn();
    expect(await eventsAbout('expired')).toMatchObject([{ note: 'again' }]);
  });

  test('errors that differ each time are capped', async () => {
    const events = createEventRecorder(client, log);
    const object = idOf(kinds.ConfigMap, 'noisy', namespace);
    await Promise.all(Array.from({ length: 80 }, (_, index) => events.warning(object, 'Failed', index)));
    expect(await eventsAbout('noisy')).toHaveLength(50);
  });

  test('a cluster-scoped object with a long name and note gets one, from the reporter asked for', async () => {
    const name = 'n'.repeat(253);
    const object = idOf(kinds.CustomResourceDefinition, name);
    await createEventRecorder(client, log).normal(object, 'Done', 'é'.repeat(2000), {
      reporter: 'gardenlet',
    });
    expect(await eventsAbout(name)).toMatchObject([
      { note: 'é'.repeat(512), reportingController: 'gardenlet' },
    ]);
  });

  test('a refusal is only logged', async () => {
    await createEventRecorder(client, log).normal(idOf(kinds.ConfigMap, 'a', 'absent'), 'Done', 'done');
    expect(logged).toEqual([expect.stringContaining('could not record an Event')]);
  });
});

test("a worker drops its series for objects that have gone, and keeps the others'", async () => {
  const registry = new Registry();
  const manifest = idOf({ apiVersion: `${group}/v1beta2`, kind: 'Manifest' }, 'present', namespace);
  await client.apply({ ...manifest, spec: { remote: true, install } }, asTest);
  const counters = createKymaCounters(registry);
  for (const name of ['present', 'gone']) counters.manifestPassTook(name, 90);
  counters.purgeFailed({ metadata: { name: 'gone' } }, 'CleanupError');
  await removeOrphanedSeries(registry, client, namespace);
  expect((await registry.metrics()).match(/^\w+\{.*/gm)).toEqual([
    'reconcile_duration_seconds{manifest_name="present"} 90',
  ]);
});
