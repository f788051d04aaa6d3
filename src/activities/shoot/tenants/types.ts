import type { KubeClient } from '../../../lib/kube/types.js';
import type { Logger } from '../../../lib/log.js';

export interface TenantsDeps {
  garden: KubeClient;
  log: Logger;
  signal: AbortSignal;
  /** How soon a pass that failed is repeated. */
  retryMs: number;
}
