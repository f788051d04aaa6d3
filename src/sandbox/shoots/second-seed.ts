// A second seed, so that shoots can move: one more cluster with the same stand-ins, and a Temporal namespace.
import { Connection } from '@temporalio/client';
import { idOf } from '../../lib/kube/objects.js';
import { shootFlags } from '../../operations/shoot/flags.js';
import { gardenKinds, type Seed } from '../../operations/shoot/rules/types.js';
import { installCrds } from '../../process/install.js';
import { StandInKubelet } from '../kubelet/kubelet.js';
import { asSandbox } from '../kubelet/types.js';
import type { PawlOptions } from '../pawl-process.js';
import { startCluster, type Cluster } from '../servers/cluster.js';
import type { Temporal } from '../servers/temporal.js';
import type { Sandbox } from '../types.js';
import { backupOf } from './backups.js';
import { local } from './garden.js';
import { startLoadBalancers } from './load-balancers.js';
import { ControlPlaneRunner } from './pod-runner.js';
import { StandInProvider } from './provider.js';

/** The name of the Seed, and of its Pawl's Temporal namespace. */
export const second = 'second';

export interface SecondSeed {
  cluster: Cluster;
  /** How to start its Pawl. */
  pawl: PawlOptions;
}

async function addNamespace({ address }: Temporal): Promise<void> {
  const connection = await Connection.connect({ address, connectTimeout: 60_000 });
  const workflowExecutionRetentionPeriod = { seconds: 86_400 as never };
  await connection.workflowService
    .registerNamespace({ namespace: second, workflowExecutionRetentionPeriod })
    .finally(() => connection.close());
}

/** It is invisible, so that a Shoot which names no seed still goes to the first. */
async function addSeed(sandbox: Sandbox): Promise<void> {
  const { client } = sandbox.controlPlane;
  const first = await client.get<Seed>(idOf(gardenKinds.Seed, local));
  const spec = {
    ...first?.spec,
    backup: await backupOf(sandbox, second),
    ingress: { domain: `ingress.${second}.seed.local.gardener.cloud` },
    settings: { scheduling: { visible: false } },
  };
  await client.apply({ ...idOf(gardenKinds.Seed, second), spec }, asSandbox);
}

export async function startSecondSeed(sandbox: Sandbox): Promise<SecondSeed> {
  const { temporal, log } = sandbox;
  if (temporal) await sandbox.seedOnce('second-namespace', () => addNamespace(temporal));
  const name = 'second-seed';
  const cluster = await startCluster(sandbox, sandbox.etcd, {
    name,
    controllers: 'at-once',
    install: installCrds,
  });
  sandbox.seeds.push(cluster);

  // The stand-ins take the control plane for their seed.
  const own = {
    ...sandbox,
    controlPlane: cluster,
    logFile: (file: string) => sandbox.logFile(`${second}-${file}`),
  };
  const kubelet = new StandInKubelet({
    ...{ clusterName: name, client: cluster.client, dir: cluster.dir },
    runners: [new ControlPlaneRunner(own)],
    log: log.child({ cluster: name }),
  });
  sandbox.onStop(() => kubelet.stop());
  new StandInProvider(own);
  await startLoadBalancers(own);
  await sandbox.seedOnce(name, () => addSeed(sandbox));

  // The other features are the first Pawl's alone.
  const switches = Object.keys(sandbox.runFlags).filter(
    (flag) => sandbox.runFlags[flag] === true && !(flag in shootFlags.flags),
  );
  const flags = {
    ...Object.fromEntries(switches.map((flag) => [flag, undefined])),
    'shoots-only': true,
    'seed-name': second,
    'seed-kubeconfig': cluster.pawlKubeconfigPath,
  };
  return { cluster, pawl: { name: `pawl-${second}`, flags, env: { TEMPORAL_NAMESPACE: second } } };
}
