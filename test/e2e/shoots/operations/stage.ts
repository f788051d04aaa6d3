// The garden is a cluster of its own. The sandbox's control plane, with its stand-ins, is only the seed.
// Pawl has no more rights in either than Lifecycle Manager's and the printed ones. The shoots' API servers are make-believe.
import { expect } from 'vitest';
import { kinds } from '../../../../src/lib/kube/objects.js';
import type { KubeClient } from '../../../../src/lib/kube/types.js';
import { installCrds } from '../../../../src/process/install.js';
import { addKyma } from '../../../../src/sandbox/kymas.js';
import { seedGarden } from '../../../../src/sandbox/shoots/garden.js';
import { shootFaults } from '../../../../src/sandbox/shoots/index.js';
import { eventually, startWorld, type World } from '../../../support/index.js';
import { shootIn, type TestShoot } from '../../../support/shoots.js';
import { accountIn, forKymas } from '../../../support/rights.js';

export let world: World;
export let garden: KubeClient;
export let seed: KubeClient;

export const audit = { extensions: [{ type: 'audit' }] };
export const extensionsReady = 'Waiting until extension resources handled after';
export const kymaLabel = 'operator.kyma-project.io/kyma-name';

export async function startStage() {
  world = await startWorld({ runtimes: 1, garbageCollector: true, standIns: ['shoots'] });
  [garden, seed] = [world.runtimes[0].client, world.controlPlane.client];
  await installCrds(garden);
  await seedGarden(garden, '1.34.1');
  const flags = {
    'seed-kubeconfig': await accountIn(world, world.controlPlane, ['--seed']),
    'enable-kcp-watcher': false,
    'shoot-health-interval': '10s',
    'shoot-condition-threshold': '0',
    // The stand-in must have time to take back an error before a retry gives up on it.
    'shoot-extension-severe-after': '6s',
    'shoot-respect-sync-period-overwrite': true,
    'kyma-kubeconfig-rotation-ratio': 0.5,
  };
  const inGarden = [...forKymas, '--enable-shoots', '--seed-kubeconfig=elsewhere'];
  const env = { KUBECONFIG: await accountIn(world, world.runtimes[0], inGarden) };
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
