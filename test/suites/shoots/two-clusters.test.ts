// The garden is a cluster of its own. The sandbox's control plane, with its stand-ins, is only the seed.
// Pawl has no more rights in either than deploy/rbac gives it.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { clusterKind } from '../../../src/activities/shoot/cluster.js';
import { idOf, kinds } from '../../../src/domain/objects.js';
import { gardenKinds } from '../../../src/domain/shoot/types.js';
import { parseYaml } from '../../../src/kube/yaml.js';
import { installCrds } from '../../../src/process/install.js';
import { seedGarden } from '../../../src/sandbox/shoots/garden.js';
import { offerVersions, shootFaults } from '../../../src/sandbox/shoots/index.js';
import { eventually, startWorld, type Cluster, type World } from '../../support/index.js';
import { asTest, shootIn, withWorkers } from '../../support/shoots.js';

let world: World;
const garden = () => world.runtimes[0].client;
const seed = () => world.controlPlane.client;
const shootNamed = (name: string) => shootIn({ ...world, controlPlane: world.runtimes[0] }, name);
const seedId = idOf(gardenKinds.Seed, 'local');

/** The stand-ins cannot see the garden, so their faults go on the namespace in the seed. */
const setFaults = (name: string, faults = {}) =>
  seed().apply(
    { ...kinds.Namespace, metadata: { name, annotations: { [shootFaults.pretend]: 'true', ...faults } } },
    asTest,
  );

/** A kubeconfig for Pawl's account, with the shipped roles less the one that is for the other cluster. */
async function accountIn(cluster: Cluster, otherRole: string) {
  const kubectl = (...args: string[]) => world.kubectl(cluster, args);
  await cluster.client.apply(idOf(kinds.Namespace, 'kcp-system'), asTest);
  await cluster.client.apply(idOf(kinds.Namespace, 'istio-system'), asTest);
  const files = ['pawl', 'shoots'].map((name) =>
    fileURLToPath(new URL(`../../../deploy/rbac/${name}.yaml`, import.meta.url)),
  );
  expect(await kubectl('apply', ...files.flatMap((file) => ['-f', file]))).toMatchObject({ code: 0 });
  await kubectl('delete', 'clusterrolebinding', otherRole);
  const token = (await kubectl('-n', 'kcp-system', 'create', 'token', 'pawl')).stdout.trim();
  const [kubeconfig] = parseYaml(cluster.kubeconfig);
  kubeconfig.users[0].user = { token };
  const path = join(world.dir, `${cluster.name}-account.kubeconfig`);
  await writeFile(path, JSON.stringify(kubeconfig));
  return path;
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 1, garbageCollector: true, standIns: ['shoots'] });
  await installCrds(garden());
  await seedGarden(garden(), '1.34.1');
  const flags = {
    'seed-kubeconfig': await accountIn(world.controlPlane, 'pawl-garden'),
    'enable-kcp-watcher': false,
    'shoot-health-interval': '3s',
  };
  const env = { KUBECONFIG: await accountIn(world.runtimes[0], 'pawl-seed') };
  await (
    await world.startPawl({ flags, env })
  ).ready;
});
afterAll(() => world?.stop());

test('nothing starts under an emergency stop, or on a seed that is not ready; then the shoot is built in the seed', async () => {
  const stop = (value: string | null) =>
    garden().patch(
      seedId,
      { metadata: { annotations: { 'shoot.gardener.cloud/emergency-stop-reconciliations': value } } },
      asTest,
    );
  const shoot = shootNamed('far');
  await setFaults(shoot.technicalId);
  await stop('true');
  await shoot.create(withWorkers, {}, { 'operator.kyma-project.io/kyma-name': 'far' });
  await shoot.inState('Pending');

  await seed().delete(idOf(kinds.CustomResourceDefinition, 'workers.extensions.gardener.cloud'));
  await expect
    .poll(async () => (await garden().get(seedId)).status?.conditions[1].reason)
    .toBe('ExtensionKindMissing');
  await stop(null);
  const { status } = await shoot.inState('Error');
  expect(status.lastOperation.description).toMatch(
    /^Shoot cannot be reconciled on seed: .* does not serve Worker/,
  );

  await installCrds(seed());
  await shoot.settled();
  expect(await seed().get(idOf(kinds.Deployment, 'kube-apiserver', shoot.technicalId))).toBeDefined();
  expect(await garden().get(idOf(kinds.Namespace, shoot.technicalId))).toBeUndefined();
  expect(await garden().get(idOf(kinds.ConfigMap, 'far.ca-cluster', 'garden-local'))).toBeDefined();

  expect(await garden().get(idOf(kinds.Secret, 'kubeconfig-far', 'kcp-system'))).toBeDefined();
  const env = { KUBECONFIG: world.runtimes[0].kubeconfigPath };
  expect(await world.pawl(['kubeconfig', shoot.workflowId], { env })).toMatchObject({ code: 0 });
  await shoot.until({ status: { conditions: Array(3).fill({ status: 'True' }) } });

  await shoot.remove();
  await shoot.gone();
  expect(await seed().get(idOf(kinds.Namespace, shoot.technicalId))).toBeUndefined();
  expect(await seed().list(clusterKind)).toEqual([]);
}, 400_000);

// Here, because the garden's API server needs up to half a minute to learn of CloudProfiles as parameters.
test('admission holds a Shoot to its CloudProfile', async () => {
  const versions = [{ version: '1.34.1' }, { version: '1.34.0', expirationDate: '2020-01-01T00:00:00Z' }];
  await garden().patch(
    idOf(gardenKinds.CloudProfile, 'local'),
    { spec: { kubernetes: { versions } } },
    asTest,
  );
  let count = 0;
  const create = (spec: object) => shootNamed(`c${++count}`).create({ seedName: 'another', ...spec });

  await eventually(() =>
    expect(create({ kubernetes: { version: '1.34.0' } })).rejects.toThrow('has expired'),
  );
  await expect(create({ region: 'south' })).rejects.toThrow('does not offer region south');
  await expect(create({ provider: { type: 'other' } })).rejects.toThrow('is for provider type local');
  const workers = [{ ...withWorkers.provider.workers[0], machine: { type: 'huge' } }];
  await expect(create({ ...withWorkers, provider: { type: 'local', workers } })).rejects.toThrow(
    'machine type',
  );

  const shoot = shootNamed('listed');
  await shoot.create({ seedName: 'another', kubernetes: { version: '1.34.1' } });
  await expect(shoot.patch({ spec: { kubernetes: { version: '1.34.10' } } })).rejects.toThrow(
    'does not offer kubernetes version 1.34.10',
  );
  await offerVersions(garden(), ['1.35.0']);
  await eventually(() =>
    expect(create({ kubernetes: { version: '1.34.1' } })).rejects.toThrow('does not offer'),
  );
  expect((await shoot.patch({ spec: { purpose: 'testing' } })).spec.kubernetes.version).toBe('1.34.1');
});
