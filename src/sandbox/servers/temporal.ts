import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host } from '../host/host.js';
import { loopback, standardPorts } from '../host/ports.js';
import { answersOk, flagsOf, startServer, type ServerProcess } from './server.js';

export interface Temporal extends ServerProcess {
  address: string;
  namespace: string;
  ui: string;
  metrics: string;
}

// With the defaults, a chain of activities spends most of its time waiting for the server's own pollers.
const dynamicConfig = {
  'history.transferProcessorMaxPollRPS': 1000,
  'history.timerProcessorMaxPollRPS': 1000,
  'history.visibilityProcessorMaxPollRPS': 1000,
  'system.enableActivityEagerExecution': true,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
  'frontend.enableServerVersionCheck': false,
};

/** Temporal's development server, on a file, with its UI. */
export async function startTemporal(host: Host, { freePorts = true, settings = {} } = {}): Promise<Temporal> {
  const { grpc, ui } = freePorts
    ? { grpc: await host.ports.toListenOn('temporal'), ui: await host.ports.toListenOn('temporal-ui') }
    : standardPorts;
  const [httpPort, metricsPort] = [await host.ports.any(), await host.ports.any()];
  const dir = join(host.dir, 'temporal');
  await mkdir(dir, { recursive: true });

  const namespace = 'default';
  const uiUrl = `http://${loopback}:${ui}`;
  const server = await startServer(host, {
    name: 'temporal',
    command: host.binaries.temporal,
    args: [
      ...['server', 'start-dev'],
      ...flagsOf({
        ip: loopback,
        port: grpc,
        'ui-port': ui,
        'http-port': httpPort,
        'metrics-port': metricsPort,
        'db-filename': join(dir, 'temporal.db'),
      }),
      ...['journal_mode=WAL', 'synchronous=NORMAL'].map((pragma) => `--sqlite-pragma=${pragma}`),
      ...Object.entries({ ...dynamicConfig, ...settings }).map(
        ([key, value]) => `--dynamic-config-value=${key}=${value}`,
      ),
    ],
    env: { HOME: dir, TEMPORAL_VERSION_CHECK_DISABLED: '1', GOGC: '300' },
    isReady: async () =>
      (await answersOk(`http://${loopback}:${httpPort}/api/v1/namespaces/${namespace}`)) &&
      answersOk(`${uiUrl}/api/v1/settings`),
  });
  const metrics = `http://${loopback}:${metricsPort}/metrics`;
  return { ...server, address: `${loopback}:${grpc}`, namespace, ui: uiUrl, metrics };
}
