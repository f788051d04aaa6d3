import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { ShootDescription } from '../../../src/activities/shoot/seed/types.js';
import { idOf, kinds } from '../../../src/domain/objects.js';
import { splitBundle } from '../../../src/pki/index.js';
import { kubernetesVersionOf } from '../../../src/sandbox/host/binaries.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { pool, seedDriver, until, type SeedDriver } from '../../support/seed.js';

let world: World;
let seed: SeedDriver;
let version: string;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false, standIns: ['shoots'] });
  seed = seedDriver(world, { finalizeAfterMs: 0 });
  version = await kubernetesVersionOf(world.binaries['kube-apiserver']);
});
afterAll(() => world?.stop());

let kubeconfigs = 0;
async function kubectlFor(shoot: ShootDescription) {
  const kubeconfigPath = join(world.dir, `shoot-${++kubeconfigs}.kubeconfig`);
  await writeFile(kubeconfigPath, await seed.mint(shoot));
  return (...args: string[]) => world.kubectl({ kubeconfigPath }, args);
}

describe('a real control plane', () => {
  let shoot: ShootDescription;
  let original: Awaited<ReturnType<typeof kubectlFor>>;
  const readSecret = async (kubectl = original) =>
    (await kubectl('get', 'secret', 'kept', '-o', 'jsonpath={.data.word}')).stdout;
  const stored = Buffer.from('ratchet').toString('base64');

  test('answers kubectl, with its nodes, and reports itself healthy', async () => {
    shoot = await seed.prepare('real', { version, workers: [pool], clusterIdentity: 'the-identity' });
    await seed.reconcile(shoot);
    original = await kubectlFor(shoot);

    expect(
      await original('create', 'secret', 'generic', 'kept', '--from-literal=word=ratchet'),
    ).toMatchObject({ code: 0 });
    expect((await original('get', 'nodes')).stdout).toMatch(/machine-small-\S+\s+Ready/);
    expect(
      (await original('-n', 'kube-system', 'get', 'cm', 'cluster-identity', '-o', 'yaml')).stdout,
    ).toContain('the-identity');
    await until(() => seed.inside.checkControllerManagerActive(shoot));
    expect(await seed.health(shoot)).toMatchObject([
      { type: 'APIServerAvailable', status: 'True' },
      { type: 'ControlPlaneHealthy', status: 'True' },
      { type: 'EveryNodeReady', status: 'True' },
    ]);
  });

  test('drains its nodes and pods before it sleeps', async () => {
    await original('create', 'deployment', 'app', '--image=stand-in.invalid/app:1');
    expect(await original('rollout', 'status', 'deployment/app', '--timeout=90s')).toMatchObject({ code: 0 });
    const asleep = { ...shoot, hibernated: true };
    expect(await seed.controlPlane.hibernate(asleep)).toMatchObject({
      waitingFor: expect.stringContaining('Node machine-'),
    });

    await seed.reconcile(asleep);
    expect(await world.controlPlane.client.list(kinds.Pod, { namespace: shoot.technicalId })).toEqual([]);
    expect((await original('get', '--raw', '/healthz')).stderr).toContain('refused');
  });

  test('wakes with its data, and fails no handshake through both phases of a CA rotation', async () => {
    const initiatedAt = new Date().toISOString();
    await seed.reconcile({ ...shoot, rotation: { phase: 'Preparing', initiatedAt } });
    const renewed = await kubectlFor(shoot);
    expect([await readSecret(original), await readSecret(renewed)]).toEqual([stored, stored]);

    shoot = { ...shoot, rotation: { phase: 'Completing', initiatedAt } };
    await seed.reconcile(shoot);
    expect(await readSecret(renewed)).toBe(stored);
    for (const component of ['etcd-main', 'kube-apiserver']) {
      const log = await readFile(world.logFile(`${shoot.technicalId}-${component}`), 'utf8');
      expect(log).not.toMatch(/bad certificate|unknown authority/);
    }
    expect((await original('get', '--raw', '/healthz')).stderr).toContain('unknown authority');
    original = renewed;

    // Kubernetes adds to this bundle, which is why a pod of phase one can still call aggregated API servers.
    const client = await seed.access.connect(shoot);
    const shared = await client.get(
      idOf(kinds.ConfigMap, 'extension-apiserver-authentication', 'kube-system'),
    );
    expect(splitBundle(shared.data['requestheader-client-ca-file'])).toHaveLength(2);
  });

  test('is cleaned of what users left in it, finalizers or not, but for what is marked to stay', async () => {
    const client = await seed.access.connect(shoot);
    const service = (name: string, metadata: object) => ({
      ...kinds.Service,
      metadata: { name, namespace: 'default', ...metadata },
      spec: { ports: [{ port: 80 }] },
    });
    await client.apply(service('held', { finalizers: ['example.com/never'] }), { manager: 'test' });
    await client.apply(service('stays', { labels: { 'shoot.gardener.cloud/no-cleanup': 'true' } }), {
      manager: 'test',
    });

    const schema = { openAPIV3Schema: { type: 'object' } };
    const crd = idOf(kinds.CustomResourceDefinition, 'things.example.com');
    const spec = {
      ...{ group: 'example.com', scope: 'Cluster', names: { kind: 'Thing', plural: 'things' } },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    };
    await client.apply({ ...crd, spec }, { manager: 'test' });
    const thing = {
      apiVersion: 'example.com/v1',
      kind: 'Thing',
      metadata: { name: 'held', finalizers: ['example.com/never'] },
    };
    await eventually(() => client.apply(thing, { manager: 'test' }));

    for (const stage of ['webhooks', 'extendedApis', 'resources'] as const)
      await until(() => seed.inside.clean(shoot, stage));
    expect((await client.list(kinds.Service)).map(({ metadata }) => metadata.name)).toEqual([
      'kubernetes',
      'stays',
    ]);
    expect(await client.get(crd)).toBeUndefined();
    expect(await client.get(idOf(kinds.Deployment, 'app', 'default'))).toBeUndefined();
  });
});
