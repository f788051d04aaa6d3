// The tests run in order, on a Pawl that starts with Lifecycle Manager's rights alone.
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { controlPlaneNamespace as namespace, kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { validatorPath } from '../../../src/operations/webhook/rules/own-wiring.js';
import { wiringKind } from '../../../src/operations/webhook/rules/types.js';
import { createAuthority, describeCertificate, issue } from '../../../src/lib/pki/index.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { asTest, certificateIn, configurationId, reaches, underTraffic } from './team.js';
import { lifecycleManagerRights, pipeRights } from '../../support/rights.js';

const wiring = idOf(wiringKind, 'pawl-webhook', namespace);
const configuration = configurationId('pawl.webhook.validator');
const serving = idOf(kinds.Secret, 'pawl-webhook-svc-signed-ca', namespace);
let world: World;
let client;
let flags;
let pawl;
let port;

const kubectl = async (...args) => {
  const result = await world.kubectl(world.controlPlane, args);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout.trim();
};

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['webhooks'] });
  ({ client } = world.controlPlane);
  port = world.runFlags['webhook-service-port'];
  await kubectl('apply', '-f', lifecycleManagerRights);
  const config = load(world.controlPlane.kubeconfig);
  config.users[0].user = { token: await kubectl('create', 'token', 'pawl', '-n', namespace) };
  const kubeconfig = join(world.dir, 'service-account.kubeconfig');
  await writeFile(kubeconfig, dump(config));
  flags = { kubeconfig, 'enable-kcp-watcher': false, 'webhook-wiring-sync-period': '3s' };
  await client.create(template('2.0.0'), asTest);
});
afterAll(() => world?.stop());

const template = (version) => ({
  ...idOf(kymaKinds.ModuleTemplate, 'sample', namespace),
  spec: { descriptor: { meta: { schemaVersion: 'v2' }, component: { name: 'example.com/sample', version } } },
});
const tryVersion = (version) => client.apply(template(version), { ...asTest, dryRun: true });
const refusesDowngrade = () =>
  eventually(() =>
    expect(tryVersion('1.9.9')).rejects.toMatchObject({
      ...{ status: 422, reason: 'Invalid' },
      message: expect.stringMatching(
        /spec.descriptor.version.*version of templates can never be decremented \(previously 2.0.0\)/,
      ),
    }),
  );

async function start(more = {}) {
  pawl = await world.startPawl({ flags: { ...flags, ...more } });
  await pawl.ready;
}

async function servedCertificate() {
  const socket = connect({ host: '127.0.0.1', port, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const { fingerprint } = describeCertificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return fingerprint;
}

test('without the rights to wire its validator, Pawl runs and says what is missing', async () => {
  await start();
  await eventually(() =>
    expect(pawl.logs()).toContain('the validator has no mounted certificate and cannot be wired'),
  );
  expect(await client.list(wiringKind)).toEqual([]);
  await tryVersion('1.0.0');
});

test('given them it wires itself, and the API server refuses a downgrade', async () => {
  await pipeRights(world, ['--', '--enable-kcp-watcher=false']);
  await reaches(client, wiring, 'Ready');
  await refusesDowngrade();
  await expect(tryVersion('latest')).rejects.toThrow('not a semantic version');
  await tryVersion('2.0.1');
  expect((await client.get(configuration)).webhooks).toMatchObject([
    {
      name: 'v1beta2.vmoduletemplate.kb.io',
      failurePolicy: 'Fail',
      clientConfig: { service: { path: validatorPath } },
    },
  ]);
});

test('a read that is forbidden is reported and retried, not taken for absence', async () => {
  const guard = idOf(wiringKind, 'guard', 'guarded');
  await kubectl('apply', '-f', 'examples/sandbox-webhook.yaml');
  expect((await reaches(client, guard, 'Error')).status.conditions[0].reason).toBe('Forbidden');
  expect(await client.list(kinds.Service, { namespace: 'guarded' })).toEqual([]);
  await pipeRights(world, ['--wiring-namespace=guarded', '--', '--enable-kcp-watcher=false']);
  await reaches(client, guard, 'Ready');
});

test("a wiring goes with its namespace, though Pawl's rights there have gone first", async () => {
  const guard = idOf(wiringKind, 'guard', 'guarded');
  await kubectl('-n', 'guarded', 'delete', 'rolebinding', '--all');
  await client.delete(idOf(kinds.Namespace, 'guarded'));
  await client.delete(guard);
  await eventually(async () => expect(await client.get(guard)).toBeUndefined());
});

test('it takes up a new CA without a restart or a failed request', async () => {
  await client.patch(wiring, { spec: { certificates: { trustDelay: '2s' } } }, asTest);
  await reaches(client, wiring, 'Ready');
  const before = await servedCertificate();
  const traffic = await underTraffic(
    () => tryVersion('2.0.1'),
    async () => {
      await client.delete(idOf(kinds.Secret, 'pawl-webhook-svc-ca', namespace));
      await eventually(async () => expect(await servedCertificate()).not.toBe(before));
      await reaches(client, wiring, 'Ready');
    },
  );
  expect(traffic.failures).toEqual([]);
  expect(await servedCertificate()).toBe(certificateIn(await client.get(serving)).fingerprint);
  await refusesDowngrade();
});

test('while Pawl is down only changes of spec are refused, and it mends itself when it is back', async () => {
  await pawl.stop('SIGKILL');
  await expect(tryVersion('2.0.1')).rejects.toThrow('failed calling webhook');
  await client.patch(template('2.0.0'), { metadata: { finalizers: ['example.com/hold'] } }, asTest);
  await client.patch(template('2.0.0'), { metadata: { finalizers: null } }, asTest);

  await client.delete(serving);
  await start();
  await refusesDowngrade();
});

test('given an owner, its configuration goes with that one and stays away until it is back', async () => {
  const owner = configurationId('owner');
  const { metadata } = await client.create(owner, asTest);
  await pawl.stop();
  await start({ 'webhook-owner': 'owner' });
  await eventually(async () =>
    expect((await client.get(configuration)).metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]),
  );

  await client.delete(owner);
  await eventually(async () => expect(await client.get(configuration)).toBeUndefined());
  expect((await reaches(client, wiring, 'Warning')).status.warnings.join()).toContain('owner does not exist');
  expect(await client.get(configuration)).toBeUndefined();

  await client.create(owner, asTest);
  await refusesDowngrade();
});

test('with a mounted certificate it unwires itself, and serves and reloads the files', async () => {
  await pawl.stop();
  const dir = join(world.dir, 'serving-certs');
  const authority = await createAuthority({ commonName: 'installation', lifetimeMs: 3_600_000 });
  async function mount() {
    const { certificate, key } = await issue(authority, { ips: ['127.0.0.1'], lifetimeMs: 3_600_000 });
    await mkdir(dir, { recursive: true });
    await Promise.all([writeFile(join(dir, 'tls.crt'), certificate), writeFile(join(dir, 'tls.key'), key)]);
    return describeCertificate(certificate).fingerprint;
  }
  const [entry] = (await client.get(configuration)).webhooks;
  const first = await mount();
  await start({ 'webhook-cert-dir': dir });
  expect(await servedCertificate()).toBe(first);
  await eventually(async () => expect(await client.get(wiring)).toBeUndefined());
  expect(await client.get(configuration)).toBeUndefined();

  const clientConfig = {
    url: `https://127.0.0.1:${port}${validatorPath}`,
    caBundle: btoa(authority.certificate),
  };
  const webhooks = [{ ...entry, clientConfig, admissionReviewVersions: ['v1beta1'] }];
  await client.create({ ...configurationId('installed'), webhooks }, asTest);
  await refusesDowngrade();

  await writeFile(join(dir, 'tls.key'), 'damaged');
  await eventually(() => expect(pawl.logs()).toContain("could not load the webhook's certificate"));
  expect(await servedCertificate()).toBe(first);
  const second = await mount();
  await expect.poll(servedCertificate).toBe(second);
});
