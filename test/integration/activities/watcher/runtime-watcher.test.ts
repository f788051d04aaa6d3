import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { createAuthority as authorityKeeper } from '../../../../src/activities/watcher/authority.js';
import { watcherDeploymentId, whyWatcherUnready } from '../../../../src/activities/watcher/health.js';
import { idOf, kinds, secretData, secretText, timestamp } from '../../../../src/lib/kube/objects.js';
import { createRuntimeWatcher } from '../../../../src/operations/watcher/wiring.js';
import { isSignedBy, issue, namesHost } from '../../../../src/lib/pki/index.js';
import { parseFlags } from '../../../../src/process/flags/index.js';
import { standInIssuer } from '../../../../src/sandbox/watcher/issuer.js';
import { faults, eventually, hasUpstream, startWorld, type World } from '../../../support/index.js';
import {
  asTest,
  certificateIdOf,
  DAY,
  gateway,
  gatewaySecretId,
  installUpstreamCrds,
  readTls,
  replaceRoot,
  rootSecretId,
  secretIdOf,
} from '../../../support/watcher.js';

const issuers = {
  'cert-manager.io/v1': standInIssuer('cert-manager'),
  'cert.gardener.cloud/v1alpha1': standInIssuer('gardener'),
};
let world: World;
let client;

beforeAll(async () => {
  const crds = hasUpstream ? installUpstreamCrds : 'ours';
  world = await startWorld({ runtimes: 0, temporal: false, crds, standIns: Object.values(issuers) });
  client = world.controlPlane.client;
});
afterAll(() => world?.stop());
beforeEach(() => Promise.all([rootSecretId, gatewaySecretId, gateway()].map((id) => client.delete(id))));

const watcherWith = (...args) =>
  createRuntimeWatcher({ controlPlane: client, flags: parseFlags(['--skr-watcher-image-tag=1', ...args]) });
const builtin = (...args) =>
  watcherWith('--cert-management=builtin', '--listener-address=listener.test:443', ...args);
const keeper = (settings = {}) =>
  authorityKeeper(client, { scheme: 'bundle', host: 'listener.test', gracePeriodMs: DAY, ...settings });
const ownCa = { builtin: { lifetimeMs: 90 * DAY, renewBeforeMs: 61 * DAY } };
const sent = ({ objects }, key) =>
  secretText(
    objects.find(({ kind }) => kind === 'Secret'),
    key,
  );
const steady = { issue: false, rotate: false, objects: expect.any(Array) };
const untilSteady = (watcher, kyma) =>
  eventually(async () => {
    const state = await watcher.inspect(kyma);
    expect(state).toMatchObject(steady);
    return state;
  });

describe('the built-in issuer', () => {
  test('workers that start at once agree on one CA, and then have nothing to do', async () => {
    const kymas = await Promise.all(['a', 'b', 'c'].map((name) => world.addKyma(name)));
    const workers = await Promise.all([builtin(), builtin()]);
    expect(await workers[0].inspect(kymas[0])).toEqual({
      issue: true,
      rotate: false,
      waitingFor: expect.any(String),
    });

    await Promise.all(workers.flatMap((worker) => kymas.map((kyma) => worker.issueCertificate(kyma))));
    const served = await readTls(client, gatewaySecretId);
    expect(served).toMatchObject({ bundle: [served.certificate], dnsNames: ['listener.test'] });
    for (const kyma of kymas) {
      const state = await workers[0].inspect(kyma);
      expect(state).toMatchObject(steady);
      expect(isSignedBy(sent(state, 'tls.crt'), served.ca)).toBe(true);
      expect((Date.parse(state.renewAt) - Date.now()) / DAY).toBeCloseTo(30, 1);
      await workers[1].issueCertificate(kyma);
      expect(await workers[1].inspect(kyma)).toEqual(state);
    }
  });

  test('a new domain and a damaged Secret each get a new certificate, and removal is final', async () => {
    const watcher = await builtin();
    await watcher.issueCertificate(await world.addKyma('moved'));
    const kyma = await world.addKyma('moved', undefined, { annotations: { 'skr-domain': 'new.test' } });
    await watcher.issueCertificate(kyma);
    expect(await readTls(client, secretIdOf('moved'))).toMatchObject({
      commonName: 'moved-id',
      dnsNames: expect.arrayContaining(['new.test', 'skr-webhook.kyma-system.svc']),
    });

    await client.patch(secretIdOf('moved'), { data: secretData({ 'tls.key': 'damaged' }) }, asTest);
    expect(await watcher.inspect(kyma)).toMatchObject({ issue: true });
    await watcher.issueCertificate(kyma);
    expect(await watcher.inspect(kyma)).toMatchObject(steady);

    await Promise.all([watcher.removeCertificate('moved'), watcher.removeCertificate('never-existed')]);
    expect(await client.get(secretIdOf('moved'))).toBeUndefined();
  });

  test('no runtime gets a certificate from a new CA before the gateway trusts that CA', async () => {
    // On the timer a certificate follows the CA at once. A gated rotation has it wait for its turn as well.
    const watcher = await builtin('--enable-gated-ca-rotation=false');
    const [old, young] = await Promise.all([world.addKyma('old'), world.addKyma('young')]);
    await watcher.issueCertificate(old);
    const root = await replaceRoot(client);
    await watcher.issueCertificate(young);
    expect(await watcher.inspect(old)).toMatchObject(steady);
    expect(await watcher.inspect(young)).toMatchObject({ waitingFor: expect.stringContaining('the new CA') });

    await keeper(ownCa).trust();
    expect(await watcher.inspect(old)).toMatchObject({ issue: false, rotate: true });
    expect(await watcher.checkCaRotation(old)).toEqual({ renewalRequested: true });
    const state = await watcher.inspect(old);
    expect(state).toMatchObject(steady);
    expect(isSignedBy(sent(state, 'tls.crt'), root.certificate)).toBe(true);
    expect(sent(state, 'ca.crt')).toBe((await readTls(client, gatewaySecretId)).ca);
  });

  test("a CA that was supplied is kept, and the gateway's certificate follows the listener's name", async () => {
    const root = await replaceRoot(client, { commonName: 'ours', lifetimeMs: 30 * DAY });
    for (const host of ['first.test', 'second.test']) {
      const authority = keeper({ ...ownCa, host });
      for (const change of ['renew', 'trust', 'serve']) await authority[change]();
      const { certificate } = await readTls(client, gatewaySecretId);
      expect([namesHost(certificate, host), isSignedBy(certificate, root.certificate)]).toEqual([true, true]);
      expect(authority.workFor(await authority.read())).toMatchObject({
        renew: false,
        trust: false,
        serve: false,
      });
    }
  });

  test('the namespace for certificates is made if it is missing', async () => {
    await (
      await builtin('--istio-namespace=certificates')
    ).issueCertificate(await world.addKyma('elsewhere'));
    expect(await client.get(idOf(kinds.Secret, 'elsewhere-webhook-tls', 'certificates'))).toBeDefined();
  });
});

test.each([
  [
    'a damaged bundle',
    gatewaySecretId,
    { data: secretData({ 'ca.crt': 'junk' }) },
    /klm-istio-gateway: the bundle/,
  ],
  [
    'a malformed time',
    gatewaySecretId,
    { metadata: { annotations: { caAddedToBundleAt: '1' } } },
    /RFC 3339/,
  ],
  [
    'a damaged root',
    rootSecretId,
    { data: secretData({ 'tls.crt': 'junk' }) },
    /klm-watcher: the certificate/,
  ],
])('%s is named, and nothing is overwritten', async (_, id, damage, message) => {
  const authority = keeper(ownCa);
  await authority.renew().then(authority.trust);
  await client.patch(id, damage, asTest);
  const before = await authority.read();
  for (const change of ['renew', 'trust', 'serve'])
    await expect(authority[change]()).rejects.toThrow(message);
  expect(await authority.read()).toEqual(before);
});

test.each(Object.keys(issuers))(
  '%s is asked once for each rotation, even one dated in the future',
  async (api) => {
    await replaceRoot(client).then(keeper().trust);
    const watcher = await watcherWith(`--cert-management=${api}`, '--listener-address=listener.test:443');
    const kyma = await world.addKyma(api.split('/')[0]);
    await eventually(() => watcher.issueCertificate(kyma));
    await eventually(async () =>
      expect((await client.get(certificateIdOf(kyma.metadata.name, api))).status).toBeDefined(),
    );
    const before = await untilSteady(watcher, kyma);

    issuers[api].misbehave({ failing: true });
    const annotations = { caAddedToBundleAt: timestamp(new Date(Date.now() + DAY)) };
    await client.patch(gatewaySecretId, { metadata: { annotations } }, asTest);
    expect(await watcher.inspect(kyma)).toMatchObject({ rotate: true });
    expect(await watcher.checkCaRotation(kyma)).toEqual({ renewalRequested: true });
    expect(await watcher.inspect(kyma)).toEqual(before);

    issuers[api].misbehave();
    await eventually(async () =>
      expect(sent(await untilSteady(watcher, kyma), 'tls.crt')).not.toBe(sent(before, 'tls.crt')),
    );
    expect(await watcher.checkCaRotation(kyma)).toEqual({ renewalRequested: false });
  },
);

describe.skipIf(!hasUpstream)("with Istio's Gateway", () => {
  test("the legacy scheme sends the Secret's own CA, and trusts its cache for no longer than the TTL", async () => {
    issuers['cert-manager.io/v1'].misbehave({ stopped: true });
    await client.apply(gateway({ credentialName: 'klm-watcher' }), asTest);
    const since = new Date(Date.now() - DAY);
    const [root, kyma] = await Promise.all([
      replaceRoot(client, { notBefore: since }),
      world.addKyma('legacy'),
    ]);
    const [cached, expiring] = await Promise.all([watcherWith(), watcherWith('--ca-cert-cache-ttl=1s')]);
    await expect(cached.inspect(kyma)).rejects.toThrow('--ca-cert-name');

    const authority = idOf(certificateIdOf(''), 'klm-watcher-serving', 'istio-system');
    await client.apply(
      { ...authority, spec: { secretName: 'klm-watcher', issuerRef: { name: 'root' } } },
      asTest,
    );
    const validFrom = (notBefore) =>
      client.patch(
        authority,
        { status: { notBefore, renewalTime: '2999-01-01T00:00:00Z' } },
        { ...asTest, subresource: 'status' },
      );
    await validFrom(timestamp(since));
    const { certificate, key } = await issue(root, { lifetimeMs: DAY });
    const data = secretData({ 'tls.crt': certificate, 'tls.key': key, 'ca.crt': 'its own' });
    const { metadata } = await client.apply({ ...secretIdOf('legacy'), data }, asTest);
    for (const watcher of [cached, expiring])
      expect(sent(await watcher.inspect(kyma), 'ca.crt')).toBe('its own');

    await validFrom(timestamp(new Date(Date.parse(metadata.creationTimestamp) + 1000)));
    await eventually(async () => expect(await expiring.inspect(kyma)).toMatchObject({ rotate: true }));
    expect(await cached.inspect(kyma)).toMatchObject({ rotate: false });
    expect(await cached.checkCaRotation(kyma)).toEqual({ renewalRequested: true });
    expect(await cached.inspect(kyma)).toMatchObject({ rotate: false, waitingFor: expect.any(String) });
  });

  test('its address, with the port replaced, is what runtimes dial', async () => {
    await client.apply(gateway({ host: 'gateway.test' }), asTest);
    const watcher = await watcherWith('--cert-management=builtin', '--listener-port-overwrite=9443');
    const kyma = await world.addKyma('dialling');
    await watcher.issueCertificate(kyma);
    const deployment = (await watcher.inspect(kyma)).objects.find(({ kind }) => kind === 'Deployment');
    expect(deployment.spec.template.spec.containers[0].env).toContainEqual({
      name: 'KCP_ADDR',
      value: 'gateway.test:9443',
    });
  });
});

test('health follows the Deployment and names a pod in backoff', async () => {
  const port = world.runFlags['skr-webhook-service-port'];
  const watcher = await builtin('--sync-namespace=default', `--skr-webhook-service-port=${port}`);
  const kyma = await world.addKyma('health');
  await watcher.issueCertificate(kyma);
  const unready = () => whyWatcherUnready(client, 'default');
  expect(await unready()).toEqual({ message: expect.stringContaining('does not exist') });

  const [secret, ...others] = (await watcher.inspect(kyma)).objects;
  for (const object of others) await client.apply(object, asTest);
  await expect.poll(unready).toMatchObject({ message: expect.stringContaining('0 of 1 pods are ready') });
  await client.apply(secret, asTest);
  await expect.poll(unready).toBeUndefined();
  const crash = { metadata: { annotations: { [faults.crash]: 'true' } } };
  await client.patch(watcherDeploymentId('default'), crash, asTest);
  await expect.poll(unready).toMatchObject({ message: expect.stringContaining('CrashLoopBackOff') });
});

describe('start-up', () => {
  async function withResources(name, text) {
    await mkdir(join(world.dir, name));
    if (text) await writeFile(join(world.dir, name, 'resources.yaml'), text);
    return builtin(`--skr-watcher-path=${join(world.dir, name)}`);
  }

  test('resources saved with a byte order mark and CRLF give their contract', async () => {
    const containers = '{containers: [{name: a, env: [{name: KCP_CONTRACT, value: v1}]}]}';
    const lines = [
      '\uFEFF# ours',
      '---',
      'apiVersion: apps/v1',
      'kind: Deployment',
      'metadata: {name: skr-webhook}',
    ];
    const text = [...lines, `spec: {template: {spec: ${containers}}}`, '---'].join('\r\n');
    expect((await withResources('v1', text)).contract).toBe('v1');
  });

  test.each([
    [
      'no Gateway and no address',
      () => watcherWith(),
      /Gateway kcp-system\/klm-watcher does not exist.*--listener-address/,
    ],
    ['no resources.yaml', () => withResources('empty'), /--skr-watcher-path.*resources\.yaml.*ENOENT/],
    ['invalid YAML', () => withResources('invalid', 'a: b\n c: [\n'), /resources\.yaml.*line 2/],
  ])('fails with %s', async (_, start, message) => {
    await expect(start()).rejects.toThrow(message);
  });
});
