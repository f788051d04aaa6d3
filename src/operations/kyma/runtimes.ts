import { Runtimes } from '../../activities/kyma/runtimes.js';
import { ClientPool } from '../../lib/kube/pool.js';
import type { ClientOptions } from '../../lib/kube/types.js';
import type { Environment } from '../../engine/definition.js';
import type { KymaFlags } from './flags.js';

export const createRuntimePool = (flags: KymaFlags, clientOptions: ClientOptions): ClientPool =>
  new ClientPool({
    ...clientOptions,
    qps: flags['k8s-skr-client-qps'],
    burst: flags['k8s-skr-client-burst'],
    // Left alone, it is the deadline of reads, and a write may outlast its admission webhooks.
    timeoutMs: flags.given('skr-request-timeout') ? flags['skr-request-timeout'] : undefined,
    allowLocal: flags['allow-local-kubeconfig-access'],
  });

export function createRuntimes(
  { flags, controlPlane, clientOptions }: Environment<KymaFlags>,
  cached = controlPlane,
): Runtimes {
  const pool = createRuntimePool(flags, clientOptions);
  return new Runtimes(controlPlane, flags['in-kcp-mode'] ? pool : undefined, cached);
}
