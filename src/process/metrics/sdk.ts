// The Temporal SDK counts in native code and serves the result itself. It does so on loopback, and
// /metrics passes that on, so that a worker has one port to scrape.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import type { TelemetryOptions } from '@temporalio/worker';
import { request } from 'undici';

const loopback = '127.0.0.1';

/** A process has one Temporal runtime, or none if it is only a starter. */
let address: string | undefined;

/** The SDK could pick a port itself, but would not say which. */
export async function sdkMetricsExporter(): Promise<TelemetryOptions['metrics']> {
  const probe = createServer();
  await once(probe.listen(0, loopback), 'listening');
  const bindAddress = `${loopback}:${(probe.address() as AddressInfo).port}`;
  await once(probe.close(), 'close');
  address = bindAddress;
  return {
    attachServiceName: false,
    prometheus: { bindAddress, countersTotalSuffix: true, unitSuffix: true, useSecondsForDurations: true },
  };
}

/** In Prometheus's text format. */
export async function sdkMetrics(): Promise<string> {
  if (!address) return '';
  const { body } = await request(`http://${address}/metrics`, { signal: AbortSignal.timeout(5000) });
  return body.text();
}
