import { join } from 'node:path';
import { etcdEnv } from '../host/binaries.js';
import type { Host } from '../host/host.js';
import { loopback } from '../host/ports.js';
import { answersOk, flagsOf, startServer, type ServerProcess } from './server.js';

export interface Etcd extends ServerProcess {
  url: string;
}

/** One etcd serves every cluster, each under its own prefix. */
export async function startEtcd(host: Host): Promise<Etcd> {
  const url = `http://${loopback}:${await host.ports.toListenOn('etcd')}`;
  const server = await startServer(host, {
    name: 'etcd',
    command: host.binaries.etcd,
    env: etcdEnv,
    args: flagsOf({
      'data-dir': join(host.dir, 'etcd'),
      'listen-client-urls': url,
      'advertise-client-urls': url,
      'listen-peer-urls': `http://${loopback}:0`,
      'unsafe-no-fsync': true,
      // A lone member waits out one election before it serves. Request deadlines grow with this too.
      'election-timeout': 500,
    }),
    isReady: () => answersOk(`${url}/health`),
  });
  return { ...server, url };
}
