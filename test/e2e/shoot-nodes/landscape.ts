// A garden, seeds with a real node each, and a bare machine, on one network that leads nowhere else.
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { holds, idOf } from '../../../src/lib/kube/objects.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { installCrds } from '../../../src/process/install.js';
import { findKubernetesBinary } from '../../../src/sandbox/host/binaries.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { envOf, isolatedEnv, pawlBin } from '../../../src/sandbox/pawl-process.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { backupOf, startBackupStore } from '../../../src/sandbox/shoots/backups.js';
import { seedGarden } from '../../../src/sandbox/shoots/garden.js';
import { run } from '../../support/cli.js';
import { eventually } from '../../support/eventually.js';
import {
  apiPort,
  kubeletInMachine,
  podRangeOf,
  startContainerd,
  startNodeCluster,
} from '../../support/node/cluster.js';
import { link, nodeAddress, startMachine } from '../../support/node/machine.js';
import { nodePrograms } from '../../support/node/programs.js';
import { pawlImage, startShootRegistry } from '../../support/node/shoot-images.js';
import { asTest } from '../../support/shoots.js';
import { startWorld } from '../../support/world.js';
import { startCloud, zoneOn } from './cloud.js';

export const minors = ['1.33', '1.34'];
export const shootRanges = { pods: '10.210.0.0/16', services: '10.211.0.0/16' };
const addresses = { local: nodeAddress, second: '10.200.0.2', machine: '10.200.0.3' };

const portOf = (url: string) => Number(/:(\d+)/.exec(url)[1]);

export async function startLandscape(onStop: (cleanUp: () => unknown) => void, version: string) {
  const kept = async (starting) => {
    const started = await starting;
    onStop(started.stop);
    return started;
  };
  const programs = await nodePrograms();
  const registry = await kept(startShootRegistry(programs, minors));
  const startCluster = (name: string) =>
    kept(
      startNodeCluster(programs, {
        ...{ name, registry: registry.port },
        ...{ address: addresses[name], nameserver: nodeAddress },
      }),
    );
  const [world, first, machine] = await Promise.all([
    kept(startWorld({ runtimes: 0, controllers: false })),
    startCluster('local'),
    kept(startMachine(programs, [], { address: addresses.machine, nameserver: nodeAddress })),
  ]);
  const garden = world.controlPlane.client;
  await seedGarden(garden, version);
  await startBackupStore(world);
  const { spec: seedSpec } = await garden.get(idOf(gardenKinds.Seed, 'local'));
  const setRecord = await zoneOn(first);
  const envFor = (seed: string) => ({
    ...isolatedEnv(),
    ...envOf(world),
    ...(seed !== 'local' && { TEMPORAL_NAMESPACE: seed }),
  });

  /** Makes a cluster a seed, with a Pawl on its network. The garden's servers are there at their own ports. */
  async function makeSeed(name: string, cluster) {
    await installCrds(cluster.client);
    await startCloud(world, cluster, setRecord);
    // Neither side's network plugin hides its pods' addresses.
    await cluster.run('ip', ['route', 'add', shootRanges.pods, 'via', machine.address]);
    await machine.run('ip', ['route', 'add', podRangeOf(cluster), 'via', cluster.address]);
    const backup = await backupOf(world, name);
    const spec = { ...seedSpec, backup, networks: { shootDefaults: shootRanges } };
    await garden.apply({ ...idOf(gardenKinds.Seed, name), spec }, asTest);
    const servers = [
      /server"?: *(\S+)/.exec(world.controlPlane.kubeconfig)[1],
      world.temporal.address,
      world.registry.url,
      backup.providerConfig.endpoint,
    ];
    for (const port of servers.map(portOf)) await cluster.offer(port, port);

    const flags = {
      ...{ 'oci-registry-host': world.registry.url, 'enable-kcp-watcher': false, 'leader-elect': false },
      ...{ 'metrics-bind-address': 0, 'health-probe-bind-address': 0 },
      ...{ 'failure-base-delay': '2s', 'failure-max-delay': '10s', 'module-upgrade-rollout-max-delay': 0 },
      ...{
        'enable-shoots': true,
        'seed-name': name,
        'shoots-only': name !== 'local',
        'shoot-health-interval': '5s',
      },
      'seed-kubeconfig': await cluster.write(
        'seed.kubeconfig',
        await cluster.kubeconfigAt(loopback, apiPort),
      ),
      ...{ 'shoot-api-server-replicas': 1, 'shoot-restore-image': pawlImage },
    };
    await kept(
      startChild({
        ...{ name: `pawl of ${name}`, command: 'nsenter', logFile: world.logFile(`pawl-${name}`) },
        env: envFor(name),
        args: cluster.onNetwork(process.execPath, [pawlBin, 'run', ...flagsOf(flags)]),
      }),
    );
    await cluster.ready;
    await eventually(async () =>
      expect(holds(await garden.get(idOf(gardenKinds.Seed, name)), 'GardenletReady')).toBe(true),
    );
    return cluster;
  }

  await link(programs, first, machine);
  // What the machine's owner brings: a container runtime, a network plugin, and settings for this kind of host.
  await startContainerd(
    machine,
    programs,
    { registry: registry.port },
    shootRanges.pods.replace('/16', '/24'),
  );
  const config = {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    ...kubeletInMachine,
  };
  await machine.run('sh', ['-ec', 'mkdir -p "$0" && cat > "$0/machine.conf"', '/var/lib/kubelet/config.d'], {
    input: JSON.stringify(config),
  });
  const kubelet = await findKubernetesBinary('kubelet', minors[0]);
  let scripts = 0;

  const onNetwork = (command: string, args: string[], input?: string) =>
    run('nsenter', first.onNetwork(command, args), { env: envFor('local'), input });
  return {
    ...{ world, machine },
    seed: await makeSeed('local', first),
    async addSecondSeed() {
      const workflowExecutionRetentionPeriod = { seconds: 86_400 };
      await world.temporal.client.workflowService.registerNamespace({
        namespace: 'second',
        workflowExecutionRetentionPeriod,
      });
      const second = await startCluster('second');
      await link(programs, first, second);
      return makeSeed('second', second);
    },
    pawl: (...args: string[]) => onNetwork(process.execPath, [pawlBin, ...args]),
    kubectl: (kubeconfig: string, args: string[], input?: string) =>
      onNetwork(
        world.binaries.kubectl,
        ['--kubeconfig', kubeconfig, '--cache-dir', join(world.dir, 'kube'), ...args],
        input,
      ),
    async runOnMachine(script: string) {
      const name = `join-${++scripts}`;
      const PATH = `${dirname(kubelet)}:${programs.env.PATH}`;
      const entered = machine.start(name, 'sh', [await machine.write(`${name}.sh`, script)], { PATH });
      // `nsenter` passes no signal on to its child.
      async function stop() {
        process.kill(parseInt(await readFile(`/proc/${entered.pid}/task/${entered.pid}/children`, 'utf8')));
        await entered.exited;
      }
      return { ...entered, stop };
    },
  };
}
