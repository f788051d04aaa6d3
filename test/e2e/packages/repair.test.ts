// What is repaired behind a refused upgrade, and what is left to other controllers.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds, webhookKinds } from '../../../src/lib/kube/objects.js';
import { fieldManagerOf } from '../../../src/operations/packages/rules/names.js';
import { bindingKind } from '../../../src/operations/packages/rules/rbac.js';
import { createAuthority } from '../../../src/lib/pki/index.js';
import { eventually, startWorld } from '../../support/index.js';
import {
  asUser,
  conditionOf,
  controllerName,
  existingAuthority,
  namespace,
  packageIn,
  sampleCrd,
  sampleWebhooks,
  withShippedRoles,
} from '../../support/packages.js';

let world, client;
beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['packages', existingAuthority] });
  ({ client } = world.controlPlane);
  const env = await withShippedRoles(world);
  await (
    await world.startPawl({ env, flags: { 'package-sweep-interval': '5s' } })
  ).ready;
});
afterAll(() => world?.stop());

const patiently = (check) => eventually(check, { timeoutMs: 120_000 });
const withNames = (crd, names) => ({ ...crd, spec: { ...crd.spec, names: { ...crd.spec.names, ...names } } });

async function running(name, objects = [], spec = {}) {
  const provider = packageIn(world, name);
  const crd = sampleCrd('Thing', `${name}.test`);
  const release = await provider.publish('v1', [crd, ...objects]);
  await provider.install(release, spec);
  await provider.converged(release.revision);
  return { ...provider, release, crd, deploymentId: idOf(kinds.Deployment, release.revision, namespace) };
}

/** Has a run mend something else, so that it has looked at everything. */
async function afterRepair(provider) {
  const service = idOf(kinds.Service, provider.id.metadata.name, namespace);
  await client.delete(service);
  await patiently(async () => expect(await client.get(service)).toBeDefined());
  await provider.converged();
}

test.concurrent.each([
  ['empty', 'it ships no objects', ({ publish }) => publish('v2', [])],
  ['missing', 'v404', ({ release }) => ({ image: release.image.replace(/v1$/, 'v404') })],
  [
    'blocked',
    'asks for Crossplane',
    ({ publish, crd }) => publish('v2', [crd], { crossplane: { version: '>=v99' } }),
  ],
  [
    'clashing',
    'its name thing is taken by things.clashing.test',
    ({ publish, crd }) =>
      publish('v2', [crd, withNames(sampleCrd('Other', 'clashing.test'), { shortNames: ['thing'] })]),
  ],
])('behind an upgrade that is %s, the running revision is repaired', async (name, cause, upgrade) => {
  const provider = await running(name);
  const isRefused = async () =>
    expect(conditionOf(await provider.read(), 'Healthy').message).toContain(cause);
  await provider.install(await upgrade(provider));
  await patiently(isRefused);

  for (const id of [provider.crd, provider.deploymentId]) {
    const { uid } = (await client.get(id)).metadata;
    await client.delete(id);
    await patiently(async () => {
      const live = await client.get(id);
      expect(live.metadata.uid).not.toBe(uid);
      expect(controllerName(live)).toBe(provider.release.revision);
    });
  }
  await patiently(isRefused);
  expect(await client.get(sampleCrd('Other', `${name}.test`))).toBeUndefined();
});

test.concurrent(
  'an object that is restored to older content, field managers and all, is noticed',
  async () => {
    const provider = await running('restored', [], { commonLabels: { stage: 'old' } });
    const { labels, annotations } = (await client.get(provider.crd)).metadata;
    await provider.install(provider.release, { commonLabels: { stage: 'new' } });
    await provider.converged();
    const live = await client.get(provider.crd);
    // No write through the API leaves an object so, short of an apply under Pawl's own name.
    const { ownerReferences } = live.metadata;
    const older = {
      ...provider.crd,
      metadata: { ...provider.crd.metadata, labels, annotations, ownerReferences },
    };
    const restored = await client.apply(older, { manager: fieldManagerOf(provider.id) });
    const fieldsOf = ({ metadata }) =>
      metadata.managedFields.find(({ operation }) => operation === 'Apply').fieldsV1;
    expect(fieldsOf(restored)).toEqual(fieldsOf(live));
    await patiently(async () =>
      expect((await client.get(provider.crd)).metadata.labels).toEqual({ stage: 'new' }),
    );
  },
);

test.concurrent("an autoscaler's count stays, also when the Deployment is written again", async () => {
  const provider = await running('scaled');
  const { apiVersion, kind, metadata } = provider.deploymentId;
  const autoscaler = idOf(
    { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' },
    'scaled',
    namespace,
  );
  const spec = { scaleTargetRef: { apiVersion, kind, name: metadata.name }, maxReplicas: 5 };
  await client.create({ ...autoscaler, spec }, asUser);
  await client.patch(
    provider.deploymentId,
    { spec: { replicas: 3 } },
    { manager: 'autoscaler', subresource: 'scale' },
  );
  await afterRepair(provider);
  expect((await client.get(provider.deploymentId)).spec.replicas).toBe(3);

  await provider.install(provider.release, { packagePullPolicy: 'Always' });
  await provider.converged();
  const { replicas, template } = (await client.get(provider.deploymentId)).spec;
  expect([replicas, template.spec.containers[0].imagePullPolicy]).toEqual([3, 'Always']);
});

test.concurrent('a CA that an injector was asked to write stays', async () => {
  const hooks = sampleWebhooks('Validating', 'injected.test');
  hooks.metadata.annotations = { 'cert-manager.io/inject-ca-from': `${namespace}/injected` };
  const provider = await running('injected', [hooks]);
  const id = idOf(webhookKinds[0], 'crossplane-provider-injected');
  const value = btoa((await createAuthority({ commonName: 'injector', lifetimeMs: 86_400_000 })).certificate);
  await client.patch(id, [{ op: 'replace', path: '/webhooks/0/clientConfig/caBundle', value }], {
    manager: 'cainjector',
  });
  await afterRepair(provider);
  await provider.install(provider.release, { commonLabels: { written: 'again' } });
  await provider.converged();
  expect(await client.get(id)).toMatchObject({
    metadata: { labels: { written: 'again' } },
    webhooks: [{ clientConfig: { caBundle: value } }],
  });
});

test.concurrent('a binding that was made anew for another role is replaced', async () => {
  const provider = await running('rebound');
  const id = idOf(bindingKind, `crossplane:provider:${provider.release.revision}:system`);
  const { roleRef } = await client.get(id);
  await provider.annotate({ 'crossplane.io/paused': 'true' });
  await provider.converged();
  await client.delete(id);
  await client.create({ ...id, roleRef: { ...roleRef, name: 'view' } }, asUser);
  await provider.annotate({ 'crossplane.io/paused': null });
  await provider.converged();
  expect((await client.get(id)).roleRef).toEqual(roleRef);
});
