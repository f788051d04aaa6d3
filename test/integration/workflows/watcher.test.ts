// The `watcher` and `ca` operations and the listener, in a Pawl that has only Lifecycle Manager's rights.
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { request } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, timestamp } from '../../../src/lib/kube/objects.js';
import { istioKinds } from '../../../src/operations/watcher/rules/names.js';
import { rotationRecordOf } from '../../../src/operations/watcher/rules/rotation-record.js';
import { parseManifests, parseYaml } from '../../../src/lib/kube/yaml.js';
import { createAuthority, issue } from '../../../src/lib/pki/index.js';
import { kymaWatcher } from '../../../src/sandbox/watcher/index.js';
import { eventually, hasUpstream, startWorld, type World } from '../../support/index.js';
import {
  asTest,
  DAY,
  gateway,
  gatewaySecretId,
  installUpstreamCrds,
  readTls,
  replaceRoot,
  rootSecretId,
  watcherIdOf,
} from '../../support/watcher.js';
import { lifecycleManagerRights } from '../../support/rights.js';

const hourMs = 3_600_000;
let world: World;
let client;
let manifestPort;

async function restrictedKubeconfig() {
  const roles = parseManifests(await readFile(lifecycleManagerRights, 'utf8'));
  for (const object of roles) await client.apply(object, asTest);
  const path = '/api/v1/namespaces/kcp-system/serviceaccounts/pawl/token';
  const { status } = await client.request({ method: 'POST', path, body: { spec: {} } });
  const [kubeconfig] = parseYaml(world.controlPlane.kubeconfig);
  kubeconfig.users[0].user = { token: status.token };
  const file = join(world.dir, 'restricted.json');
  await writeFile(file, JSON.stringify(kubeconfig));
  return file;
}

const addWatcher = (name, label, spec = {}) => {
  const selector = { matchLabels: { 'operator.kyma-project.io/watcher-gateway': label } };
  return client.apply(
    { ...watcherIdOf(name), spec: { ...kymaWatcher.spec, gateway: { selector }, ...spec } },
    asTest,
  );
};
const routeIdOf = (name) => idOf(istioKinds.VirtualService, name, 'kcp-system');
const statusOf = (name) => async () => (await client.get(watcherIdOf(name)))?.status;
const condition = (status, message) => [{ type: 'VirtualService', status, reason: 'Ready', message }];

async function post(port, path, pair, { body = {}, headers } = {}) {
  const { ca } = await readTls(client, gatewaySecretId);
  const options = { host: '127.0.0.1', port, path, method: 'POST', agent: false, ca, headers };
  const outgoing = request({ ...options, cert: pair?.certificate, key: pair?.key });
  const [response] = await once(outgoing.end(JSON.stringify(body)), 'response');
  return response.resume().statusCode;
}
const postEvent = (pair, options) =>
  post(world.runFlags['listener-address'].split(':')[1], '/v2/lifecycle-manager/event', pair, options);
const wasToldOfEvent = async (name) =>
  (await world.histories(`kyma/kcp-system/${name}`)).some(({ text }) => text.includes('watcher event'));

describe.skipIf(!hasUpstream)('with only namespaced rights', () => {
  beforeAll(async () => {
    world = await startWorld({ runtimes: 0, crds: installUpstreamCrds });
    client = world.controlPlane.client;
    manifestPort = await world.ports.any();
    await client.apply(gateway(), asTest);
    const flags = {
      kubeconfig: await restrictedKubeconfig(),
      'manifest-skr-listener-bind-address': `127.0.0.1:${manifestPort}`,
      'watcher-requeue-success-interval': '3s',
      'istio-gateway-server-cert-switch-grace-period': '1h',
    };
    await (
      await world.startPawl({ flags })
    ).ready;
  });
  afterAll(() => world?.stop());

  test.concurrent(
    'a Watcher gets a VirtualService, which follows it, is repaired and goes with it',
    async ({ expect }) => {
      const { metadata } = await addWatcher('full', 'default');
      await expect
        .poll(statusOf('full'))
        .toMatchObject({ state: 'Ready', conditions: condition('True', 'VirtualService is configured') });
      const route = await client.get(routeIdOf('full'));
      expect(route.metadata.ownerReferences).toEqual([
        { ...kymaKinds.Watcher, name: 'full', uid: metadata.uid },
      ]);
      const destination = {
        host: 'klm-controller-manager-events.kcp-system.svc.cluster.local',
        port: { number: 8082 },
      };
      expect(route.spec).toEqual({
        gateways: ['kcp-system/klm-watcher'],
        hosts: ['127.0.0.1'],
        http: [
          {
            name: 'kcp-system/full',
            match: [{ uri: { prefix: '/v2/lifecycle-manager/event' } }],
            route: [{ destination }],
          },
        ],
      });

      const prefix = () =>
        expect.poll(async () => (await client.get(route))?.spec.http[0].match[0].uri.prefix);
      await addWatcher('full', 'default', { manager: 'other' });
      await prefix().toBe('/v2/other/event');
      await client.delete(route);
      await prefix().toBe('/v2/other/event');

      expect(await client.delete(watcherIdOf('full'))).toBe('deleting');
      await expect.poll(() => client.get(watcherIdOf('full'))).toBeUndefined();
      expect(await client.get(route)).toBeUndefined();
    },
  );

  test.concurrent(
    'a Watcher with no Gateway is in Error, with an Event, until there is one',
    async ({ expect }) => {
      await addWatcher('early', 'late');
      await expect.poll(statusOf('early')).toMatchObject({
        state: 'Error',
        conditions: condition('False', 'VirtualService is not configured'),
      });
      expect(await world.progress('watcher/kcp-system/early')).toMatchObject({
        errorClass: 'GatewayNotFound',
      });
      expect(
        await client.list({ apiVersion: 'v1', kind: 'Event' }, { namespace: 'kcp-system' }),
      ).toContainEqual(expect.objectContaining({ type: 'Warning', reason: 'WatcherGatewayNotFound' }));
      await client.apply(gateway({ name: 'late', label: 'late' }), asTest);
      await expect.poll(statusOf('early')).toMatchObject({ state: 'Ready' });
    },
  );

  test.concurrent(
    'an invalid Watcher is blocked with the field named, and can still be deleted',
    async ({ expect }) => {
      await addWatcher('invalid', 'default', { serviceInfo: { name: 'a', namespace: 'b', port: 0 } });
      await expect.poll(statusOf('invalid')).toMatchObject({ state: 'Error' });
      await expect
        .poll(() => world.progress('watcher/kcp-system/invalid'))
        .toMatchObject({ state: 'Blocked', error: expect.stringContaining('spec.serviceInfo.port') });
      await client.delete(watcherIdOf('invalid'));
      await expect.poll(() => client.get(watcherIdOf('invalid'))).toBeUndefined();
    },
  );

  test.concurrent(
    'with no Kymas, a new CA is confirmed at once and served after a given grace period, by the listener too',
    async ({ expect }) => {
      const first = await eventually(() => readTls(client, gatewaySecretId));
      const second = await replaceRoot(client);
      await expect
        .poll(() => world.progress('ca/istio-system/klm-watcher'))
        .toMatchObject({ state: 'Waiting', step: 'Wait out the grace period' });
      expect((await readTls(client, gatewaySecretId)).certificate).toBe(first.certificate);

      // All but the last seconds of the hour pass.
      const caAddedToBundleAt = timestamp(new Date(Date.now() - hourMs + 3000));
      await client.patch(gatewaySecretId, { metadata: { annotations: { caAddedToBundleAt } } }, asTest);
      await eventually(async () =>
        expect((await readTls(client, gatewaySecretId)).certificate).toBe(second.certificate),
      );
      const { bundle, key } = await readTls(client, gatewaySecretId);
      expect([bundle, key]).toEqual([[second.certificate, first.certificate], second.key]);
      const { switched } = rotationRecordOf(await client.get(rootSecretId));
      expect(switched.because).toBe('Confirmed');
      expect(Date.parse(switched.at) - Date.parse(caAddedToBundleAt)).toBeGreaterThanOrEqual(hourMs);

      for (const authority of [first, second]) {
        const pair = await issue(authority, { commonName: 'nobody', lifetimeMs: DAY });
        await expect.poll(() => postEvent(pair)).toBe(200);
      }
    },
  );

  test('the listener believes the handshake alone', async () => {
    await Promise.all(['sender', 'named'].map((name) => world.addKyma(name)));
    const root = await readTls(client, rootSecretId);
    const [sender, named] = await Promise.all(
      ['sender-id', 'named-id'].map((commonName) => issue(root, { commonName, lifetimeMs: DAY })),
    );
    const headers = { 'x-forwarded-client-cert': `Cert="${encodeURIComponent(named.certificate)}"` };
    const foreign = await createAuthority({ commonName: root.commonName, lifetimeMs: DAY });
    await expect(postEvent(undefined, { headers })).rejects.toThrow();
    await expect(
      postEvent(await issue(foreign, { commonName: 'named-id', lifetimeMs: DAY })),
    ).rejects.toThrow();

    await eventually(
      async () => {
        expect(await postEvent(sender, { headers })).toBe(200);
        expect(await wasToldOfEvent('sender')).toBe(true);
      },
      { intervalMs: 1000 },
    );
    expect(await wasToldOfEvent('named')).toBe(false);
  });

  test("a Manifest's event is its Kyma's, and is pinned to that Kyma's domain", async () => {
    await world.addKyma('owner');
    const metadata = {
      name: 'owner-module',
      namespace: 'kcp-system',
      labels: { [labels.kymaName]: 'owner' },
    };
    const spec = { remote: true, install: { name: 'raw-manifest', source: {} } };
    await client.apply({ ...kymaKinds.Manifest, metadata, spec }, asTest);
    const root = await readTls(client, rootSecretId);
    const body = { owner: { Namespace: 'kcp-system', Name: 'owner-module' } };
    const sendAs = async (domain) =>
      post(
        manifestPort,
        '/v1/module-manager/event',
        await issue(root, { dnsNames: [domain], lifetimeMs: DAY }),
        { body },
      );

    await expect.poll(() => sendAs('owner.sandbox.invalid')).toBe(200);
    expect(await sendAs('other.sandbox.invalid')).toBe(401);
    await expect.poll(() => wasToldOfEvent('owner')).toBe(true);
  });

  test('with no Istio and an address for runtimes to dial, a Watcher is Ready without a route', async () => {
    const crd = idOf(kinds.CustomResourceDefinition, 'gateways.networking.istio.io');
    await client.delete(crd);
    await expect.poll(() => client.get(crd)).toBeUndefined();
    await addWatcher('direct', 'none');
    await expect.poll(statusOf('direct')).toEqual({ state: 'Ready', conditions: [], observedGeneration: 1 });
    expect(await client.get(routeIdOf('direct'))).toBeUndefined();
  });
});
