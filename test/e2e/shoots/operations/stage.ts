// The garden is a cluster of its own. The sandbox's control plane, with its stand-ins, is only the seed.
// Pawl has no more rights in either than Lifecycle Manager's and the printed ones. The shoots' API servers are make-believe.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import type { KubeClient } from '../../../../src/lib/kube/types.js';
import { parseYaml } from '../../../../src/lib/kube/yaml.js';
import { installCrds } from '../../../../src/process/install.js';
import { addKyma } from '../../../../src/sandbox/kymas.js';
import { seedGarden } from '../../../../src/sandbox/shoots/garden.js';
import { shootFaults } from '../../../../src/sandbox/shoots/index.js';
import { eventually, startWorld, type Cluster, type World } from '../../../support/index.js';
import { asTest, shootIn, type TestShoot } from '../../../support/shoots.js';
import { forKymas, lifecycleManagerRights, pipeRights } from '../../../support/rights.js';

export let world: World;
export let garden: KubeClient;
export let seed: KubeClient;

export const audit = { extensions: [{ type: 'audit' }] };
export const extensionsReady = 'Waiting until extension resources handled after';
export const kymaLabel = 'operator.kyma-project.io/kyma-name';

/** A kubeconfig for Pawl's account, with the roles that `pawl rights` prints for this cluster. */
async function accountIn(cluster: Cluster, rightsArgs: string[]) {
  const kubectl = (...args: string[]) => world.kubectl(cluster, args);
  await cluster.client.apply(idOf(kinds.Namespace, 'kcp-system'), asTest);
  await cluster.client.apply(idOf(kinds.Namespace, 'istio-system'), asTest);
  expect(await kubectl('apply', '-f', lifecycleManagerRights)).toMatchObject({ code: 0 });
  await pipeRights(world, rightsArgs, { cluster });
  const token = (await kubectl('-n', 'kcp-system', 'create', 'token', 'pawl')).stdout.trim();
  const [kubeconfig] = parseYaml(cluster.kubeconfig);
  kubeconfig.users[0].user = { token };
  const path = join(world.dir, `${cluster.name}-account.kubeconfig`);
  await writeFile(path, JSON.stringify(kubeconfig));
  return path;
}

export async function startStage() {
  world = await startWorld({ runtimes: 1, garbageCollector: true, standIns: ['shoots'] });
  [garden, seed] = [world.runtimes[0].client, world.controlPlane.client];
  await installCrds(garden);
  await seedGarden(garden, '1.34.1');
  const flags = {
    'seed-kubeconfig': await accountIn(world.controlPlane, ['--seed']),
    'enable-kcp-watcher': false,
    'shoot-health-interval': '10s',
    'shoot-condition-threshold': '0',
    // The stand-in must have time to take back an error before a retry gives up on it.
    'shoot-extension-severe-after': '6s',
    'shoot-respect-sync-period-overwrite': true,
    'kyma-kubeconfig-rotation-ratio': 0.5,
  };
  const inGarden = [...forKymas, '--enable-shoots', '--seed-kubeconfig=elsewhere'];
  const env = { KUBECONFIG: await accountIn(world.runtimes[0], inGarden) };
  const pawl = await world.startPawl({ flags, env });
  await pawl.ready;
}

export const shootNamed = (name: string) => shootIn(world, name, { garden, timeoutMs: 150_000 });

/** Skipped, because a make-believe API server cannot be its runtime. */
const addKymaOf = (shoot: string, { [kymaLabel]: name, ...labels }) =>
  addKyma(garden, name, {
    labels: { ...labels, 'operator.kyma-project.io/skip-reconciliation': 'true' },
    annotations: { 'pawl.dev/runs-on': `garden-local/${shoot}` },
  });

export async function ordered(name: string, spec = {}, { faults = {}, annotations = {}, labels = {} } = {}) {
  const shoot = shootNamed(name);
  if (labels[kymaLabel]) await addKymaOf(name, labels);
  await shoot.tellSeed({ [shootFaults.pretend]: 'true', ...faults });
  await shoot.create(spec, annotations, labels);
  return shoot;
}

export const pawl = (...args: string[]) =>
  world.pawl(args, { env: { KUBECONFIG: world.runtimes[0].kubeconfigPath } });

export const workflowOf = ({ workflowId }: TestShoot) => world.temporal.client.workflow.getHandle(workflowId);

export const replicas = async (shoot: TestShoot) =>
  Promise.all(
    [shoot.inSeed(kinds.StatefulSet, 'etcd-main')]
      .concat(
        ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((name) =>
          shoot.inSeed(kinds.Deployment, name),
        ),
      )
      .map(async (workload) => (await workload)?.spec.replicas),
  );

/** A query of a closed run replays it, so this asks seldom. */
export const detailsBecome = (shoot: TestShoot, details: object) =>
  eventually(async () => expect((await world.progress(shoot.workflowId)).details).toMatchObject(details), {
    intervalMs: 2000,
  });
