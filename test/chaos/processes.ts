import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PawlProcess, World } from '../support/index.js';
import type { FaultProxy } from './proxy.js';

const commands = { 'worker-1': 'worker', 'worker-2': 'worker', starter: 'starter' } as const;

export type Processes = Awaited<ReturnType<typeof startProcesses>>;

/** Two workers and a starter. As a kubelet would, this starts each again whenever it ends. */
export async function startProcesses(world: World, proxy: FaultProxy) {
  const flags = {
    'log-level': 2,
    'oci-registry-host': `http://${proxy.host}`,
    'package-default-registry': proxy.host,
    'skr-request-timeout': '5s',
    'kyma-requeue-success-interval': '15s',
    'shoot-health-interval': '30s',
  };
  const current = new Map<string, PawlProcess>();
  const all: PawlProcess[] = [];
  const crashes: string[] = [];
  const hasStarted = (process: PawlProcess) => process.logs().includes('"msg":"started"');
  let stopping = false;

  async function launch(name: string) {
    const KUBECONFIG = join(world.dir, `${name}.kubeconfig`);
    await writeFile(KUBECONFIG, proxy.kubeconfigFor(world.controlPlane.name, name));
    const process = await world.startPawl({ command: commands[name], flags, env: { KUBECONFIG } });
    current.set(name, process);
    all.push(process);
    void process.exited.then(async ({ signal }) => {
      if (signal !== 'SIGKILL') {
        // One that cannot read the control plane as it starts is meant to exit.
        if (hasStarted(process) || !process.logs().includes('could not start'))
          crashes.push(process.failure('ended by itself').message);
        await sleep(2000);
      }
      if (!stopping) await launch(name).catch((error) => crashes.push(error.message));
    });
    return process;
  }
  await Promise.all(Object.keys(commands).map(async (name) => (await launch(name)).ready));

  return {
    crashes,
    logs: () => all.map((process): [string, string] => [process.logFile, process.logs()]),
    /** False if there was nothing at work to kill. */
    async kill(name: string) {
      const process = current.get(name);
      if (!process?.isRunning() || !hasStarted(process)) return false;
      await process.stop('SIGKILL');
      return true;
    },
    async stop() {
      stopping = true;
      await Promise.all(all.map((process) => process.stop('SIGKILL')));
    },
  };
}
