import { spawn } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PawlError } from '../../lib/errors.js';

export interface ChildOptions {
  /** For messages. Default: the command's file name. */
  name?: string;
  command: string;
  args: string[];
  /** Both outputs are appended here. */
  logFile: string;
  /** The whole environment. Nothing is inherited, so no proxy setting can lead traffic off the machine. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Child {
  pid: number | undefined;
  exited: Promise<Exit>;
  isRunning(): boolean;
  /** What this process has logged, without earlier runs' lines. */
  logs(): string;
  /** An error that says what went wrong and quotes the end of the log. */
  failure(what: string): PawlError;
  signal(signal: NodeJS.Signals): void;
  /** Sends the signal, and SIGKILL if the process is still there after the grace period. */
  stop(signal?: NodeJS.Signals, graceMs?: number): Promise<Exit>;
  /** Polls until `probe` says yes. If the process ends or time runs out, it is stopped and this throws. */
  waitUntil(probe: () => Promise<boolean>, options?: { signal?: AbortSignal; ms?: number }): Promise<void>;
}

export const tailOf = (text: string, lines = 20): string =>
  text
    .trimEnd()
    .split('\n')
    .slice(-lines)
    .map((line) => line.slice(0, 600))
    .join('\n');

/**
 * Kills a process group once its pipe from us closes. The kernel closes that pipe however we end,
 * SIGKILL included. The returned function ends what is left of the group, and the guard with it.
 */
function guardGroup(pid: number): () => Promise<void> {
  const guard = spawn('/bin/sh', ['-c', 'read _; kill -s KILL -- "-$0"', String(pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  const closed = new Promise<void>((resolve) => guard.once('close', () => resolve()));
  return () => {
    guard.stdin.destroy();
    return closed;
  };
}

/** Starts a process that never outlives this one. Ctrl-C does not reach it: its owner decides the order. */
export function startChild(options: ChildOptions): Child {
  const { command, args, logFile, env = {}, cwd, name = basename(command) } = options;
  mkdirSync(dirname(logFile), { recursive: true });
  const log = openSync(logFile, 'a');
  const logStart = fstatSync(log).size;
  const spawned = spawn(command, args, { env, cwd, stdio: ['ignore', log, log], detached: true });
  closeSync(log);
  const release = spawned.pid === undefined ? undefined : guardGroup(spawned.pid);

  let ending: string | undefined;
  const exited = new Promise<Exit>((resolve) => {
    spawned.on('error', (error) => {
      ending = `could not be run (${error.message})`;
      resolve({ code: null, signal: null });
    });
    spawned.once('exit', (code, signal) => {
      ending = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      resolve({ code, signal });
    });
  });

  const child: Child = {
    pid: spawned.pid,
    exited: exited.then(async (exit) => {
      await release?.();
      return exit;
    }),
    isRunning: () => ending === undefined,
    logs: () => readFileSync(logFile).subarray(logStart).toString(),
    failure: (what) =>
      new PawlError(
        'ProcessFailed',
        `${name} ${what}${ending ? `: it ${ending}` : ''}. The end of ${logFile}:\n${tailOf(child.logs())}`,
      ),
    signal: (signal) => void spawned.kill(signal),

    async stop(signal = 'SIGTERM', graceMs = 10_000) {
      spawned.kill(signal);
      spawned.kill('SIGCONT');
      const timer = setTimeout(() => spawned.kill('SIGKILL'), graceMs);
      return child.exited.finally(() => clearTimeout(timer));
    },

    async waitUntil(probe, { signal, ms = 180_000 } = {}) {
      const deadline = Date.now() + ms;
      try {
        while (!(await probe().catch(() => false))) {
          signal?.throwIfAborted();
          if (!child.isRunning()) throw child.failure('did not start');
          if (Date.now() > deadline) throw child.failure(`was not ready after ${ms / 1000} s`);
          await sleep(150);
        }
      } catch (error) {
        await child.stop('SIGKILL');
        throw error;
      }
    },
  };
  return child;
}
