import { startChild, type Child, type ChildOptions } from '../host/child.js';
import type { Host } from '../host/host.js';

/** A server that can be made to fail. It keeps its address and its data throughout. */
export interface Server {
  /** Connections are refused until `start`. SIGKILL makes it a crash. */
  stop(signal?: NodeJS.Signals): Promise<void>;
  /** Resolves once it is ready. Does nothing if it is running. */
  start(): Promise<void>;
  /** A hang: connections are accepted, and nothing is answered until `resume`. */
  pause(): void;
  resume(): void;
}

/** A server that is a process of its own. */
export interface ServerProcess extends Server {
  /** Undefined while it is stopped. */
  pid(): number | undefined;
}

export interface ServerOptions extends Omit<ChildOptions, 'logFile'> {
  name: string;
  isReady(): Promise<boolean>;
  /** SIGKILL suits a server that keeps no state. Default SIGTERM. */
  stopSignal?: NodeJS.Signals;
}

/** Starts a server that stops with the sandbox. */
export async function startServer(host: Host, options: ServerOptions): Promise<ServerProcess> {
  let current: Child | undefined;
  const server: ServerProcess = {
    pid: () => current?.pid,
    async start() {
      host.signal.throwIfAborted();
      if (current?.isRunning()) return;
      const child = (current = startChild({ ...options, logFile: host.logFile(options.name) }));
      await child.waitUntil(options.isReady, { signal: host.signal });
      void child.exited.then(
        () => current === child && host.crashed(options.name, child.failure('stopped unexpectedly')),
      );
    },
    async stop(signal = options.stopSignal) {
      const child = current;
      current = undefined;
      await child?.stop(signal);
    },
    pause: () => current?.signal('SIGSTOP'),
    resume: () => current?.signal('SIGCONT'),
  };
  host.onStop(server.stop);
  await server.start();
  return server;
}

export async function answersOk(url: string): Promise<boolean> {
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
  await response.arrayBuffer();
  return response.ok;
}

export const flagsOf = (values: Record<string, string | number | boolean | undefined>): string[] =>
  Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : `--${name}=${value}`));

/** Trades memory for CPU, which is what starting Kubernetes' servers costs. */
export const goEnv = { GOGC: '300' };
