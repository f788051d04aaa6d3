import { execFile } from 'node:child_process';
import { isolatedEnv, nowhere, pawlBin } from '../../src/sandbox/pawl-process.js';
import { buildIfStale } from './build.js';

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
  cwd?: string;
}

/** Runs a program to its end. A failure is a result, not an exception. */
export function run(command: string, args: string[], { env, input, cwd }: RunOptions = {}) {
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(
      command,
      args,
      { env: { ...isolatedEnv(), ...env }, cwd, timeout: 180_000, killSignal: 'SIGKILL', maxBuffer: 2 ** 26 },
      (_error, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** One call of the built CLI, with no cluster. `world.pawl` points it at a world. */
export function pawl(args: string[], options: RunOptions = {}) {
  buildIfStale();
  const env = { KUBECONFIG: '/dev/null', TEMPORAL_ADDRESS: nowhere, ...options.env };
  return run(process.execPath, [pawlBin, ...args], { ...options, env });
}
