// Pawl with the real watcher, cert-manager and template-operator, on a production Temporal with its default settings.
import { X509Certificate } from 'node:crypto';
import { Client } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { addKyma, setAccess } from '../../../src/sandbox/kymas.js';
import { eventually } from '../../support/eventually.js';
import { kymaIn } from '../../support/kyma.js';
import { skipping } from '../../support/node/machine.js';
import { publish, release } from './catalog.js';
import { hosts, ports, startLandscape } from './landscape.js';
import { whyNoPeers } from './peers.js';
import { startStage } from './stage.js';

const timeout = 15 * 60_000;
const module = 'template-operator';
const sample = idOf(
  { apiVersion: 'operator.kyma-project.io/v1alpha1', kind: 'Sample' },
  'sample-yaml',
  'kyma-system',
);

describe.skipIf(skipping(whyNoPeers))('with its real peers', { timeout }, () => {
  let stage, landscape, runtime, kyma, client;

  beforeAll(async () => {
    stage = await startStage('{}');
    const { connection } = await stage.readyForPawl();
    landscape = await startLandscape(stage);
    ({ client } = landscape.controlPlane);
    // With no sweep, only the watcher can tell Pawl of an edit on the runtime.
    const noSweep = ['kyma', 'manifest'].map((kind) => `--${kind}-requeue-success-interval=24h`);
    [runtime] = await Promise.all([
      landscape.startRuntime(),
      landscape.deploy('pawl', [landscape.registryFlag, ...noSweep]),
    ]);
    await publish(stage.programs, landscape, { version: '1.0.5' });
    await release(landscape, { channels: { regular: '1.0.5' } });
    const temporal = { client: new Client({ connection, namespace: landscape.temporalNamespace() }) };
    kyma = kymaIn({ controlPlane: landscape.controlPlane, temporal }, 'one', runtime);
  }, timeout);
  afterAll(async () => {
    await landscape?.stop();
    await stage?.stop();
  });

  const certificateIn = async (cluster, name, namespace) =>
    new X509Certificate(atob((await cluster.get(idOf(kinds.Secret, name, namespace))).data['tls.crt']));
  const root = () => certificateIn(client, 'klm-watcher', 'istio-system');
  const watchers = () => certificateIn(runtime.client, 'skr-webhook-tls', 'kyma-system');

  test("a Kyma gets the watcher, with cert-manager's certificate", async () => {
    await setAccess(client, 'one', await runtime.kubeconfigAt(hosts.runtime, ports.runtime));
    await addKyma(client, 'one');
    await kyma.converges();
    expect((await watchers()).verify((await root()).publicKey)).toBe(true);
  });

  test("the watcher reports an edit, and the module's operator serves its default CR", async () => {
    await kyma.enable(module);
    await kyma.moduleBecomes(module, { state: 'Ready' });
    await eventually(async () => expect((await runtime.client.get(sample)).status.state).toBe('Ready'));
    expect(new Set(landscape.gateway.answers)).toEqual(new Set([200]));
  });

  test('a new CA reaches the watcher, and only then the gateway', async () => {
    const old = await root();
    await client.delete(idOf(kinds.Secret, 'klm-watcher', 'istio-system'));
    const served = () => certificateIn(client, 'klm-istio-gateway', 'istio-system');
    await eventually(async () => expect((await served()).fingerprint).not.toBe(old.fingerprint), {
      timeoutMs: 300_000,
    });
    expect((await watchers()).verify((await root()).publicKey)).toBe(true);
  });

  test('the watcher still reports, and the operator cleans up before it goes', async () => {
    await kyma.converges();
    await kyma.disable(module);
    await kyma.moduleGoes(module);
    expect(await runtime.client.list(kinds.Deployment, { namespace: 'template-operator-system' })).toEqual(
      [],
    );
    expect(new Set(landscape.gateway.answers)).toEqual(new Set([200]));
  });

  test('a deleted Kyma takes its watcher and its certificate along', async () => {
    await client.delete(kyma.id);
    await eventually(async () => expect(await client.get(kyma.id)).toBeUndefined());
    expect(await runtime.client.list(kinds.ValidatingWebhookConfiguration)).toEqual([]);
    expect(await client.get(idOf(kinds.Secret, 'one-webhook-tls', 'istio-system'))).toBeUndefined();
  });
});
