// Pawl beside the real Crossplane, with real pods for provider-nop and function-patch-and-transform.
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import {
  labels,
  lockId,
  packageKinds,
  runtimeConfigKind,
} from '../../../src/operations/packages/rules/names.js';
import { movedMarks } from '../../../src/operations/packages/rules/serving.js';
import { installCrds } from '../../../src/process/install.js';
import { publishPackage } from '../../../src/sandbox/packages/publish.js';
import { eventually, startWorld } from '../../support/index.js';
import { startNodeCluster } from '../../support/node/cluster.js';
import { pauseImage, pushBusybox, startImageRegistry } from '../../support/node/images.js';
import { skipping } from '../../support/node/machine.js';
import { nodePrograms } from '../../support/node/programs.js';
import { asUser, conditionOf, namespace, packageIn } from '../../support/packages.js';
import { installCrossplane, pushPackage, stackKind, stackPackage } from './crossplane.js';
import { whyNoPeers } from './peers.js';

const patiently = { timeoutMs: 120_000 };
const nopCrd = idOf(kinds.CustomResourceDefinition, 'nopresources.nop.crossplane.io');
const timeout = 900_000;

describe.skipIf(skipping(whyNoPeers))('beside Crossplane', () => {
  let registry, node, world, client, env, nop, fn;
  const packageOf = (name, kind = 'provider') => packageIn({ ...world, controlPlane: node }, name, kind);

  beforeAll(async () => {
    const programs = await nodePrograms();
    registry = await startImageRegistry(programs);
    [nop, fn] = ['provider-nop', 'function-compose'].map((name) => `127.0.0.1:${registry.port}/acme/${name}`);
    await pushBusybox(programs, registry.url, pauseImage);
    [node, world] = await Promise.all([
      startNodeCluster(programs, { name: 'crossplane', registry: registry.port }),
      startWorld({ runtimes: 0, controllers: false }),
    ]);
    ({ client } = node);
    env = { KUBECONFIG: node.kubeconfigPath };
    await node.offer(registry.port, registry.port);
    await installCrossplane(programs, node, registry.url);
    for (const version of ['v0.3.1', 'v0.4.0'])
      await pushPackage(registry.url, `provider-nop-${version}`, `${nop}:${version}`);
    await pushPackage(registry.url, 'function-patch-and-transform', `${fn}:v1.0.0-up.1`);
    await node.kubectl(['rollout', 'status', '-n', namespace, 'deployment/crossplane', '--timeout=240s']);
    await installCrds(client);
    await client.apply(idOf(kinds.Namespace, 'kcp-system'), asUser);
    const flags = { 'enable-packages': true, 'package-sweep-interval': '10s' };
    await (
      await world.startPawl({ env, flags })
    ).ready;
  }, timeout);
  afterAll(() => Promise.all([world, node, registry].map((each) => each?.stop())));

  afterEach(async () => {
    for (const kind of Object.values(packageKinds))
      for (const pkg of await client.list(kind)) await client.delete(pkg);
    await eventually(async () => expect(await packageNames()).toEqual([]));
  });

  async function migrate(...args) {
    const all = ['--kind', 'provider,function,configuration', '--yes', '--settle', '2s'];
    const { code, stdout, stderr } = await world.pawl(['migrate', ...args, ...all], { env });
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }

  /** Crossplane clears the conditions when it resumes, so these are its own. */
  const healthyUnderCrossplane = (...packages) =>
    eventually(async () => {
      for (const each of packages) {
        const { metadata, status } = await each.read();
        for (const object of [{ status }, await each.revision(status.currentRevision)])
          expect(conditionOf(object, 'Synced'), JSON.stringify(object.status)).toBeUndefined();
        const wanted = { status: 'True', observedGeneration: metadata.generation };
        expect(conditionOf({ status }, 'Healthy'), JSON.stringify(status)).toMatchObject(wanted);
      }
    }, patiently);

  /** A changed template shows as another ReplicaSet before any pod goes. */
  async function running() {
    const list = async (apiVersion, kind) =>
      (await client.list({ apiVersion, kind }, { namespace })).filter(
        ({ metadata, spec }) => (spec.selector?.matchLabels ?? metadata.labels)[labels.revision],
      );
    const pods = (await list('v1', 'Pod')).filter(({ metadata }) => !metadata.deletionTimestamp);
    return {
      templates: (await list('apps/v1', 'Deployment')).map(({ spec }) => spec.template),
      replicaSets: (await list('apps/v1', 'ReplicaSet')).map(({ metadata }) => metadata.name),
      pods: pods.map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].restartCount]),
    };
  }

  const packageNames = async () =>
    (await Promise.all(Object.values(packageKinds).map((kind) => client.list(kind))))
      .flat()
      .map(({ metadata }) => metadata.name);

  test('a takeover and a return restart no pod, and Crossplane carries on', { timeout }, async () => {
    const [provider, composer] = [packageOf('nop'), packageOf('composer', 'function')];
    const containers = [
      { name: 'package-runtime', args: ['--debug'], env: [{ name: 'TUNED', value: 'yes' }] },
    ];
    const deploymentTemplate = { spec: { selector: {}, template: { spec: { containers } } } };
    await client.apply({ ...idOf(runtimeConfigKind, 'tuned'), spec: { deploymentTemplate } }, asUser);
    const tuned = { runtimeConfigRef: { name: 'tuned' } };
    await provider.install({ image: `${nop}:v0.3.1` }, tuned);
    await composer.install({ image: `${fn}:v1.0.0-up.1` }, tuned);
    await healthyUnderCrossplane(provider, composer);
    expect(Object.keys((await provider.read()).metadata.annotations ?? {})).toEqual([]);
    const certificate = async () => (await client.get(idOf(kinds.Secret, 'nop-tls-server', namespace))).data;
    const [before, issued] = [await running(), await certificate()];
    expect(before.pods).toHaveLength(2);

    expect(await migrate('--to', 'pawl')).toContain('Moved 2 packages to Pawl');
    for (const each of [provider, composer]) await each.converged(undefined, patiently.timeoutMs);
    expect([await running(), await certificate()]).toEqual([before, issued]);

    expect(await migrate('--back')).not.toMatch(/restart|replace/);
    await healthyUnderCrossplane(provider, composer);
    expect(await running()).toEqual(before);

    // Any edit makes Crossplane hand everything to a new revision.
    await provider.install({ image: `${nop}:v0.4.0` }, tuned);
    await composer.install({ image: `${fn}:v1.0.0-up.1` });
    await healthyUnderCrossplane(provider, composer);
    for (const each of [provider, composer]) await client.delete(each.id);
    await eventually(async () => {
      expect(await client.get(nopCrd)).toBeUndefined();
      expect(await running()).toEqual({ templates: [], replicaSets: [], pods: [] });
    }, patiently);
  });

  test('a composite becomes Ready, and stays so through an upgrade and a rollback', { timeout }, async () => {
    const configuration = packageOf('stacks', 'configuration');
    const [provider, composer] = [
      packageOf('acme-provider-nop'),
      packageOf('acme-function-compose', 'function'),
    ];
    const dependsOn = [
      { provider: nop, version: '>=v0.3.0' },
      { apiVersion: 'pkg.crossplane.io/v1', kind: 'Function', package: fn, version: '>=v0.1.0-0' },
    ];
    const stream = stackPackage(dependsOn, 'acme-function-compose');
    const { image } = await publishPackage(registry.url, 'acme/stacks:v1.0.0', stream);
    const metadata = { name: 'stacks', ...movedMarks };
    await client.create({ ...configuration.id, metadata, spec: { package: image } }, asUser);
    await configuration.converged(undefined, patiently.timeoutMs);
    expect((await provider.read()).spec.package).toBe(`${nop}:v0.4.0`);

    const composed = async (name) => {
      const stack = { ...idOf(stackKind, name), spec: {} };
      await eventually(() => client.apply(stack, asUser), patiently);
      await eventually(async () => {
        const live = await client.get(stack);
        expect(conditionOf(live, 'Ready')?.status, JSON.stringify(live.status)).toBe('True');
      }, patiently);
    };
    // A new composite passes the provider's webhook and controller, so it shows that this version works.
    const moveTo = async (version, stack) => {
      await client.patch(provider.id, { spec: { package: `${nop}:${version}` } }, asUser);
      const { status } = await provider.converged(undefined, patiently.timeoutMs);
      const { spec } = await provider.deployment(status.currentRevision);
      expect(spec.template.spec.containers[0].image).toBe(`${nop}:${version}`);
      await composed(stack);
    };
    await moveTo('v0.3.1', 'first');

    const seen = new Set();
    const watching = new AbortController();
    await client.watch(stackKind, {
      signal: watching.signal,
      changed: (stack) => stack.metadata.name === 'first' && seen.add(conditionOf(stack, 'Ready')?.status),
    }).synced;
    await moveTo('v0.4.0', 'upgraded');
    await moveTo('v0.3.1', 'rolled-back');

    const { packages } = await client.get(lockId);
    expect(packages.map(({ version }) => version).sort()).toEqual(['v0.3.1', 'v1.0.0', 'v1.0.0-up.1']);
    const before = await running();
    expect(await migrate('--back')).toContain('Moved 3 packages to Crossplane');
    await healthyUnderCrossplane(provider, composer, configuration);
    await composed('returned');
    expect(await running()).toEqual(before);
    expect(await packageNames()).toEqual(['acme-provider-nop', 'stacks', 'acme-function-compose']);
    expect(conditionOf(await client.get(lockId), 'Resolved').status).toBe('True');
    watching.abort();
    expect([...seen]).toEqual(['True']);

    // The CRD is Crossplane's making, and its resources must still hold the deletion up.
    await migrate('--to', 'pawl');
    for (const each of [provider, composer, configuration])
      await each.converged(undefined, patiently.timeoutMs);
    expect(await running()).toEqual(before);
    for (const each of [configuration, provider]) await client.delete(each.id);
    await eventually(async () => {
      expect(conditionOf(await provider.read(), 'Deleting')?.message).toContain('NopResource');
    }, patiently);
    for (const stack of await client.list(stackKind)) await client.delete(stack);
    await eventually(async () => {
      expect(await packageNames()).toEqual(['acme-function-compose']);
      expect(await client.get(nopCrd)).toBeUndefined();
    }, patiently);
  });
});
