// Functions, dependencies, the Lock, and who serves a package, with Pawl as a restricted account.
import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds, microTimestamp, secretText } from '../../../src/lib/kube/objects.js';
import { lockId, packageKinds, revisionKinds } from '../../../src/operations/packages/rules/names.js';
import { generationName } from '../../../src/operations/packages/rules/naming.js';
import { sampleComposition } from '../../../src/sandbox/packages/samples.js';
import { eventually, startWorld } from '../../support/index.js';
import {
  asUser,
  conditionOf,
  existingAuthority,
  namespace,
  packageIn,
  sampleCrd,
  withShippedRoles,
} from '../../support/packages.js';

let world, client, env, worker;
const flags = { 'package-sweep-interval': '3s' };
beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['packages', existingAuthority] });
  ({ client } = world.controlPlane);
  env = await withShippedRoles(world);
  const started = await Promise.all(
    ['worker', 'starter'].map((command) => world.startPawl({ command, env, flags })),
  );
  await Promise.all(started.map(({ ready }) => ready));
  [worker] = started;
});
afterAll(() => world?.stop());

const source = (name) => `${world.registry.host}/acme/${name}`;
const needs = (kind, name, version) => ({ [kind]: source(name), version });
const publishProvider = (name, tag, dependsOn = []) =>
  packageIn(world, name).publish(tag, [sampleCrd('Thing', `${name}.test`)], { dependsOn });
const lockEntry = async (name) =>
  (await client.get(lockId)).packages.find((each) => each.source === source(name));

test('a conflict and a cycle name the packages and ranges, and nothing is installed', async () => {
  await Promise.all([
    publishProvider('shared', 'v1.0.0'),
    publishProvider('picky', 'v1.0.0', [needs('provider', 'shared', '>=2')]),
    publishProvider('loop', 'v1.0.0', [needs('configuration', 'torn', '^1')]),
  ]);
  const torn = packageIn(world, 'torn', 'configuration');
  const dependsOn = [
    needs('provider', 'shared', '<2'),
    needs('provider', 'picky', '*'),
    needs('provider', 'loop', '1.x'),
  ];
  await torn.install(await torn.publish('v1.0.0', [], { dependsOn }));

  const message = await torn.unhealthy('unmet dependencies');
  expect(message).toContain(
    `no version of ${source('shared')} is within <2 (required by configuration/torn v1.0.0) and >=2 (required by provider/acme-picky v1.0.0)`,
  );
  expect(message).toContain(
    `a cycle: configuration/torn v1.0.0 needs ${source('loop')} 1.x, and provider/acme-loop v1.0.0 needs ${source('torn')} ^1`,
  );
  expect([await client.list(packageKinds.provider), await torn.revisions()]).toEqual([[], []]);
  const plan = await world.pawl(['plan', torn.workflowId]);
  expect([plan.code, plan.stdout]).toEqual([1, expect.stringContaining('Refused: a cycle')]);
  await client.delete(torn.id);
});

test('a graph is planned, then installed in order by one run that outlives its worker', async () => {
  const [fn, top] = [packageIn(world, 'fn', 'function'), packageIn(world, 'top', 'configuration')];
  await Promise.all([
    ...['v1.0.0', 'v1.5.0', 'v2.0.0', 'v1'].map((tag) => publishProvider('base', tag)),
    publishProvider('middle', '2.3.4-up.1', [needs('provider', 'base', '<2')]),
    fn.publish('v1.0.0', [sampleCrd('Input', 'fn.test')]),
  ]);
  const dependsOn = [
    needs('provider', 'base', '>=1'),
    needs('provider', 'middle', '>=v1.12.1-0'),
    needs('function', 'fn', '^1'),
  ];
  const { image } = await top.publish('v1.0.0', [sampleComposition('top')], { dependsOn });

  const input = JSON.stringify({ ...top.id, spec: { package: image } });
  const plan = await world.pawl(['plan', '-f', '-'], { input });
  expect(
    plan.stdout.match(/install +\S+ +\S+/g)?.map((row) => row.split(/ +/).slice(1)),
    plan.stderr,
  ).toEqual([
    ['provider/acme-base', `${source('base')}:v1.5.0`],
    ['provider/acme-middle', `${source('middle')}:2.3.4-up.1`],
    ['function/acme-fn', `${source('fn')}:v1.0.0`],
  ]);
  expect([await top.read(), await client.list(packageKinds.provider)]).toEqual([undefined, []]);

  const order = [];
  const watching = new AbortController();
  await client.watch(packageKinds.provider, {
    signal: watching.signal,
    changed(pkg, previous) {
      if (!previous && order.push(`${pkg.metadata.name} created`) === 1) worker.signal('SIGKILL');
      if (conditionOf(pkg, 'Healthy')?.status === 'True') order.push(`${pkg.metadata.name} healthy`);
    },
  }).synced;
  await top.install({ image });
  await worker.exited;
  expect(await client.get(sampleComposition('top'))).toBeUndefined();
  await world.startPawl({ command: 'worker', env, flags });
  await top.converged();
  watching.abort();
  expect([...new Set(order)]).toEqual([
    'acme-base created',
    'acme-base healthy',
    'acme-middle created',
    'acme-middle healthy',
  ]);
  expect(await world.histories(top.workflowId)).toHaveLength(1);
  expect(
    (await lockEntry('top')).dependencies.map(({ kind, constraints }) => `${kind} ${constraints}`),
  ).toEqual(['Provider >=1', 'Provider >=v1.12.1-0', 'Function ^1']);

  const [{ status }] = await client.list(revisionKinds.function);
  expect(status).toMatchObject({
    endpoint: `dns:///acme-fn.${namespace}:9443`,
    capabilities: ['composition'],
  });
  expect((await client.get(idOf(kinds.Service, 'acme-fn', namespace))).spec.clusterIP).toBe('None');
  expect(await client.get(sampleCrd('Input', 'fn.test'))).toBeUndefined();

  const base = packageIn(world, 'acme-base');
  const upgrade = JSON.stringify({ ...base.id, spec: { package: `${source('base')}:v2.0.0` } });
  expect((await world.pawl(['plan', '-f', '-'], { input: upgrade })).stdout).toContain(
    'provider/acme-middle 2.3.4-up.1 needs <2, and would be unhealthy',
  );
  for (const each of [top, packageIn(world, 'acme-fn', 'function')]) {
    await client.delete(each.id);
    await eventually(async () => expect(await each.read()).toBeUndefined());
  }
  expect([await lockEntry('top'), await lockEntry('fn')]).toEqual([undefined, undefined]);
  expect(await client.get(idOf(kinds.Service, 'acme-fn', namespace))).toBeUndefined();
}, 180_000);

describe('beside a stand-in for Crossplane', () => {
  const watching = new AbortController();
  const pause = 'crossplane.io/paused';
  const migrate = (...args) => world.pawl(['migrate', ...args, '--yes', '--settle', '100ms']);

  // It holds Crossplane's Lease, and notes a pause as Crossplane does.
  beforeAll(async () => {
    const lease = idOf(kinds.Lease, 'crossplane-leader-election-core', namespace);
    await client.apply({ ...lease, spec: { renewTime: microTimestamp(new Date()) } }, asUser);
    const noted = {
      type: 'Synced',
      status: 'False',
      reason: 'ReconcilePaused',
      lastTransitionTime: '2026-01-01T00:00:00Z',
    };
    for (const kind of [packageKinds.provider, revisionKinds.provider]) {
      await client.watch(kind, {
        signal: watching.signal,
        changed(live) {
          if (!live.metadata.annotations?.[pause] || conditionOf(live, 'Synced')) return;
          const status = { conditions: [...(live.status?.conditions ?? []), noted] };
          const patch = { metadata: { resourceVersion: live.metadata.resourceVersion }, status };
          client.patch(live, patch, { manager: 'crossplane', subresource: 'status' }).catch(() => {});
        },
      }).synced;
    }
  });
  afterAll(() => watching.abort());

  test('only what is handed over is served, a pause holds, and a return leaves no trace', async () => {
    const provider = packageIn(world, 'handed');
    const crd = sampleCrd('Thing', 'handed.test');
    const [a, b] = await Promise.all(
      ['v1', 'v2'].map((tag) => publishProvider('handed', tag, [needs('provider', 'shared', '1')])),
    );
    const untouched = await provider.install(a);
    // The sweep that finds this one has seen the other too.
    await eventually(async () => {
      const events = await client.list({ apiVersion: 'events.k8s.io/v1', kind: 'Event' });
      expect(events.find(({ reason }) => reason === 'LeftToCrossplane')?.note).toContain(
        'pawl migrate provider/acme-',
      );
    });
    expect([await provider.read(), await provider.revisions()]).toEqual([untouched, []]);

    await provider.annotate({ [pause]: 'true' });
    expect((await migrate(provider.workflowId, '--to', 'pawl')).stdout).toContain('they are paused');
    await provider.annotate({ [pause]: null });
    expect((await migrate(provider.workflowId, '--to', 'pawl')).stdout).toContain('Moved 1 package to Pawl');
    const revision = generationName('handed', a.digest, 1);
    await provider.converged(revision);
    for (const made of [await provider.revision(revision), await packageIn(world, 'acme-shared').read()])
      expect(made.metadata).toMatchObject({
        annotations: { [pause]: 'true' },
        labels: { 'pawl.dev/moved': 'true' },
      });

    await provider.annotate({ [pause]: null }, provider.revisionId(revision));
    await eventually(async () =>
      expect(conditionOf(await provider.read(), 'Healthy').message).toContain(`${revision} is not paused`),
    );
    await migrate(provider.workflowId, '--to', 'pawl');
    await provider.converged(revision);

    await client.patch(provider.id, { metadata: { labels: { 'pawl.dev/moved': null } } }, asUser);
    await provider.install(b);
    const back = await migrate(provider.workflowId, '--back');
    expect(back.stdout, back.stderr).toMatch(/keep their own pause[^]*Moved 1 package to Crossplane/);
    expect(await provider.revisions()).toEqual([revision]);
    const { metadata } = await provider.read();
    expect([metadata.annotations, metadata.finalizers]).toEqual([{ [pause]: 'true' }, undefined]);
    expect((await provider.revision(revision)).metadata.annotations).toBeUndefined();
    for (const live of [await client.get(crd), await provider.deployment(revision)])
      expect(live.metadata.ownerReferences.map(({ kind }) => kind)).not.toContain('Namespace');

    const secret = await client.get(idOf(kinds.Secret, 'handed-tls-server', namespace));
    const [leaf, authority] = ['tls.crt', 'ca.crt'].map(
      (key) => new X509Certificate(secretText(secret, key)),
    );
    expect(leaf.validTo, 'Crossplane renews nothing').toBe(authority.validTo);
  }, 120_000);
});
