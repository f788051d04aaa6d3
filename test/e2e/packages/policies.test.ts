// Activation, pausing, pulling, pruning and runtime configs, with Pawl as a restricted account.
import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds, secretText, webhookKinds } from '../../../src/lib/kube/objects.js';
import { runtimeConfigKind } from '../../../src/operations/packages/rules/names.js';
import { clusterRoleKind } from '../../../src/operations/packages/rules/rbac.js';
import { serviceAccountKind } from '../../../src/operations/packages/rules/runtime.js';
import { packageStream } from '../../../src/sandbox/packages/publish.js';
import { eventually, startWorld } from '../../support/index.js';
import {
  asUser,
  conditionOf,
  controllerName,
  existingAuthority,
  metaObject,
  namespace,
  ownerNames,
  packageIn,
  sampleCrd,
  sampleWebhooks,
  withShippedRoles,
} from '../../support/packages.js';

let world, client;
beforeAll(async () => {
  world = await startWorld({
    runtimes: 0,
    garbageCollector: true,
    standIns: ['packages', existingAuthority],
  });
  ({ client } = world.controlPlane);
  const env = await withShippedRoles(world);
  await (
    await world.startPawl({ env, flags: { 'package-sweep-interval': '5s' } })
  ).ready;
});
afterAll(() => world?.stop());

const reasonOf = (provider, type, reason) =>
  eventually(async () => expect(conditionOf(await provider.read(), type)?.reason).toBe(reason));
const setState = (provider, { revision }, desiredState) =>
  client.patch(provider.revisionId(revision), { spec: { desiredState } }, asUser);
const named = (name) => ({ metadata: { name } });

/** Answers the part of a package's spec that refers to it. */
async function runtimeConfig(name, spec) {
  await client.apply({ ...idOf(runtimeConfigKind, name), spec }, asUser);
  return { runtimeConfigRef: { name } };
}

test.concurrent('under the manual policy a revision only owns until a person activates it', async () => {
  const provider = packageIn(world, 'manual');
  const [shared, added] = ['Shared', 'Added'].map((kind) => sampleCrd(kind, 'manual.test'));
  const webhook = idOf(webhookKinds[0], 'crossplane-provider-manual');
  const a = await provider.publish('v1', [shared, sampleWebhooks('Validating', 'manual.test')]);
  const b = await provider.publish('v2', [shared, added]);
  const manual = { revisionActivationPolicy: 'Manual' };

  await provider.install(a, manual);
  const { status } = await provider.converged(a.revision);
  expect(status.conditions.map(({ reason }) => reason)).toEqual([
    'AwaitingActivation',
    'InactivePackageRevision',
  ]);
  expect((await provider.revision(a.revision)).spec.desiredState).toBe('');
  expect(await client.get(shared)).toBeUndefined();
  await setState(provider, a, 'Active');
  await reasonOf(provider, 'Healthy', 'HealthyPackageRevision');

  await provider.install(b, manual);
  await provider.converged(b.revision);
  expect((await provider.revision(a.revision)).spec.desiredState).toBe('Inactive');
  expect(ownerNames(await client.get(shared))).toEqual(['manual', a.revision, b.revision].sort());
  expect(controllerName(await client.get(shared))).toBeUndefined();
  for (const absent of [client.get(added), client.get(webhook), provider.deployment(a.revision)])
    expect(await absent).toBeUndefined();

  await setState(provider, b, 'Active');
  await reasonOf(provider, 'Healthy', 'HealthyPackageRevision');
  expect(controllerName(await client.get(added))).toBe(b.revision);
  await setState(provider, b, 'Inactive');
  await reasonOf(provider, 'Healthy', 'AwaitingActivation');
  await provider.converged();
  expect(controllerName(await client.get(added))).toBeUndefined();
  expect(await provider.deployment(b.revision)).toBeUndefined();
});

test.concurrent('a pause halts a package, and a revision even in its deletion', async () => {
  const provider = packageIn(world, 'paused');
  const [a, b] = await Promise.all(
    ['A', 'B'].map((kind) => provider.publish(kind, [sampleCrd(kind, 'paused.test')])),
  );
  const pause = (value, target) => provider.annotate({ 'crossplane.io/paused': value }, target);
  await provider.install(a);
  await provider.converged(a.revision);

  await pause('true');
  await provider.install(b);
  expect(conditionOf(await provider.converged(), 'Synced').reason).toBe('ReconcilePaused');
  expect(await provider.revisions()).toEqual([a.revision]);

  await pause('true', provider.revisionId(a.revision));
  await pause(null);
  await eventually(async () =>
    expect(conditionOf(await provider.read(), 'Synced').message).toContain(a.revision),
  );
  expect(await provider.revisions()).toEqual([a.revision]);

  await client.delete(provider.revisionId(a.revision));
  const { passes } = await world.progress(provider.workflowId);
  await world.pawl(['retry', provider.workflowId]);
  await eventually(async () => {
    const progress = await world.progress(provider.workflowId);
    expect([progress.state, progress.passes > passes]).toEqual(['Waiting', true]);
  });
  expect(await provider.revisions()).toEqual([a.revision]);
  await pause(null, provider.revisionId(a.revision));
  await provider.converged(b.revision);
  expect(await provider.revisions()).toEqual([b.revision]);
});

test.concurrent('Always follows a tag, and a restored revision finds its objects again', async () => {
  const provider = packageIn(world, 'moving');
  const crds = ['A', 'B'].map((kind) => sampleCrd(kind, 'moving.test'));
  const a = await provider.publish('latest', crds.slice(0, 1));
  await provider.install(a, { packagePullPolicy: 'Always' });
  await provider.converged(a.revision);
  const b = await provider.publish('latest', crds);
  await provider.converged(b.revision);

  await client.patch(provider.revisionId(a.revision), { status: null }, { ...asUser, subresource: 'status' });
  await eventually(async () =>
    expect((await provider.revision(a.revision)).status.objectRefs).toMatchObject([
      { name: 'as.moving.test' },
    ]),
  );
  expect(controllerName(await client.get(crds[0]))).toBe(b.revision);
});

test.concurrent('the gates name what is wrong, and can be switched off', async () => {
  const [base, provider] = ['base', 'gated'].map((name) => packageIn(world, name));
  const crd = sampleCrd('Thing', 'gated.test');
  await base.install(await base.publish('v1.0.0', [sampleCrd('Thing', 'base.test')]));
  const dependsOn = [{ provider: `${world.registry.host}/acme/base`, version: '>=v2.0.0' }];
  const release = await provider.publish('v1', [crd], { crossplane: { version: '>=v99' }, dependsOn });

  await provider.install(release, { packagePullPolicy: 'Never' });
  await provider.unhealthy('"Never" is not supported');
  await provider.install(release);
  await provider.unhealthy('asks for Crossplane ">=v99"');
  await eventually(async () => expect((await world.progress(provider.workflowId)).state).toBe('Blocked'));
  await provider.install(release, { ignoreCrossplaneConstraints: true });
  await provider.unhealthy('acme/base is installed at v1.0.0, which is not within >=v2.0.0');
  expect((await provider.revision(release.revision)).status).toMatchObject({
    foundDependencies: 1,
    invalidDependencies: 1,
  });
  expect(await client.get(crd)).toBeUndefined();
  await provider.install(release, { ignoreCrossplaneConstraints: true, skipDependencyResolution: true });
  await provider.converged(release.revision);

  await provider.install(await provider.publish('v2', 'kind: [unclosed\n'));
  await provider.unhealthy('package.yaml: line 2');
  expect(controllerName(await client.get(crd))).toBe(release.revision);
});

test.concurrent("a runtime config's names are used, also by webhooks and across an upgrade", async () => {
  const provider = packageIn(world, 'tuned');
  const containers = [{ name: 'package-runtime', args: ['--debug'] }];
  const spec = {
    deploymentTemplate: { ...named('fixed'), spec: { selector: {}, template: { spec: { containers } } } },
    serviceTemplate: named('renamed'),
    serviceAccountTemplate: named('account'),
  };
  const hooks = sampleWebhooks('Validating', 'tuned.test');
  const a = await provider.publish('v1', [hooks]);
  const b = await provider.publish('v2', [hooks, sampleCrd('Thing', 'tuned.test')]);
  const configured = { runtimeConfigRef: { name: 'tuned' } };
  await provider.install(a, configured);
  await provider.unhealthy('DeploymentRuntimeConfig tuned does not exist');
  await runtimeConfig('tuned', spec);
  await provider.converged(a.revision);
  await provider.install(b, configured);
  await provider.converged(b.revision);

  const { webhooks } = await client.get(idOf(webhookKinds[0], 'crossplane-provider-tuned'));
  expect(webhooks[0].clientConfig.service.name).toBe('renamed');
  expect(controllerName(await client.get(idOf(kinds.Service, 'renamed', namespace)))).toBe(b.revision);
  expect((await provider.deployment('fixed')).spec.template.spec).toMatchObject({
    serviceAccountName: 'account',
    containers: [{ image: b.image, args: ['--debug'], securityContext: { runAsUser: 2000 } }],
  });
});

test.concurrent('an account that two providers share stays when the first moves to another', async () => {
  const [first, second] = ['mover', 'stayer'].map((name) => packageIn(world, name));
  const sharing = await runtimeConfig('sharing', { serviceAccountTemplate: named('shared') });
  const account = () => client.get(idOf(serviceAccountKind, 'shared', namespace));
  const revisions = [];
  for (const provider of [first, second]) {
    await provider.install(
      await provider.publish('v1', [sampleCrd('Thing', `${provider.id.metadata.name}.test`)]),
      sharing,
    );
    revisions.push((await provider.converged()).status.currentRevision);
  }
  const before = await account();
  expect(controllerName(before)).toBe(revisions[0]);

  await client.patch(first.id, { spec: { runtimeConfigRef: { name: 'default' } } }, asUser);
  await first.converged(revisions[0]);
  const after = await account();
  expect(after.metadata.uid).toBe(before.metadata.uid);
  expect(ownerNames(after)).toContain(revisions[1]);
  expect(ownerNames(after)).not.toContain(revisions[0]);
});

test.concurrent('after a refused upgrade the certificate still names the running Service', async () => {
  const provider = packageIn(world, 'refused');
  const crd = sampleCrd('Thing', 'refused.test');
  const a = await provider.publish('v1', [crd]);
  const b = await provider.publish('v2', [{ ...crd, spec: { ...crd.spec, scope: 'Galactic' } }]);
  await provider.install(a);
  await provider.converged(a.revision);
  await provider.install(b, await runtimeConfig('refused', { serviceTemplate: named('successor') }));
  await provider.unhealthy('spec.scope');

  const secret = await client.get(idOf(kinds.Secret, 'refused-tls-server', namespace));
  const certificate = new X509Certificate(secretText(secret, 'tls.crt'));
  const hosts = ['refused', 'successor'].map((service) => `${service}.${namespace}.svc`);
  expect(hosts.map((host) => certificate.checkHost(host))).toEqual(hosts);
  await provider.install(a);
  await provider.converged(a.revision);
});

test.concurrent('a package that is made anew takes over a CRD before it prunes its last owner', async () => {
  const provider = packageIn(world, 'anew');
  const [dropped, ...later] = ['Dropped', 'Second', 'Third'].map((kind) => sampleCrd(kind, 'anew.test'));
  const [a, b, c] = await Promise.all(
    [dropped, ...later].map((crd, index) => provider.publish(`v${index + 1}`, [crd])),
  );
  for (const release of [a, b]) {
    await provider.install(release);
    await provider.converged(release.revision);
  }
  const { uid } = (await client.get(dropped)).metadata;
  await world.kubectl(world.controlPlane, ['delete', 'providers.pkg.crossplane.io/anew', '--cascade=orphan']);
  await eventually(async () => expect(ownerNames(await client.get(dropped))).toEqual([a.revision]));

  await provider.install(c);
  await provider.converged(c.revision);
  expect(await provider.revisions()).toEqual([b.revision, c.revision].sort());
  await eventually(async () => expect(ownerNames(await client.get(dropped))).toEqual(['anew']));
  expect((await client.get(dropped)).metadata.uid).toBe(uid);
});

test.concurrent("providers of a family may use each other's resources", async () => {
  const members = ['member', 'sibling'].map((name) => packageIn(world, name));
  const releases = [];
  for (const member of members) {
    const { name } = member.id.metadata;
    const meta = {
      ...metaObject('Provider', name),
      metadata: { name, labels: { 'pkg.crossplane.io/provider-family': 'f' } },
    };
    releases.push(await member.publish('v1', packageStream([meta, sampleCrd('Thing', `${name}.test`)])));
    await member.install(releases.at(-1));
  }
  await eventually(async () => {
    const { rules } = await client.get(
      idOf(clusterRoleKind, `crossplane:provider:${releases[0].revision}:system`),
    );
    expect(rules.flatMap(({ apiGroups }) => apiGroups)).toEqual(
      expect.arrayContaining(['member.test', 'sibling.test']),
    );
  });
});
