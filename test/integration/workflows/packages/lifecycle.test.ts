import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import { sampleComposition } from '../../../../src/sandbox/packages/samples.js';
import { eventually, faults, noSweep, startWorld } from '../../../support/index.js';
import {
  asUser,
  conditionOf,
  controllerName,
  namespace,
  ownerNames,
  packageIn,
  sampleCrd,
} from '../../../support/packages.js';

let world, client;
beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['packages'] });
  ({ client } = world.controlPlane);
  await (
    await world.startPawl({ flags: { 'package-sweep-interval': noSweep } })
  ).ready;
});
afterAll(() => world?.stop());

const applyExample = (name) => world.kubectl(world.controlPlane, ['apply', '-f', `examples/${name}.yaml`]);

test.concurrent('the examples install, upgrade, survive a bad upgrade and roll back', async () => {
  const provider = packageIn(world, 'provider-demo');
  const configuration = packageIn(world, 'configuration-demo', 'configuration');
  const [buckets, queues] = ['Bucket', 'Queue'].map((kind) => sampleCrd(kind, 'demo.pawl.dev'));
  const moveTo = (tag) =>
    client.patch(provider.id, { spec: { package: `pawl/provider-demo:${tag}` } }, asUser);

  await applyExample('provider');
  await applyExample('configuration');
  const a = (await provider.converged()).status.currentRevision;
  const { status } = await configuration.converged();
  expect(status.conditions).toMatchObject([
    { type: 'Healthy', status: 'True' },
    { type: 'Installed', status: 'True' },
  ]);
  expect(controllerName(await client.get(sampleComposition('stores.platform.pawl.dev')))).toBe(
    status.currentRevision,
  );
  expect((await client.get(buckets)).metadata.labels).toEqual({ team: 'platform' });

  await moveTo('v1.1.0');
  const b = (await provider.converged()).status.currentRevision;
  expect(ownerNames(await client.get(buckets))).toEqual(['provider-demo', a, b].sort());
  expect(controllerName(await client.get(buckets))).toBe(b);
  expect(await provider.deployment(a)).toBeUndefined();
  const running = await provider.deployment(b);

  await moveTo('v2.0.0');
  await provider.unhealthy('status.storedVersions');
  expect(conditionOf(await provider.read(), 'Installed').message).toContain(`${b} still is`);
  expect((await provider.revision(b)).spec.desiredState).toBe('Active');
  expect((await provider.deployment(b)).metadata.uid).toBe(running.metadata.uid);
  await eventually(async () => {
    expect((await world.pawl(['status'])).stdout).toMatch(/provider\/provider-demo .*Retrying.*Refused/);
  });

  await moveTo('v1.0.0');
  await provider.converged(a);
  expect(controllerName(await client.get(buckets))).toBe(a);
  // The revision that shipped it is now beyond the history limit.
  expect(await provider.revisions()).not.toContain(b);
  await eventually(async () => expect(ownerNames(await client.get(queues))).toEqual(['provider-demo']));
  expect(controllerName(await client.get(queues))).toBeUndefined();
  expect(await provider.revisions()).toHaveLength(2);
});

test.concurrent('cancel holds a package, and retry carries on', async () => {
  const provider = packageIn(world, 'held');
  const crd = sampleCrd('Thing', 'held.test');
  const release = await provider.publish('v1', [crd]);
  const cure = world.registry.fail('error', 'acme/held/blobs');
  await provider.install(release);
  await provider.unhealthy('500');

  expect((await world.pawl(['cancel', provider.workflowId])).code).toBe(0);
  await eventually(async () => {
    expect(conditionOf(await provider.read(), 'Synced')?.reason).toBe('Held');
    const { status } = await world.temporal.client.workflow.getHandle(provider.workflowId).describe();
    expect([status.name, (await world.progress(provider.workflowId)).state]).toEqual(['RUNNING', 'Held']);
  });
  cure();
  expect(await client.get(crd)).toBeUndefined();

  expect((await world.pawl(['retry', provider.workflowId])).code).toBe(0);
  expect(conditionOf(await provider.converged(), 'Synced')).toBeUndefined();
  expect(controllerName(await client.get(crd))).toBe(release.revision);
});

test.concurrent(
  'a provider that stops is unhealthy until it runs again, and a deleted Deployment comes back',
  async () => {
    const provider = packageIn(world, 'flaky');
    const release = await provider.publish('v1', [sampleCrd('Thing', 'flaky.test')]);
    await provider.install(release);
    await provider.converged();

    await provider.annotate({ [faults.crash]: 'true' }, idOf(kinds.Deployment, release.revision, namespace));
    await provider.unhealthy('is not available');
    await client.delete(await provider.deployment(release.revision));
    await provider.converged();
    const { status } = await provider.revision(release.revision);
    expect(status.conditions.map(({ type, status }) => `${type}=${status}`)).toEqual(
      ['Healthy', 'RevisionHealthy', 'RuntimeActive', 'RuntimeHealthy'].map((type) => `${type}=True`),
    );
  },
);
