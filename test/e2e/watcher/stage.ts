import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { runtimeKymaId } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { isSignedBy } from '../../../src/lib/pki/index.js';
import {
  eventually,
  hasUpstream,
  noSweep,
  type PawlProcess,
  startWorld,
  type World,
} from '../../support/index.js';
import { kymaIn } from '../../support/kyma.js';
import {
  asTest,
  certificateIdOf,
  gateway,
  gatewaySecretId,
  installUpstreamCrds,
  readTls,
  rootSecretId,
  samplesOf,
  secretIdOf,
} from '../../support/watcher.js';

export const onRuntime = {
  secret: idOf(kinds.Secret, 'skr-webhook-tls', 'kyma-system'),
  deployment: idOf(kinds.Deployment, 'skr-webhook', 'kyma-system'),
  webhooks: idOf(kinds.ValidatingWebhookConfiguration, 'skr-webhook'),
  metrics: idOf(kinds.Service, 'skr-webhook-metrics', 'kyma-system'),
};

/** One control plane and one runtime, which Pawls with different flags and their Kymas use in turn. */
export function useStage(standIns, { simulated = 0, mesh = hasUpstream } = {}) {
  let world: World;
  let pawl: PawlProcess;
  beforeAll(async () => {
    world = await startWorld({ crds: mesh ? installUpstreamCrds : 'ours', standIns, simulated });
    if (mesh) await client().apply(gateway(), asTest);
  });
  afterAll(() => world?.stop());

  const client = () => world.controlPlane.client;
  const runtime = () => world.runtimes[0].client;

  /** The stand-in's counters outlive its pods, but there is nobody to ask while one restarts. */
  const podCount = (name) =>
    eventually(async () => {
      const { spec } = await runtime().get(onRuntime.metrics);
      const [sample] = await samplesOf(`http://${spec.clusterIP}:2112/metrics`, name);
      return Number(sample.split(' ').at(-1));
    });

  function helpersFor(kyma) {
    /** The runtime holds the Kyma's present certificate, which the present CA signed. */
    async function catchesUp() {
      await eventually(async () => {
        const [root, issued] = await Promise.all(
          [rootSecretId, secretIdOf(kyma.name)].map((id) => readTls(client(), id)),
        );
        const held = await readTls(kyma.runtime.client, onRuntime.secret);
        expect(held.certificate).toBe(issued.certificate);
        expect(isSignedBy(held.certificate, root.certificate)).toBe(true);
        expect(held.bundle).toContain(root.certificate);
        const { metadata } = (await kyma.runtime.client.get(onRuntime.deployment)).spec.template;
        expect(metadata.labels['operator.kyma-project.io/pod-restart-trigger']).toBe(
          issued.secret.metadata.resourceVersion,
        );
      });
    }

    /** A dry run goes through admission, so this ends once the API server calls a pod that reports. */
    async function isWatched(options = {}, change = { spec: { channel: 'probe' } }) {
      const before = await podCount('watcher_kcp_requests_total');
      await eventually(async () => {
        await runtime().patch(runtimeKymaId, change, { ...asTest, dryRun: true, ...options });
        expect(await podCount('watcher_kcp_requests_total')).toBeGreaterThan(before);
      });
    }

    const channelBecomes = (channel) =>
      eventually(async () => expect((await kyma.read()).status.activeChannel).toBe(channel));

    /** With no sweep, only an event can bring this edit to the control plane. */
    async function reportsEdit(channel) {
      await kyma.converges();
      await isWatched();
      await kyma.edit(() => ({ channel }));
      await channelBecomes(channel);
    }

    const lastRun = async () => (await kyma.handle().describe()).runId;
    return { ...kyma, catchesUp, isWatched, channelBecomes, reportsEdit, lastRun };
  }

  async function addKyma(name, cluster = world.runtimes[0]) {
    await world.addKyma(name, cluster);
    return helpersFor(kymaIn(world, name, cluster));
  }

  async function startPawl(api, flags, command = 'run') {
    const defaults = { 'kyma-requeue-success-interval': noSweep, 'cert-management': api };
    const started = await world.startPawl({ command, flags: { ...defaults, ...flags } });
    if (command !== 'worker') pawl = started;
    return started;
  }

  /** Asks `api`'s issuer to look after the CA. */
  function orderAuthority(api) {
    const names = { commonName: 'klm-watcher-selfsigned-ca', ipAddresses: ['127.0.0.1'] };
    const spec = { ...names, isCA: true, secretName: 'klm-watcher', issuerRef: { name: 'klm-watcher-root' } };
    return eventually(() => client().apply({ ...authorityCertificate(api), spec }, asTest));
  }

  /** Edits a Kyma twice a second. `stop` answers how many events the pod sent, and failed to, meanwhile. */
  async function startTraffic(kyma) {
    await kyma.isWatched();
    const sent = () => podCount('watcher_kcp_requests_total');
    const failed = () => podCount('watcher_failed_kcp_total');
    const before = { sent: await sent(), failed: await failed() };
    let flipping = true;
    onTestFinished(() => void (flipping = false));
    const traffic = (async () => {
      for (let flip = 0; flipping; flip++) {
        await kyma.edit(() => ({ channel: flip % 2 ? 'regular' : 'fast' }));
        await sleep(500);
      }
    })();
    return {
      async flows() {
        const count = await sent();
        await expect.poll(sent).toBeGreaterThan(count + 1);
      },
      async stop() {
        flipping = false;
        await traffic;
        return { sent: (await sent()) - before.sent, failed: (await failed()) - before.failed };
      },
    };
  }

  return {
    world: () => world,
    client,
    runtime,
    addKyma,
    startPawl,
    orderAuthority,
    startTraffic,
    metric: (name) => samplesOf(pawl.metricsUrl, name),

    /** Starts a Pawl with no CA but the one that `api`'s issuer makes, and gives it a Kyma. */
    async install(name, api, flags = {}) {
      for (const id of [gatewaySecretId, rootSecretId]) await client().delete(id);
      if (api !== 'builtin') await orderAuthority(api);
      await startPawl(api, flags);
      const kyma = await addKyma(name);
      await pawl.ready;
      await kyma.converges();
      await kyma.catchesUp();
      return kyma;
    },

    async uninstall(kyma, api) {
      await client().delete(kyma.id);
      await eventually(async () => expect(await kyma.read()).toBeUndefined());
      await pawl.stop();
      if (api !== 'builtin') await client().delete(authorityCertificate(api));
    },
  };
}

const authorityCertificate = (api) => idOf(certificateIdOf('', api), 'klm-watcher-serving', 'istio-system');
