import { loopback, standardPorts } from '../host/ports.js';
import { envOf, isolatedEnv, pawlBin } from '../pawl-process.js';
import type { Sandbox } from '../types.js';
import { answersOk, type ServerProcess, startServer } from './server.js';

/** `pawl dashboard`, with the rights that Pawl has here. */
export async function startDashboard(
  sandbox: Sandbox,
  { freePort = true } = {},
): Promise<ServerProcess & { url: string }> {
  const port = freePort ? await sandbox.ports.toListenOn('dashboard') : standardPorts.dashboard;
  const url = `http://${loopback}:${port}`;
  const server = await startServer(sandbox, {
    name: 'dashboard',
    command: process.execPath,
    args: [pawlBin, 'dashboard', `--port=${port}`],
    env: { ...isolatedEnv(), ...envOf(sandbox) },
    isReady: () => answersOk(url),
  });
  return { ...server, url };
}
