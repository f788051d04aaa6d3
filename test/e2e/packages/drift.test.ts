import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds, secretData, secretText, webhookKinds } from '../../../src/lib/kube/objects.js';
import { clusterRoleKind } from '../../../src/operations/packages/rules/rbac.js';
import { issue } from '../../../src/lib/pki/index.js';
import { eventually, startWorld } from '../../support/index.js';
import { asUser, namespace, packageIn, sampleCrd, sampleWebhooks } from '../../support/packages.js';

const crd = sampleCrd('Thing', 'drift.test');
const webhook = idOf(webhookKinds[0], 'crossplane-provider-drift');
const [root, leaf] = ['crossplane-root-ca', 'drift-tls-server'].map((name) =>
  idOf(kinds.Secret, name, namespace),
);

let world, client, provider, revision;
beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['packages'] });
  ({ client } = world.controlPlane);
  await world.startPawl({ flags: { 'package-sweep-interval': '2s' } });
  provider = packageIn(world, 'drift');
  await provider.install(await provider.publish('v1', [crd, sampleWebhooks('Validating', 'drift.test')]), {
    commonLabels: { ours: 'a' },
  });
  revision = (await provider.converged()).status.currentRevision;
});
afterAll(() => world?.stop());

async function afterSweeps(count) {
  const probes = async () =>
    (await world.controlPlane.requests()).filter(({ name }) => name === leaf.metadata.name).length;
  const before = await probes();
  await eventually(async () => expect(await probes()).toBeGreaterThanOrEqual(before + count));
}

test('an idle sweep writes nothing, pulls nothing and starts no run, whatever others add', async () => {
  await afterSweeps(2);
  await provider.converged();
  const activity = async () => [
    (await world.controlPlane.writes()).filter(({ uri }) => /crossplane|drift/.test(uri)).length,
    world.registry.requests(),
    (await world.temporal.client.workflow.getHandle(provider.workflowId).describe()).runId,
  ];
  const before = await activity();
  await provider.annotate({ theirs: 'b' }, crd);
  await afterSweeps(3);
  expect(await activity()).toEqual(before);
});

test.each([
  ['a deleted CRD', () => crd, undefined, { metadata: { labels: { ours: 'a' } } }],
  [
    'an edited webhook',
    () => webhook,
    [{ op: 'replace', path: '/webhooks/0/clientConfig/service/port', value: 1 }],
    { webhooks: [{ clientConfig: { service: { port: 9443 } } }] },
  ],
  [
    'a scaled-down Deployment',
    () => idOf(kinds.Deployment, revision, namespace),
    { spec: { replicas: 0 } },
    { spec: { replicas: 1 } },
  ],
  [
    'a deleted role',
    () => idOf(clusterRoleKind, `crossplane:provider:${revision}:system`),
    undefined,
    { kind: 'ClusterRole' },
  ],
])('%s comes back', async (_what, id, patch, want) => {
  await (patch ? client.patch(id(), patch, asUser) : client.delete(id()));
  await eventually(async () => {
    const live = await client.get(id());
    expect(live).toMatchObject(want);
    expect(live.metadata.deletionTimestamp).toBeUndefined();
  });
  await provider.converged();
});

test('a CRD that is being deleted does not keep its provider from starting, and comes back', async () => {
  const hold = (finalizers) => client.patch(crd, { metadata: { finalizers } }, asUser);
  const { uid } = (await hold(['drift.test/held'])).metadata;
  await client.delete(crd);
  const deployment = idOf(kinds.Deployment, revision, namespace);
  await client.delete(deployment);
  await eventually(async () => expect(await client.get(deployment)).toBeDefined());
  await provider.converged();
  await hold(null);
  await eventually(async () => expect((await client.get(crd)).metadata.uid).not.toBe(uid));
  await provider.converged();
});

test('a common label that is taken out of the spec leaves the objects', async () => {
  await client.patch(provider.id, { spec: { commonLabels: { ours: null, later: 'c' } } }, asUser);
  await provider.converged(revision);
  expect((await client.get(crd)).metadata.labels).toEqual({ later: 'c' });
});

test('a certificate near its end is renewed, and no webhook is rewritten', async () => {
  const authority = await client.get(root);
  const dnsNames = ['drift', `drift.${namespace}`, `drift.${namespace}.svc`];
  const ending = await issue(
    { certificate: secretText(authority, 'tls.crt'), key: secretText(authority, 'tls.key') },
    { commonName: 'Crossplane', dnsNames, lifetimeMs: 3_600_000 },
  );
  const { resourceVersion } = (await client.get(webhook)).metadata;
  await client.patch(
    leaf,
    { data: secretData({ 'tls.crt': ending.certificate, 'tls.key': ending.key }) },
    asUser,
  );
  await eventually(async () => {
    const renewed = new X509Certificate(secretText(await client.get(leaf), 'tls.crt'));
    expect(Date.parse(renewed.validTo) - Date.now()).toBeGreaterThan(300 * 86_400_000);
  });
  await provider.converged();
  expect((await client.get(webhook)).metadata.resourceVersion).toBe(resourceVersion);
});

test('a deleted CA is made anew, and certificates and webhooks follow', async () => {
  await client.delete(root);
  await eventually(async () => {
    const { data } = await client.get(root);
    expect((await client.get(leaf)).data['ca.crt']).toBe(data['tls.crt']);
    expect((await client.get(webhook)).webhooks[0].clientConfig.caBundle).toBe(data['tls.crt']);
  });
});
