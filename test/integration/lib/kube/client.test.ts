import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { accessFromText } from '../../../../src/lib/kube/access.js';
import { waitEstablished } from '../../../../src/lib/kube/apply/index.js';
import { connect } from '../../../../src/lib/kube/client.js';
import { addFinalizers, annotate, removeFinalizers } from '../../../../src/lib/kube/edits.js';
import type { KubeClient } from '../../../../src/lib/kube/types.js';
import { decodeText, parseManifests, parseYaml } from '../../../../src/lib/kube/yaml.js';
import { parseJson } from '../../../../src/lib/json.js';
import { eventually, hasUpstream, startWorld, upstream, type World } from '../../../support/index.js';
import {
  configMapOf,
  deploymentOf,
  namespaceOf,
  objectOf,
  widgetCrd,
  widgetOf,
} from '../../../support/objects.js';
import { ConfigMap, failureOf } from '../../../support/stand-in-server.js';

const manager = 'test';
const stop = new AbortController();
let world: World;
let client: KubeClient;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false, crds: 'none' });
  client = world.controlPlane.client;
});
afterAll(async () => {
  stop.abort();
  await world?.stop();
});

const apply = (object) => client.apply(object, { manager });

describe.concurrent('objects', () => {
  test('a NetworkPolicy keeps whom it admits', async () => {
    const spec = {
      podSelector: {},
      policyTypes: ['Ingress'],
      ingress: [{ from: [{ podSelector: { matchLabels: { app: 'client' } } }] }],
    };
    const policy = objectOf('networking.k8s.io/v1', 'NetworkPolicy', 'narrow', 'default', { spec });
    await apply(policy);
    await client.replace(await client.get(policy), { manager });
    expect((await client.get(policy)).spec).toEqual(spec);
  });

  test('any text survives an apply, and a repeated apply changes nothing', async () => {
    const object = configMapOf('text', 'default', {
      text: 'a\u0085b\u007f\u2028\ufeff😀\t"\\/',
      number: '0644',
    });
    const first = await apply(object);
    expect(first.data).toEqual(object.data);
    expect((await apply(object)).metadata.resourceVersion).toBe(first.metadata.resourceVersion);
  });

  test('a 64-bit integer is stored exactly, also when it is read and written back', async () => {
    const crd = widgetCrd('long.example.com');
    await waitEstablished(client, [await apply(crd)]);
    const text = 'apiVersion: long.example.com/v1\nkind: Widget\nmetadata: {name: one, namespace: default}';
    const [widget] = parseManifests(`${text}\nspec: {size: 1234567890123456789}`);
    const watched = client.watch(widget, { signal: stop.signal });
    await watched.synced;
    await apply(widget);
    await client.replace(await client.get(widget), { manager });
    const args = ['get', crd.metadata.name, 'one', '-n', 'default', '-o', 'json'];
    expect((await world.kubectl(world.controlPlane, args)).stdout).toContain('"size": 1234567890123456789');
    await eventually(() => expect(watched.all()).toMatchObject([widget]));
  });

  test('a namespace on a cluster-scoped object is ignored', async () => {
    const role = objectOf('rbac.authorization.k8s.io/v1', 'ClusterRole', 'test:reader', 'nowhere');
    expect((await apply(role)).metadata).not.toHaveProperty('namespace');
    expect(await client.delete(role)).toBe('gone');
  });

  test('lists span pages, select, and can carry metadata alone', async () => {
    await apply(namespaceOf('paged'));
    const objects = Array.from({ length: 501 }, (_, index) =>
      configMapOf(`item-${index}`, 'paged', { a: 'b' }),
    );
    objects[7].metadata.labels = { 'example.com/lucky': 'yes' };
    await Promise.all(objects.map((object) => client.create(object, { manager })));

    const all = await client.list(ConfigMap, { namespace: 'paged', metadataOnly: true });
    expect(new Set(all.map(({ metadata }) => metadata.name)).size).toBe(501);
    expect(all[500]).toEqual({ ...ConfigMap, metadata: expect.any(Object) });
    for (const { stops, sizes } of [
      { stops: true, sizes: [500] },
      { stops: false, sizes: [500, 1] },
    ]) {
      const seen: number[] = [];
      const until = async (page) => seen.push(page.length) > 0 && stops;
      expect(await client.list(ConfigMap, { namespace: 'paged', until })).toHaveLength(sizes.at(-1));
      expect(seen).toEqual(sizes);
    }
    for (const selector of [
      { labels: objects[7].metadata.labels },
      { labels: { 'example.com/lucky': ['other', objects[7].metadata.labels['example.com/lucky']] } },
      { hasLabels: ['example.com/lucky'] },
      { name: 'item-7' },
    ]) {
      expect(await client.list(ConfigMap, selector)).toMatchObject([objects[7]]);
    }
  });

  test('a delete or an edit for one UID spares a namesake', async () => {
    const old = await apply(configMapOf('namesake', 'default'));
    await client.delete(old);
    const namesake = await apply(configMapOf('namesake', 'default'));
    expect(await client.delete(old, { uid: old.metadata.uid })).toBe('gone');
    expect(await addFinalizers(client, old, ['example.com/a'], manager)).toBeUndefined();
    expect(await annotate(client, old, { a: 'b' }, manager)).toBeUndefined();
    expect(await client.get(old)).toEqual(namesake);
    expect(
      await failureOf(client.delete(old, { resourceVersion: old.metadata.resourceVersion })),
    ).toMatchObject({ status: 409 });
  });

  test('racing edits all land, needless ones write nothing, and absence is fine', async () => {
    const id = configMapOf('edited', 'default');
    await apply(id);
    const names = ['a', 'b', 'c', 'd'].map((name) => `example.com/${name}`);
    await Promise.all([
      ...names.map((name) => addFinalizers(client, id, [name], manager)),
      annotate(client, id, { kept: 'yes', dropped: 'yes' }, manager),
    ]);
    const { metadata } = await annotate(client, id, { dropped: null }, manager);
    expect([metadata.finalizers.toSorted(), metadata.annotations]).toEqual([names, { kept: 'yes' }]);

    const methods = [];
    const counted = connect(accessFromText(world.controlPlane.kubeconfig), {
      observe: ({ method }) => methods.push(method),
    });
    await addFinalizers(counted, id, names, manager);
    await removeFinalizers(counted, id, ['example.com/other'], manager);
    await annotate(counted, id, { kept: 'yes', dropped: null }, manager);
    await counted.close();
    expect(new Set(methods)).toEqual(new Set(['GET']));

    expect(await client.delete(id)).toBe('deleting');
    await removeFinalizers(client, id, 'all', manager);
    expect(await removeFinalizers(client, id, 'all', manager)).toBeUndefined();
  });

  test("the server's echoes of values and bodies stay out of errors", async () => {
    const secret = (fields) => objectOf('v1', 'Secret', 'echoed', 'default', fields);
    await apply(secret({ stringData: { password: 'hunter2' } }));
    const labelled = (app) => ({
      selector: { matchLabels: { app } },
      template: { metadata: { labels: { app } } },
    });
    await apply(deploymentOf('default', 'hunter2'));
    const errors = await Promise.all(
      [
        apply(secret({ stringData: { pin: 20252025 } })),
        apply(secret({ data: { password: { nested: 'hunter2' } } })),
        client.patch(secret({}), { data: { other: 'hunter2!' } }, { manager }),
        client.patch(deploymentOf('default', ''), { spec: { replicas: 'many' } }, { manager }),
        client.patch(deploymentOf('default', ''), { spec: labelled('hunter2') }, { manager }),
      ].map(failureOf),
    );
    for (const { message } of errors) {
      expect(message).toMatch(
        /^(Secret|Deployment) default\/.*(expected|illegal|cannot unmarshal|immutable)/,
      );
      expect(message).not.toMatch(/hunter2|aHVudGVyMg|20252025/);
    }
  });

  test('calls and watches learn a new kind, and notice when it has gone', async () => {
    const crd = widgetCrd('come.example.com');
    const widget = widgetOf('come.example.com', 'one');
    const watched = client.watch(widget, { signal: stop.signal });
    expect(await client.get(widget)).toBeUndefined();
    expect(await failureOf(client.list(widget))).toMatchObject({ errorClass: 'UnknownKind' });

    await waitEstablished(client, [await apply(crd)]);
    await apply(widget);
    expect(await client.discoverAnyVersion('come.example.com', 'Widget')).toMatchObject({
      plural: 'widgets',
    });
    await eventually(() => expect(watched.all()).toMatchObject([widget]));

    await client.delete(crd);
    await eventually(async () => expect(await client.get(crd)).toBeUndefined());
    expect(await client.get(widget)).toBeUndefined();
    expect(await client.delete(widget)).toBe('gone');
    await eventually(async () =>
      expect([await client.discover(widget), watched.all()]).toEqual([undefined, []]),
    );
  });

  test('every kind that can be listed and deleted is found once, a new one too', async () => {
    await client.discoverAll();
    await waitEstablished(client, [await apply(widgetCrd('all.example.com', { versions: ['v1', 'v2'] }))]);
    const kinds = (await client.discoverAll()).map(({ apiVersion, kind }) => `${apiVersion} ${kind}`);
    expect(kinds).toEqual(expect.arrayContaining(['v1 ConfigMap', 'apps/v1 Deployment']));
    expect(kinds.filter((kind) => kind.startsWith('all.example.com'))).toEqual(['all.example.com/v2 Widget']);
    expect(kinds.filter((kind) => / (Binding|TokenReview|ComponentStatus)$/.test(kind))).toEqual([]);
  });

  test("a service account's token logs in", async () => {
    await apply(objectOf('v1', 'ServiceAccount', 'robot', 'default'));
    const path = '/api/v1/namespaces/default/serviceaccounts/robot/token';
    const { status } = await client.request({ method: 'POST', path, body: { spec: {} } });
    const admin = accessFromText(world.controlPlane.kubeconfig);
    const credentials = {
      ca: (await admin.credentials()).ca,
      headers: { authorization: `Bearer ${status.token}` },
    };
    const robot = connect({ ...admin, credentials: async () => credentials });
    const error = await failureOf(robot.get(configMapOf('any', 'default')));
    await robot.close();
    expect([error.errorClass, error.message]).toEqual([
      'Forbidden',
      expect.stringContaining('default:robot'),
    ]);
  });
});

describe.concurrent('YAML reads as in kubectl', () => {
  async function kubectlReads(files: string[], input?: string) {
    const args = [
      'patch',
      '--local',
      '--type=merge',
      '--patch={}',
      '-o',
      'json',
      ...files.flatMap((file) => ['-f', file]),
    ];
    const { code, stdout, stderr } = await world.kubectl(world.controlPlane, args, { input });
    return code === 0 ? parseJson(`[${stdout.replaceAll('}\n{', '},{')}]`) : new Error(stderr);
  }

  test('on awkward scalars, keys and merges', async () => {
    const scalars = `0644 0o644 0O644 -0644 08 09.5 0x1F 0X1f -0x1f 0b101 -0b101 1_000 1__0 _1 0_7 +1 1e3 1E3 1.e3 1e+3 .5 -.5 +.5
      1. 1.10 1.2.3 .5_5 1e999 0x 0o8 - + . yes Yes YES yEs no on On off OFF y Y n N true True tRUE null Null nULL ~ = << 1:30
      2024-01-01 2024-01-01T10:00:00Z 1e 100m 0x1p3 0xFFFFFFFFFFFFFFFFFF .Infinity "yes" '0644'
      9007199254740993 -9223372036854775808 9223372036854775807 0x7FFFFFFFFFFFFFFF 1_234567890_123456789
      18446744073709551615 1000000000000000000 1234567890123456789.0 "1234567890123456789"`;
    const text = [
      'apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\nscalars:',
      ...scalars.split(/\s+/).map((scalar) => `- ${scalar}`),
      'tagged: [!!str 1, !!int "1", !!float 1, !!binary aGk=, !Ref text, !Sub [1], !!timestamp 2024-01-01]',
      'keys: {on: 1, n: 2, 0644: 3, 1.5: 4, "yes": 5, 2024-01-01: 6, =: 7}',
      'twice: {a: 1, a: 2, y: 1, yes: 2}',
      'base: &base {a: 1, b: 1, 80: 1}\nother: &other {b: 2, c: 2}',
      'merged: {<<: [*base, *other], a: 3, 80: 3}',
      'mergedLast: {a: 3, d: 3, <<: *base}',
      'emptyItems:\n- args:\n  - a\n  - # nothing\n\n- text: |\n    -\n- -\n  - b\n- last',
      'empty:',
    ].join('\n');
    expect(parseManifests(text)).toEqual(await kubectlReads(['-'], text));
  });

  const json = (name) =>
    `{"apiVersion": "a.io/v1", "kind": "A",\n\t"metadata": {"name": "${name}"}, "n": [1234567890123456789, "}\\"{\\/"]}`;
  test('on JSON objects in a row', async () => {
    const text = `${json('a')}${json('b')} \r\n\n${json('c')}\n`;
    expect(parseManifests(text)).toEqual(await kubectlReads(['-'], text));
  });

  test.skipIf(!hasUpstream)("on other projects' real files", async () => {
    const files = readdirSync(upstream(), { recursive: true, encoding: 'utf8' }).filter((file) =>
      /\.(ya?ml|json)$/.test(file),
    );
    const read = new Map();
    for (const file of files.map((name) => upstream(name))) {
      try {
        read.set(file, parseManifests(decodeText(readFileSync(file))));
      } catch {
        // Read locally, kubectl asks for no name, so an object that lacks one is compared as a document.
        const theirs = await kubectlReads([file]);
        if (!(theirs instanceof Error)) expect(parseYaml(readFileSync(file, 'utf8')), file).toEqual(theirs);
      }
    }
    expect(read.size).toBeGreaterThan(0);
    expect([...read.values()].flat()).toEqual(await kubectlReads([...read.keys()]));
  });
});

test('a watch outlives a restart of the server', async () => {
  await apply(namespaceOf('restart'));
  const before = await apply(configMapOf('before', 'restart'));
  const deleted = [];
  const watched = client.watch(ConfigMap, {
    namespace: 'restart',
    metadataOnly: true,
    signal: stop.signal,
    deleted: ({ kind, metadata }) => deleted.push(`${kind} ${metadata.name}`),
  });
  await watched.synced;
  await world.controlPlane.stop();
  expect(await failureOf(client.get(before))).toMatchObject({ errorClass: 'Unreachable' });
  await world.controlPlane.start();
  await client.delete(before);
  await apply(configMapOf('after', 'restart'));
  await eventually(() =>
    expect([deleted, watched.get('after')?.kind]).toEqual([['ConfigMap before'], 'ConfigMap']),
  );
});
