import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds, secretData, secretText } from '../../../src/lib/kube/objects.js';
import { wiringKind } from '../../../src/operations/webhook/rules/types.js';
import { createAuthority, isSignedBy } from '../../../src/lib/pki/index.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';
import { asTest, authoritiesIn, teamIn, underTraffic } from './team.js';

let world: World;
let client;
let hosted;

beforeAll(async () => {
  world = await startWorld({ runtimes: 1, standIns: ['webhooks'] });
  ({ client } = world.controlPlane);
  [hosted] = world.runtimes;
  const flags = {
    'enable-webhooks': false,
    'enable-kcp-watcher': false,
    'webhook-wiring-sync-period': noSweep,
  };
  await (
    await world.startPawl({ flags })
  ).ready;
});
afterAll(() => world?.stop());

const sweep = () =>
  world.temporal.client.workflow.execute('sweep', {
    taskQueue: 'pawl',
    workflowId: `sweep-${crypto.randomUUID()}`,
    args: [{ kind: 'webhook' }],
  });
const isGone = (id, cluster = client) =>
  eventually(async () => expect(await cluster.get(id)).toBeUndefined());
const messageOf = (wiring) => wiring.status.conditions[0].message;
const foreignEntry = (name) => ({
  ...{ name, sideEffects: 'None', admissionReviewVersions: ['v1'] },
  clientConfig: { url: 'https://127.0.0.1:1/never-called' },
});
const storeKubeconfig = (namespace, kubeconfig) =>
  client.apply({ ...idOf(kinds.Secret, 'hosted', namespace), data: secretData({ kubeconfig }) }, asTest);

describe.concurrent('a wiring', () => {
  test('fails no request under failurePolicy Fail while its timer renews the CA twice', async () => {
    const team = await teamIn(world, 'renewing');
    await team.wire({ certificates: { caDuration: '1h', renewBefore: '59m52s', trustDelay: '3s' } });
    await team.deploy();
    await team.isGuarded();
    const signers = new Set();
    const traffic = await underTraffic(team.request, async (soFar) => {
      await eventually(async () => {
        signers.add(secretText(await client.get(team.ids.serving), 'ca.crt'));
        expect(signers.size).toBeGreaterThanOrEqual(3);
        expect(soFar.requests).toBeGreaterThan(20);
      });
    });
    expect(traffic.failures).toEqual([]);
    expect(authoritiesIn(await client.get(team.ids.configuration))).toEqual(
      expect.arrayContaining([...signers]),
    );
    await client.delete(team.ids.wiring);
    await isGone(team.ids.wiring);
  });

  test('repairs every field in place, and keeps what others own', async () => {
    const team = await teamIn(world, 'drifting');
    await team.start({ owners: { deployment: 'backend' } });
    const [service, configuration] = [
      await client.get(team.ids.service),
      await client.get(team.ids.configuration),
    ];
    const [entry] = configuration.webhooks;
    const owner = await client.create(idOf(kinds.ConfigMap, 'stranger', service.metadata.namespace), asTest);
    const stranger = { ...kinds.ConfigMap, name: 'stranger', uid: owner.metadata.uid };
    const tampered = {
      ...foreignEntry(entry.name),
      rules: [{ ...entry.rules[0], resources: ['nothing'] }],
      matchConditions: [{ name: 'off', expression: 'false' }],
    };
    await client.patch(configuration, { webhooks: [foreignEntry('other.example.com'), tampered] }, asTest);
    const ports = [
      { name: 'a', port: 1 },
      { name: 'b', port: 2 },
    ];
    await client.patch(
      service,
      { metadata: { ownerReferences: [stranger] }, spec: { ports, selector: { extra: 'x' } } },
      asTest,
    );

    await eventually(async () => {
      expect((await client.get(configuration)).webhooks).toEqual([
        expect.objectContaining({ name: 'other.example.com' }),
        entry,
      ]);
      const repaired = await client.get(service);
      expect(repaired.spec).toEqual(service.spec);
      expect(repaired.metadata.uid).toBe(service.metadata.uid);
      expect(repaired.metadata.ownerReferences).toEqual(
        expect.arrayContaining([stranger, ...service.metadata.ownerReferences]),
      );
    });
    await team.isGuarded();

    await client.delete(team.ids.wiring);
    await isGone(team.ids.wiring);
    const shared = await client.get(configuration);
    expect(shared.webhooks).toMatchObject([{ name: 'other.example.com' }]);
    expect(JSON.stringify([shared.metadata.labels, shared.metadata.annotations])).not.toContain('pawl.dev');
  });

  test('adopts a Service, an empty configuration and a CA, and reissues a leaf that does not match', async () => {
    const team = await teamIn(world, 'adopting');
    const [authority, other] = await Promise.all(
      ['theirs', 'other'].map((commonName) => createAuthority({ commonName, lifetimeMs: 3e10 })),
    );
    const data = ({ certificate, key }) => secretData({ 'tls.crt': certificate, 'tls.key': key });
    await client.create({ ...team.ids.authority, data: data(authority) }, asTest);
    await client.create({ ...team.ids.serving, data: data(other) }, asTest);
    await client.create(team.ids.configuration, asTest);
    const service = await client.create({ ...team.ids.service, spec: { ports: [{ port: 80 }] } }, asTest);
    await team.wire();
    await eventually(async () =>
      expect(
        isSignedBy(secretText(await client.get(team.ids.serving), 'tls.crt'), authority.certificate),
      ).toBe(true),
    );
    await team.start();
    expect((await client.get(team.ids.authority)).data).toMatchObject(data(authority));
    expect(await client.get(service)).toMatchObject({
      metadata: { uid: service.metadata.uid },
      spec: { clusterIP: service.spec.clusterIP },
    });
  });

  test('backs out of an adoption without taking what the configuration still calls', async () => {
    const team = await teamIn(world, 'retreating');
    const { service, authority, serving, configuration, wiring } = team.ids;
    const clientConfig = { service: { name: service.metadata.name, namespace: 'retreating' } };
    const webhooks = [{ ...foreignEntry('theirs.example.com'), clientConfig }];
    await client.create({ ...configuration, webhooks }, asTest);
    await team.wire();
    await eventually(async () => expect(messageOf(await team.reaches('Processing'))).toContain('no pod'));
    await client.delete(wiring);
    await isGone(wiring);
    for (const id of [service, authority, serving, configuration])
      expect((await client.get(id)).metadata.ownerReferences).toBeUndefined();
  });

  test('waits for the pods of a new selector, and mends the Service that its dead webhook guards', async () => {
    const team = await teamIn(world, 'guarding');
    const services = {
      apiGroups: [''],
      apiVersions: ['v1'],
      resources: ['services'],
      operations: ['UPDATE'],
    };
    const rules = [...team.spec.rules, services];
    await team.start({ rules });
    await team.wire({ rules, service: { selector: { app: 'typo' }, port: team.port } });
    await eventually(async () =>
      expect(messageOf(await team.reaches('Processing'))).toContain('no pod with app=typo'),
    );
    await eventually(() => expect(team.request()).rejects.toThrow('failed calling webhook'));
    await team.start({ rules });
    expect((await client.get(team.ids.configuration)).webhooks[0].failurePolicy).toBe('Fail');
  });

  test('is held by cancel, wired again by retry at the same address, and unwired by deletion', async () => {
    const team = await teamIn(world, 'operated');
    await team.wire();
    await eventually(async () =>
      expect(messageOf(await team.reaches('Processing'))).toContain('no pod with app=operated'),
    );
    const service = await client.get(team.ids.service);
    expect(await world.pawl(['cancel', team.workflowId])).toMatchObject({ code: 0 });
    expect((await team.reaches('Warning')).status.conditions[0].reason).toBe('Held');
    await team.deploy();
    await client.delete(team.ids.serving);
    // Temporal's list may still show the cancelled run as waiting.
    await eventually(async () =>
      expect((await world.pawl(['status'])).stdout).toMatch(/webhook\/operated\/operated +Held/),
    );
    for (const id of [team.ids.configuration, team.ids.serving]) expect(await client.get(id)).toBeUndefined();

    expect(await world.pawl(['retry', team.workflowId])).toMatchObject({ code: 0 });
    await team.reaches('Ready');
    await client.delete(team.ids.configuration);
    await eventually(async () => expect(await client.get(team.ids.configuration)).toBeDefined());
    await team.isGuarded();
    expect(await client.get(service)).toEqual(service);

    await client.delete(team.ids.wiring);
    await isGone(team.ids.wiring);
    const { configuration, authority, serving } = team.ids;
    for (const id of [configuration, service, authority, serving])
      expect(await client.get(id)).toBeUndefined();
  });

  test("writes nothing over another's objects, and takes none with it", async () => {
    const [owner, rival] = [await teamIn(world, 'first'), await teamIn(world, 'second')];
    await owner.start();
    const configuration = await client.get(owner.ids.configuration);
    await rival.wire({ baseName: 'first' });
    expect(messageOf(await rival.reaches('Error'))).toContain(
      'first.validator belongs to WebhookWiring first/first',
    );
    expect(await client.list(kinds.Secret, { namespace: 'second' })).toEqual([]);
    await client.delete(rival.ids.wiring);
    await eventually(async () =>
      expect((await world.histories(rival.workflowId)).at(-1).status).toBe('COMPLETED'),
    );
    expect(await client.get(configuration)).toEqual(configuration);
  });

  test('reports a missing owner and a rule that matches nothing', async () => {
    const team = await teamIn(world, 'warned');
    await team.deploy();
    const rules = [{ ...team.spec.rules[0], resources: ['configmap'] }];
    await team.wire({ rules, owners: { customResourceDefinition: 'absent.example.com' } });
    expect((await team.reaches('Warning')).status.warnings).toEqual([
      'the owner CustomResourceDefinition absent.example.com does not exist',
      'core/v1 has no resource configmap, so its rule matches nothing',
    ]);
    await expect(team.wire({ rules: [{ ...rules[0], resources: ['ConfigMap'] }] })).rejects.toThrow(
      'not a kind',
    );
    await expect(team.wire({ service: { selector: { app: '' } } })).rejects.toThrow('spec.service.selector');
    await expect(team.wire({ service: undefined })).rejects.toThrow('give service, url or both');
    await expect(team.wire({ baseName: 'renamed' })).rejects.toThrow('baseName cannot be changed');
  });

  test('bridges a hosted cluster, which calls the backend and holds no key', async () => {
    const team = await teamIn(world, 'hosting');
    const slice = idOf(kinds.EndpointSlice, 'hosting-svc', 'hosting');
    const kubeconfigSecret = { name: 'hosted' };
    await storeKubeconfig('hosting', hosted.pawlKubeconfig);
    await team.deploy();
    await team.wire({ hosted: { kubeconfigSecret } });
    expect(messageOf(await team.reaches('Error'))).toMatch(/is 127\..*set spec.hosted.address or spec.url/);

    // The documentation ranges are only ever stored: the API server dials the URL, on loopback.
    const url = `https://${(await client.get(team.ids.service)).spec.clusterIP}:${team.port}`;
    await team.wire({ url, hosted: { kubeconfigSecret, address: '192.0.2.10' } });
    await team.reaches('Ready');
    await team.isGuarded(hosted);
    const bridge = await hosted.client.get(team.ids.service);
    expect(bridge.spec.ports).toMatchObject([{ port: team.port }]);
    expect(bridge.spec.selector).toBeUndefined();
    expect(await hosted.client.get(slice)).toMatchObject({
      metadata: { labels: { 'kubernetes.io/service-name': 'hosting-svc' } },
      ...{ addressType: 'IPv4', endpoints: [{ addresses: ['192.0.2.10'] }], ports: [{ port: team.port }] },
    });
    expect(await hosted.client.list(kinds.Secret, { namespace: 'hosting' })).toEqual([]);
    expect(await client.get(team.ids.configuration)).toBeUndefined();

    await hosted.client.delete(slice);
    await sweep();
    await eventually(async () => expect(await hosted.client.get(slice)).toBeDefined());
    await team.wire({ url, hosted: { kubeconfigSecret, address: '2001:DB8:0::10' } });
    await team.reaches('Ready');
    expect(await hosted.client.get(slice)).toMatchObject({
      addressType: 'IPv6',
      endpoints: [{ addresses: ['2001:db8::10'] }],
    });
    expect((await hosted.client.get(bridge)).metadata.uid).toBe(bridge.metadata.uid);

    // A cluster that does not answer proves nothing about what is on it.
    await storeKubeconfig(
      'hosting',
      hosted.pawlKubeconfig.replace(hosted.url, `https://127.0.0.1:${await world.ports.any()}`),
    );
    await client.delete(team.ids.wiring);
    await eventually(async () =>
      expect(await world.progress(team.workflowId)).toMatchObject({
        operation: 'Unwire',
        errorClass: 'Unreachable',
      }),
    );
    expect(await client.get(team.ids.serving)).toBeDefined();
    await storeKubeconfig('hosting', hosted.pawlKubeconfig);
    await isGone(team.ids.wiring);
    for (const id of [slice, bridge, team.ids.configuration])
      expect(await hosted.client.get(id)).toBeUndefined();
  });

  test('with a URL alone waits for its certificate to be served, and only then drops its Service', async () => {
    const team = await teamIn(world, 'moving');
    await team.start();
    // The stand-in pod listens wherever the first Service that selects it leads.
    const spec = { selector: { app: 'moving' }, ports: [{ port: team.port }] };
    const url = `https://127.0.0.1:${await world.ports.any()}`;
    await team.wire({ service: undefined, url });
    await eventually(async () =>
      expect(messageOf(await team.reaches('Processing'))).toContain('ECONNREFUSED'),
    );
    await team.isGuarded();

    const direct = await client.create({ ...idOf(kinds.Service, 'direct', 'moving'), spec }, asTest);
    await team.wire({ service: undefined, url: `https://${direct.spec.clusterIP}:${team.port}` });
    await team.reaches('Ready');
    expect(await client.get(team.ids.service)).toBeUndefined();
    await team.isGuarded();
  });
});

test('an idle sweep writes nothing and starts no run, and no history holds a key', async () => {
  const runs = async () => (await world.histories()).filter(({ type }) => type === 'webhook');
  await eventually(async () =>
    expect((await runs()).filter(({ status }) => status === 'RUNNING')).toEqual([]),
  );
  const [writes, before] = [await world.controlPlane.writes(), await runs()];
  const swept = (await client.list(wiringKind)).map(
    ({ metadata }) => `webhook/${metadata.namespace}/${metadata.name}`,
  );
  expect(await sweep()).toEqual({ probed: swept.length, signalled: 0, failedBatches: 0 });
  expect(await world.controlPlane.writes()).toEqual(writes);

  const all = await runs();
  // The last run of a wiring that has just been deleted may reach Temporal's list only now.
  const ofSwept = ({ workflowId }) => swept.includes(workflowId);
  expect(all.filter(ofSwept)).toHaveLength(before.filter(ofSwept).length);
  for (const { text } of all) expect(text).not.toMatch(/-----BEGIN|LS0tLS1CRUdJT/);
});
