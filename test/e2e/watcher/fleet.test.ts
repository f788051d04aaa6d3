// Silent watchers, gated CA rotations and held certificates. The tests run in order, on one small fleet.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { firstExpiry } from '../../../src/activities/runner/expiry.js';
import { shootExpiries } from '../../../src/activities/shoot/expiries.js';
import { SecretStore } from '../../../src/activities/shoot/seed/secret-store.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { rotationRecordOf } from '../../../src/operations/watcher/rules/rotation-record.js';
import { describeCertificate, issue } from '../../../src/lib/pki/index.js';
import { kymaWatcher } from '../../../src/sandbox/watcher/index.js';
import { standInIssuer } from '../../../src/sandbox/watcher/issuer.js';
import { eventually, faults } from '../../support/index.js';
import { sweepNow } from '../../support/kyma.js';
import { existingAuthority, packageIn, sampleCrd } from '../../support/packages.js';
import {
  asTest,
  DAY,
  gatewaySecretId,
  readTls,
  replaceRoot,
  rootSecretId,
  secretIdOf,
} from '../../support/watcher.js';
import { teamIn } from '../webhooks/team.js';
import { onRuntime, useStage } from './stage.js';

const api = 'cert-manager.io/v1';
const ca = 'ca/istio-system/klm-watcher';
const turnGapMs = 2000;
const flags = { 'ca-rotation-reissues-per-minute': 60_000 / turnGapMs, 'enable-webhooks': false };
const issuer = standInIssuer('cert-manager');
const stage = useStage([issuer, existingAuthority, 'packages', 'webhooks'], { simulated: 2, mesh: false });
const { client, world } = stage;
/** `busy` is a real cluster with a watcher that reports. The other two are simulated. */
let busy, down, quiet, fleet, worker;

const annotate = (id, annotations, cluster = client()) =>
  cluster.patch(id, { metadata: { annotations } }, asTest);
const handleOf = (workflowId) => world().temporal.client.workflow.getHandle(workflowId);
const inState = (workflowId, wanted) => expect.poll(() => world().progress(workflowId)).toMatchObject(wanted);
const record = async () => rotationRecordOf(await client().get(rootSecretId));
const served = () => readTls(client(), gatewaySecretId);
const silentSince = (kyma) => kyma.metadata.annotations['pawl.dev/watcher-silent-since'];
const silent = () => stage.metric('pawl_watcher_silent');

/** Every version of the objects from now until the test ends. */
async function versionsOf(kind, options) {
  const [versions, ended] = [[], new AbortController()];
  onTestFinished(() => ended.abort());
  await client().watch(kind, { ...options, signal: ended.signal, changed: (each) => versions.push(each) })
    .synced;
  return versions;
}

async function heldExpiry(workflowId) {
  const samples = await stage.metric('pawl_held_certificate_expiry_timestamp_seconds');
  const sample = samples.find((each) => each.startsWith(`{object="${workflowId}"}`));
  return sample && new Date(1000 * Number(sample.split(' ').at(-1)));
}

beforeAll(async () => {
  await replaceRoot(client(), { notBefore: new Date(Date.now() - 80 * DAY) });
  [worker] = await Promise.all(['worker', 'starter'].map((command) => stage.startPawl(api, flags, command)));
  // So that no watcher is up in time to report that its runtime's Kyma was made.
  issuer.misbehave({ stopped: true });
  const clusters = [world().runtimes[0], ...world().simulated];
  fleet = await Promise.all(
    ['busy', 'down', 'quiet'].map((name, index) => stage.addKyma(name, clusters[index])),
  );
  [busy, down, quiet] = fleet;
  await eventually(async () => expect(await busy.onRuntime()).toBeDefined());
  issuer.misbehave();
  await Promise.all(fleet.map((kyma) => kyma.converges()));
});

test('a watcher that missed a change is flagged until it reports again', async () => {
  await annotate(onRuntime.deployment, { [faults.crash]: 'true' }, stage.runtime());
  await expect
    .poll(async () => (await stage.runtime().get(onRuntime.deployment)).status.readyReplicas)
    .toBeUndefined();
  await busy.edit(() => ({ channel: 'unheard' }));
  await sweepNow(world());
  expect(silentSince(await busy.read())).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
  await expect.poll(silent).toEqual(['{kyma_name="busy"} 1']);

  await annotate(onRuntime.deployment, { [faults.crash]: null }, stage.runtime());
  await busy.channelBecomes('unheard');
  expect(silentSince(await busy.converges())).toBeDefined();
  await busy.isWatched();
  await expect.poll(silent).toEqual([]);
});

test('a sweep that finds a reported change before any run has flags nothing', async () => {
  const mark = 'pawl.dev/converged';
  const before = (await busy.converges()).metadata.annotations[mark];
  await busy.edit(() => ({ channel: 'heard' }));
  await busy.channelBecomes('heard');

  // With the earlier mark back, the Kyma is as it was between the report and its run.
  const flagAfterSweep = async (annotations) => {
    await busy.converges();
    await annotate(busy.id, { [mark]: before, ...annotations });
    await sweepNow(world());
    return silentSince(await busy.read());
  };
  expect(await flagAfterSweep()).toBeUndefined();
  await eventually(async () =>
    expect(await flagAfterSweep({ 'pawl.dev/watcher-heard-at': null })).toBeDefined(),
  );
});

describe('a gated rotation', () => {
  const waitsForDown = (step) =>
    inState(ca, {
      state: 'Waiting',
      step,
      steps: expect.arrayContaining([
        expect.objectContaining({ waitingFor: '1 of 3 runtimes: kcp-system/down (Unreachable)' }),
      ]),
    });
  const switchesTo = async ({ certificate }, because) => {
    await expect.poll(async () => (await served()).certificate).toBe(certificate);
    expect((await record()).switched.because).toBe(because);
  };

  test('of a backdated CA waits for an offline runtime and a slow issuer, outlives Temporal, and fails no event', async () => {
    const old = await served();
    const versions = await versionsOf(kinds.Secret, rootSecretId.metadata);
    const traffic = await stage.startTraffic(busy);
    await down.runtime.stop();
    issuer.misbehave({ delayMs: 1500 });
    // The issuer finds the CA overdue, and renews it.
    const authorityCertificate = await stage.orderAuthority(api);

    await waitsForDown('Confirm that every runtime holds the new CA');
    await client().delete(authorityCertificate);
    expect((await served()).certificate).toBe(old.certificate);
    expect((await world().pawl(['status', ca])).stdout).toContain('kcp-system/down (Unreachable)');
    const waiting = await record();
    expect(waiting.stragglers.listed).toEqual([{ kyma: 'kcp-system/down', why: 'Unreachable' }]);

    const turns = new Map(
      versions
        .flatMap((each) => rotationRecordOf(each)?.reissued ?? [])
        .map(({ through, at }) => [through, Date.parse(at)]),
    );
    const turnOf = ({ name }) => [...turns].find(([through]) => `kcp-system/${name}` <= through)[1];
    expect(turnOf(quiet) - turnOf(busy)).toBeGreaterThanOrEqual(2 * turnGapMs);
    const issued = await Promise.all([busy, quiet].map(({ name }) => readTls(client(), secretIdOf(name))));
    for (const [index, kyma] of [busy, quiet].entries()) {
      expect(issued[index].notBefore.getTime()).toBeGreaterThan(turnOf(kyma));
    }

    const { temporal, dir } = world();
    await Promise.all([worker.stop('SIGKILL'), temporal.stop('SIGKILL')]);
    for (const suffix of ['', '-wal', '-shm'])
      await rm(join(dir, 'temporal', `temporal.db${suffix}`), { force: true });
    await temporal.start();
    worker = await stage.startPawl(api, flags, 'worker');
    await waitsForDown('Confirm that every runtime holds the new CA');

    await down.runtime.start();
    await switchesTo(await readTls(client(), rootSecretId), 'Confirmed');
    await traffic.flows();
    const { sent, failed } = await traffic.stop();
    expect(failed).toBe(0);
    expect(sent).toBeGreaterThan(10);
    expect(await record()).toMatchObject({ startedAt: waiting.startedAt, stragglers: { listed: [] } });
    expect((await readTls(client(), secretIdOf('quiet'))).certificate).toBe(issued[1].certificate);
    await inState(ca, { state: 'Succeeded' });
    expect((await world().progress(ca)).steps.map(({ name, state }) => `${state}: ${name}`)).toEqual(
      [
        'Plan',
        'Spread trust in the new CA',
        'Reissue certificates, 30 a minute',
        'Confirm that every runtime holds the new CA',
        "Switch the gateway's certificate",
        'Report progress',
      ].map((name) => `Succeeded: ${name}`),
    );
    expect((await world().histories(ca)).map(({ text }) => text).join()).not.toMatch(
      /-----BEGIN|LS0tLS1CRUdJT/,
    );
    issuer.misbehave();
  });

  test("can be held, which exports the gateway's expiry, and forced by an override that names the CA", async () => {
    const [old, { authority: earlier }] = await Promise.all([served(), record()]);
    await down.runtime.stop();
    await annotate(rootSecretId, { 'pawl.dev/force-switch': earlier });
    const root = await replaceRoot(client(), { lifetimeMs: 100 * DAY });
    await expect.poll(record).toMatchObject({ stragglers: { counts: { Unreachable: 1 } } });
    await handleOf(ca).cancel();
    await expect.poll(() => heldExpiry(ca)).toEqual(old.notAfter);
    await handleOf(ca).signal('retry');
    await expect.poll(() => heldExpiry(ca)).toBeUndefined();
    await inState(ca, { state: 'Waiting', details: { Override: expect.stringContaining('ignored') } });
    expect((await served()).certificate).toBe(old.certificate);

    const [, ...command] = (await world().progress(ca)).details['To force it now'].split(' ');
    expect(await world().kubectl(world().controlPlane, command)).toMatchObject({ code: 0 });
    await switchesTo(root, 'Override');
    await inState(ca, {
      state: 'Succeeded',
      details: { 'Unconfirmed at the last check': expect.stringContaining('kcp-system/down (Unreachable)') },
    });
  });

  test("is forced as the gateway's certificate nears expiry, and the straggler catches up later", async () => {
    const old = await served();
    const root = await replaceRoot(client());
    await expect.poll(async () => (await served()).bundle).toContain(root.certificate);
    const { certificate, key } = await issue(old, { ips: ['127.0.0.1'], lifetimeMs: 10_000 });
    await client().patch(
      gatewaySecretId,
      { data: secretData({ 'tls.crt': certificate, 'tls.key': key }) },
      asTest,
    );
    await switchesTo(root, 'Expiry');

    await down.runtime.start();
    await Promise.all(fleet.map((kyma) => kyma.catchesUp()));
  });
});

describe.concurrent("the expiry of a held object's certificate", () => {
  test("is that of a runtime's copy, however the issuer goes on renewing", async ({ expect }) => {
    await down.converges();
    const delivered = await readTls(down.runtime.client, onRuntime.secret);
    await annotate(down.id, { 'pawl.dev/hold': 'by hand' });
    await expect.poll(() => heldExpiry(down.workflowId)).toEqual(delivered.notAfter);

    await expect.poll(() => Date.now()).toBeGreaterThan(delivered.notBefore.getTime() + 1000);
    await client().delete(secretIdOf('down'));
    await eventually(async () =>
      expect((await readTls(client(), secretIdOf('down'))).notAfter).not.toEqual(delivered.notAfter),
    );
    for (const change of ['start', 'stop']) {
      await down.runtime[change]();
      const { passes } = await down.progress();
      await down.handle().signal('changed');
      await eventually(async () => {
        const progress = await down.progress();
        expect(progress.passes).toBeGreaterThan(passes);
        expect(progress.steps).toMatchObject([{ state: 'Succeeded' }]);
      });
      expect(await heldExpiry(down.workflowId)).toEqual(delivered.notAfter);
    }
    await down.runtime.start();
    await down.handle().signal('retry');
    await expect.poll(() => heldExpiry(down.workflowId)).toBeUndefined();
  });

  test('is exported for a webhook wiring', async ({ expect }) => {
    const team = await teamIn(world(), 'held');
    await team.wire();
    const { notAfter } = await eventually(() => readTls(client(), team.ids.serving));
    await handleOf(team.workflowId).cancel();
    await expect.poll(() => heldExpiry(team.workflowId)).toEqual(notAfter);
  });

  test('is exported for a provider, until that is gone', async ({ expect }) => {
    const provider = packageIn(world(), 'held');
    await provider.install(await provider.publish('v1', [sampleCrd('Thing', 'held.test')]));
    await provider.converged();
    await provider.annotate({ 'pawl.dev/hold': 'by hand' });
    const { notAfter } = await readTls(client(), idOf(kinds.Secret, 'held-tls-server', 'crossplane-system'));
    await expect.poll(() => heldExpiry(provider.workflowId)).toEqual(notAfter);
    await client().delete(provider.id);
    await expect.poll(() => heldExpiry(provider.workflowId)).toBeUndefined();
  });

  test("is, for a shoot, its control plane's or its Kyma kubeconfig's", async ({ expect }) => {
    const shoot = { metadata: { name: 'held', uid: 'held' }, status: { technicalID: 'default' } };
    const deps = { garden: client(), seed: client(), settings: { access: { validityMs: DAY } } };
    const { certificate } = await issue(await served(), { commonName: 'etcd', lifetimeMs: 2 * DAY });
    await (await SecretStore.open(client(), 'default')).ensureFiles('etcd', { 'tls.crt': certificate });
    expect(await firstExpiry(shootExpiries(deps, shoot))).toBe(
      describeCertificate(certificate).notAfter.toISOString(),
    );

    const metadata = {
      ...{ name: 'kubeconfig-held', namespace: 'kcp-system', labels: { 'pawl.dev/shoot-uid': 'held' } },
      annotations: { 'operator.kyma-project.io/last-sync': '2020-01-01T00:00:00Z' },
    };
    await client().apply({ ...kinds.Secret, metadata }, asTest);
    expect(await firstExpiry(shootExpiries(deps, shoot))).toBe('2020-01-02T00:00:00.000Z');
  });
});

test('once no Watcher asks for reports, no runtime counts as silent', async () => {
  await quiet.converges();
  await quiet.edit(() => ({ channel: 'unheard' }));
  await sweepNow(world());
  await expect.poll(silent).toEqual(['{kyma_name="quiet"} 1']);

  await client().delete(kymaWatcher);
  for (const kyma of [down, quiet]) {
    await expect
      .poll(async () => (await kyma.runtime.client.get(onRuntime.webhooks)).webhooks ?? [])
      .toEqual([]);
    await kyma.converges();
  }
  await down.edit(() => ({ channel: 'unheard' }));
  await sweepNow(world());
  expect(silentSince(await down.read())).toBeUndefined();
  // A sweep passes over a Kyma whose run is open, as a late one for the Watcher's deletion may be.
  await eventually(async () => {
    await sweepNow(world());
    expect(await silent()).toEqual([]);
  });
});
