import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../lib/errors.js';
import { RegistryApi } from './api.js';
import { Gate, type RegistryAuth } from './gate.js';
import { refuse } from './replies.js';
import { Store } from './store.js';

export interface RegistryOptions {
  /** Default: any free port. */
  port?: number;
  /** Where content is kept. Default: in memory. */
  dir?: string;
  auth?: RegistryAuth;
}

/** `hang` never answers, `error` answers 500, `corrupt` serves other bytes than were pushed. */
export type RegistryFault = 'hang' | 'error' | 'corrupt';

export interface StandInRegistry {
  /** `http://127.0.0.1:<port>` */
  url: string;
  /** `127.0.0.1:<port>` */
  host: string;
  port: number;
  stop(): Promise<void>;
  /** Listens again, on the same port and with the same content. */
  start(): Promise<void>;
  /** Fails the requests whose path contains `only`, such as a digest or a name. Returns the cure. */
  fail(fault: RegistryFault, only?: string): () => void;
  /** Ends every fault. */
  heal(): void;
  setAuth(auth: RegistryAuth | undefined): void;
  /** How many requests have come whose path contains `only`. */
  requests(only?: string): number;
}

/** A stand-in for an OCI registry, on loopback. */
export async function startRegistry({ port = 0, dir, auth }: RegistryOptions = {}): Promise<StandInRegistry> {
  const gate = new Gate(auth);
  const api = new RegistryApi(new Store(dir), gate);
  const faults = new Set<{ fault: RegistryFault; only: string }>();
  const counts = new Map<string, number>();

  const server = createServer((request, response) => {
    const path = request.url ?? '';
    counts.set(path, (counts.get(path) ?? 0) + 1);
    const fault = [...faults].find(({ only }) => path.includes(only))?.fault;
    if (fault === 'hang') return;
    if (fault === 'error') return refuse(response, 500, 'UNKNOWN', 'the stand-in was told to fail');
    api
      .serve(request, response, fault === 'corrupt')
      .catch((error) => refuse(response, 500, 'UNKNOWN', messageOf(error)));
  });

  const start = async (): Promise<void> => {
    if (server.listening) return;
    await once(server.listen(port, '127.0.0.1'), 'listening');
    port = (server.address() as AddressInfo).port;
  };
  await start();

  return {
    url: `http://127.0.0.1:${port}`,
    host: `127.0.0.1:${port}`,
    port,
    start,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
    fail(fault, only = '') {
      const entry = { fault, only };
      faults.add(entry);
      return () => void faults.delete(entry);
    },
    heal: () => faults.clear(),
    setAuth: (next) => gate.change(next),
    requests: (only = '') => [...counts].reduce((sum, [path, n]) => sum + (path.includes(only) ? n : 0), 0),
  };
}
