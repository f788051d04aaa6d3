import { execFile } from 'node:child_process';
import { tailOf } from '../../src/sandbox/host/child.js';
import { isolatedEnv, nowhere, pawlBin } from '../../src/sandbox/pawl-process.js';
import { buildIfStale } from './build.js';

export interface RunOptions {
  env?: NodeJS.ProcessEnv;
  input?: string;
  cwd?: string;
  /** Default 3 minutes. */
  timeoutMs?: number;
}

/** Runs a program to its end. A failure is a result, not an exception. */
export function run(
  command: string,
  args: string[],
  { env, input, cwd, timeoutMs = 180_000 }: RunOptions = {},
) {
  return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(
      command,
      args,
      {
        env: { ...isolatedEnv(), ...env },
        cwd,
        timeout: timeoutMs,
        killSignal: 'SIGKILL',
        maxBuffer: 2 ** 26,
      },
      (_error, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** What a program prints. It has 15 minutes, and a failure throws. */
export async function output(command: string, args: string[], options: RunOptions = {}) {
  const { code, stdout, stderr } = await run(command, args, { timeoutMs: 900_000, ...options });
  if (code === 0) return stdout.trim();
  throw new Error(`${command} ${args.join(' ')} exited with ${code}:\n${tailOf(stdout)}\n${tailOf(stderr)}`);
}

/** One call of the built CLI, with no cluster. `world.pawl` points it at a world. */
export function pawl(args: string[], options: RunOptions = {}) {
  buildIfStale();
  const env = { KUBECONFIG: '/dev/null', TEMPORAL_ADDRESS: nowhere, ...options.env };
  return run(process.execPath, [pawlBin, ...args], { ...options, env });
}
