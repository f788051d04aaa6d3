import { afterAll, beforeAll, expect } from 'vitest';
import { runtimeKymaId } from '../../../src/domain/kyma/runtime-objects.js';
import { idOf, kinds } from '../../../src/domain/objects.js';
import { isSignedBy } from '../../../src/pki/index.js';
import { eventually, hasUpstream, startWorld, type PawlProcess, type World } from '../../support/index.js';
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
export function useStage(standIns) {
  let world: World;
  let pawl: PawlProcess;
  beforeAll(async () => {
    world = await startWorld({ crds: hasUpstream ? installUpstreamCrds : 'ours', standIns });
    if (hasUpstream) await client().apply(gateway(), asTest);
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
        const held = await readTls(runtime(), onRuntime.secret);
        expect(held.certificate).toBe(issued.certificate);
        expect(isSignedBy(held.certificate, root.certificate)).toBe(true);
        expect(held.bundle).toContain(root.certificate);
        const { metadata } = (await runtime().get(onRuntime.deployment)).spec.template;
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

  return {
    world: () => world,
    client,
    runtime,
    podCount,
    metric: (name) => samplesOf(pawl.metricsUrl, name),

    /** Starts a Pawl with an hourly sweep and no CA but the one that `api`'s issuer makes, and gives it a Kyma. */
    async install(name, api, flags = {}) {
      for (const id of [gatewaySecretId, rootSecretId]) await client().delete(id);
      if (api !== 'builtin') {
        const names = { commonName: 'klm-watcher-selfsigned-ca', ipAddresses: ['127.0.0.1'] };
        const spec = {
          ...names,
          isCA: true,
          secretName: 'klm-watcher',
          issuerRef: { name: 'klm-watcher-root' },
        };
        await eventually(() => client().apply({ ...authorityCertificate(api), spec }, asTest));
      }
      const hourly = { 'kyma-requeue-success-interval': '1h', 'cert-management': api };
      pawl = await world.startPawl({ flags: { ...hourly, ...flags } });
      await world.addKyma(name, world.runtimes[0]);
      const kyma = helpersFor(kymaIn(world, name, world.runtimes[0]));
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
