import type { Registry } from 'prom-client';
import type { Flags } from './flags/index.js';
import { serveRoutes } from './http.js';
import { sdkMetrics } from './metrics/sdk.js';
import { serveProbes } from './probes.js';
import { profileRoutes } from './profiles.js';

/** Probes, metrics and profiles. `whyNotReady` answers nothing when the process is ready. */
export async function serveEndpoints(
  flags: Flags,
  metrics: Registry,
  whyNotReady: () => Promise<string | undefined>,
): Promise<void> {
  await serveProbes(flags['health-probe-bind-address'], whyNotReady);
  await serveRoutes('metrics-bind-address', flags['metrics-bind-address'], {
    '/metrics': async () => ({
      contentType: metrics.contentType,
      body: (await metrics.metrics()) + (await sdkMetrics()),
    }),
  });
  if (flags.pprof) {
    const routes = await profileRoutes(flags['pprof-server-timeout']);
    await serveRoutes('pprof-bind-address', flags['pprof-bind-address'], routes);
  }
}
