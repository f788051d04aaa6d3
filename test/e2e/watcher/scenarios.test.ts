import { once } from 'node:events';
import { createServer } from 'node:https';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds, secretData, timestamp } from '../../../src/lib/kube/objects.js';
import { subject } from '../../../src/operations/watcher/rules/certificates.js';
import { rotationRecordOf } from '../../../src/operations/watcher/rules/rotation-record.js';
import { createAuthority, issue } from '../../../src/lib/pki/index.js';
import { nowhere } from '../../../src/sandbox/pawl-process.js';
import { kymaWatcher } from '../../../src/sandbox/watcher/index.js';
import { standInIssuer } from '../../../src/sandbox/watcher/issuer.js';
import { admitting } from '../../support/admission.js';
import { eventually, hasUpstream } from '../../support/index.js';
import { sweepNow } from '../../support/kyma.js';
import {
  asTest,
  certificateIdOf,
  DAY,
  gateway,
  gatewaySecretId,
  readTls,
  replaceRoot,
  rootSecretId,
  secretIdOf,
} from '../../support/watcher.js';
import { onRuntime, useStage } from './stage.js';

const [certManager, gardener] = ['cert-manager.io/v1', 'cert.gardener.cloud/v1alpha1'];
const issuers = { [certManager]: standInIssuer('cert-manager'), [gardener]: standInIssuer('gardener') };
const stage = useStage(Object.values(issuers));
const { client, runtime } = stage;
const policyKind = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' };

const setBundledAt = (date) =>
  client().patch(
    gatewaySecretId,
    { metadata: { annotations: { caAddedToBundleAt: timestamp(date) } } },
    asTest,
  );
const putPair = (id, { certificate, key }) =>
  client().patch(id, { data: secretData({ 'tls.crt': certificate, 'tls.key': key }) }, asTest);
const changes = (id, before) =>
  eventually(async () => expect((await readTls(client(), id)).certificate).not.toBe(before.certificate));

const whySwitched = async () => rotationRecordOf(await client().get(rootSecretId))?.switched?.because;

/** An issuer makes a new CA when the Secret of the old one is gone. */
async function rotateAuthority() {
  const before = await readTls(client(), rootSecretId);
  await client().delete(rootSecretId);
  await changes(rootSecretId, before);
}

describe('with the built-in issuer', () => {
  let kyma;
  beforeAll(async () => void (kyma = await stage.install('builtin', 'builtin')));

  test('a watcher event arrives before the change is stored, and the change is still picked up', async () => {
    await kyma.isWatched();
    const authority = await createAuthority({ commonName: 'slow', ips: ['127.0.0.1'], lifetimeMs: DAY });
    let [calls, release] = [0, () => {}];
    const released = new Promise((resolve) => (release = resolve));
    const slow = createServer(
      { cert: authority.certificate, key: authority.key },
      admitting(async ({ dryRun }) => {
        calls++;
        if (!dryRun) await released;
        return { allowed: true };
      }),
    );
    await once(slow.listen(0, '127.0.0.1'), 'listening');
    const [{ rules, admissionReviewVersions }] = (await runtime().get(onRuntime.webhooks)).webhooks;
    const clientConfig = {
      url: `https://127.0.0.1:${slow.address().port}`,
      caBundle: btoa(authority.certificate),
    };
    const webhook = {
      name: 'slow.example.com',
      rules,
      admissionReviewVersions,
      clientConfig,
      sideEffects: 'None',
      timeoutSeconds: 30,
    };
    const configuration = { ...idOf(kinds.ValidatingWebhookConfiguration, 'slow'), webhooks: [webhook] };
    await runtime().apply(configuration, asTest);
    onTestFinished(() =>
      runtime()
        .delete(configuration)
        .then(() => void slow.close().closeAllConnections()),
    );
    await eventually(async () => {
      await runtime().patch(runtimeKymaId, { metadata: { labels: { a: 'b' } } }, { ...asTest, dryRun: true });
      expect(calls).toBeGreaterThan(0);
    });

    await kyma.converges();
    const before = await kyma.lastRun();
    const edit = stage
      .world()
      .kubectl(kyma.runtime, [
        ...[
          '-n',
          'kyma-system',
          'patch',
          'kyma',
          'default',
          '--type=merge',
          '-p',
          '{"spec":{"channel":"slow"}}',
        ],
      ]);
    await expect.poll(kyma.lastRun).not.toBe(before);
    expect((await kyma.converges()).status.activeChannel).toBe('regular');
    release();
    expect(await edit).toMatchObject({ code: 0 });
    await kyma.channelBecomes('slow');
  });

  test('a certificate is renewed when it falls due, with no sweep', async () => {
    const { commonName, dnsNames } = await readTls(client(), secretIdOf(kyma.name));
    const request = { commonName, dnsNames, subject, notBefore: new Date(), lifetimeMs: 30 * DAY + 5000 };
    const ageing = await issue(await readTls(client(), rootSecretId), request);
    await putPair(secretIdOf(kyma.name), ageing);
    await changes(secretIdOf(kyma.name), ageing);
    const { notAfter } = await readTls(client(), secretIdOf(kyma.name));
    expect(notAfter.getTime() - 60 * DAY).toBeGreaterThan(request.notBefore.getTime() + 3000);
    await kyma.catchesUp();
  });

  test('the CA is renewed when it falls due, and an expired one leaves the bundle', async () => {
    const { ca } = await readTls(client(), gatewaySecretId);
    const expiring = await createAuthority({ commonName: 'expiring', lifetimeMs: 3000 });
    await client().patch(
      gatewaySecretId,
      { data: secretData({ 'ca.crt': ca + expiring.certificate }) },
      asTest,
    );
    await changes(
      rootSecretId,
      await replaceRoot(client(), { notBefore: new Date(Date.now() - 29 * DAY + 3000) }),
    );
    await kyma.catchesUp();
    await expect
      .poll(async () => (await readTls(runtime(), onRuntime.secret)).ca)
      .not.toContain(expiring.certificate);
    const { certificate } = await readTls(client(), rootSecretId);
    await expect.poll(async () => (await readTls(client(), gatewaySecretId)).certificate).toBe(certificate);
    expect(await whySwitched()).toBe('Confirmed');
    await kyma.reportsEdit('renewed');
  });

  test("a Kyma's deletion leaves nothing of its watcher", async () => {
    await stage.uninstall(kyma, 'builtin');
    for (const id of Object.values(onRuntime)) expect(await runtime().get(id)).toBeUndefined();
    expect(await client().get(secretIdOf(kyma.name))).toBeUndefined();
  });
});

describe.skipIf(!hasUpstream)('with a legacy installation', () => {
  test('scenario L3: after a CA rotation the Secret is removed, issued again and synced', async () => {
    await client().apply(gateway({ credentialName: 'klm-watcher' }), asTest);
    await client().patch(
      kymaWatcher,
      { spec: { labelsToWatch: { [labels.watchedBy]: 'lifecycle-manager' } } },
      asTest,
    );
    const kyma = await stage.install('legacy', certManager, { 'skr-watcher-contract': 'v1' });
    onTestFinished(async () => {
      await stage.uninstall(kyma, certManager);
      await client().apply(gateway(), asTest);
      await client().apply(kymaWatcher, asTest);
    });
    const { metadata } = await client().get(secretIdOf(kyma.name));
    // Creation times have whole seconds.
    await expect.poll(() => timestamp(new Date())).not.toBe(metadata.creationTimestamp);

    await rotateAuthority();
    await kyma.catchesUp();
    expect((await client().get(secretIdOf(kyma.name))).metadata.uid).not.toBe(metadata.uid);
    expect(await client().get(gatewaySecretId)).toBeUndefined();
    await kyma.reportsEdit('legacy');
  });
});

// Either way the gateway waits four days. fleet.test.ts has cert-manager under the gate.
describe.each([
  [certManager, 'on the timer', { 'enable-gated-ca-rotation': false }, undefined],
  [gardener, 'gated', { 'istio-gateway-server-cert-switch-grace-period': '96h' }, 'Confirmed'],
])('with %s, %s', (api, _how, flags, because) => {
  let kyma;
  beforeAll(async () => {
    kyma = await stage.install(api.split('/')[0], api, {
      'self-signed-cert-renew-buffer': '1s',
      ...flags,
    });
  });
  afterAll(() => stage.uninstall(kyma, api));

  test('scenario 2: no event fails while the CA rotates under continuous traffic', async () => {
    const traffic = await stage.startTraffic(kyma);
    for (let rotation = 0; rotation < 2; rotation++) {
      const served = await readTls(client(), gatewaySecretId);
      await rotateAuthority();
      await kyma.catchesUp();
      expect((await readTls(client(), gatewaySecretId)).certificate).toBe(served.certificate);
      // The four days of grace pass.
      await setBundledAt(new Date(Date.now() - 4 * DAY));
      await changes(gatewaySecretId, served);
      expect(await whySwitched()).toBe(because);
      await traffic.flows();
    }
    const { sent, failed } = await traffic.stop();
    expect(failed).toBe(0);
    expect(sent).toBeGreaterThan(3);
  });

  test('scenario 3: the not-renewed metric rises while the issuer is down, and then disappears', async () => {
    const alarm = () => stage.metric('lifecycle_mgr_self_signed_cert_not_renew');
    const before = await readTls(client(), secretIdOf(kyma.name));
    expect(await alarm()).toEqual([]);
    issuers[api].misbehave({ stopped: true });
    await expect.poll(() => timestamp(new Date())).not.toBe(timestamp(before.notBefore));
    await setBundledAt(new Date());
    await expect.poll(alarm).toEqual([`{kyma_name="${kyma.name}"} 1`]);

    issuers[api].misbehave();
    await expect.poll(alarm).toEqual([]);
    await changes(secretIdOf(kyma.name), before);
    await kyma.catchesUp();
  });

  test("scenario 4: a metric rises when the gateway's certificate is close to expiry", async () => {
    const alarm = () => stage.metric('lifecycle_mgr_gateway_secret_server_cert_close_to_expiry');
    const served = await readTls(client(), gatewaySecretId);
    expect(await alarm()).toEqual(['0']);
    await putPair(gatewaySecretId, await issue(served, { ips: ['127.0.0.1'], lifetimeMs: 13 * DAY }));
    await expect.poll(alarm).toEqual(['1']);
    await putPair(gatewaySecretId, served);
    await expect.poll(alarm).toEqual(['0']);
  });

  test("scenario 1: the watcher's objects return, each change starts a pass, and the certificate goes last", async () => {
    await kyma.converges();
    for (const id of [onRuntime.deployment, onRuntime.secret]) await runtime().delete(id);
    await sweepNow(stage.world());
    await kyma.catchesUp();
    const before = await readTls(client(), secretIdOf(kyma.name));
    await client().delete(secretIdOf(kyma.name));
    await changes(secretIdOf(kyma.name), before);
    await kyma.catchesUp();

    // Nothing enforces policies here, so this shows only that the watcher's own stay beside a stranger's.
    const denyAll = {
      ...idOf(policyKind, 'deny-all', 'kyma-system'),
      spec: { podSelector: {}, policyTypes: ['Ingress', 'Egress'] },
    };
    await runtime().apply(denyAll, asTest);
    await kyma.reportsEdit('edited');
    expect(await runtime().list(policyKind, { namespace: 'kyma-system' })).toHaveLength(5);

    await client().patch(kymaWatcher, { spec: { field: 'status' } }, asTest);
    await expect
      .poll(async () => (await runtime().get(onRuntime.webhooks)).webhooks[0].rules[0].resources)
      .toEqual(['kymas/status']);
    const [status, tamper] = [{ subresource: 'status' }, { status: { state: 'Warning' } }];
    await kyma.isWatched(status, tamper);
    await kyma.converges();
    await runtime().patch(runtimeKymaId, tamper, { ...asTest, ...status });
    await expect.poll(async () => (await kyma.onRuntime()).status.state).toBe('Ready');

    // The runtime disappears first, then the Kyma is deleted, and last its access Secret.
    await stage
      .world()
      .setAccess(kyma.name, kyma.runtime.pawlKubeconfig.replace(kyma.runtime.url, `https://${nowhere}`));
    await client().delete(kyma.id);
    await client().delete(idOf(kinds.Secret, kyma.name, 'kcp-system'));
    await expect.poll(kyma.read).toBeUndefined();
    for (const id of [certificateIdOf(kyma.name, api), secretIdOf(kyma.name)])
      expect(await client().get(id)).toBeUndefined();

    for (const id of [onRuntime.webhooks, runtimeKymaId]) await runtime().delete(id);
    await client().apply(kymaWatcher, asTest);
  });
});
