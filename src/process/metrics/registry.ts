import { getFips } from 'node:crypto';
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { ClientOptions } from '../../lib/kube/types.js';
import { counter, gauge } from '../../lib/metrics.js';

export function createRegistry(): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // OpenSSL's FIPS mode refuses every other algorithm, which is what Go calls "only".
  gauge(registry, 'lifecycle_mgr_fips_mode', 'FIPS mode: 0 off, 2 FIPS algorithms only').set(
    getFips() ? 2 : 0,
  );
  return registry;
}

export function countRequests(registry: Registry): ClientOptions['observe'] {
  const requests = counter(registry, 'rest_client_requests_total', 'Requests to Kubernetes API servers', [
    'code',
    'method',
    'host',
  ]);
  return ({ code, method, host }) => requests.inc({ code: code || '<error>', host, method });
}
