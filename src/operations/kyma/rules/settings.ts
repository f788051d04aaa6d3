import type { WatcherRelease } from '../../watcher/rules/release.js';
import type { MaintenancePolicy } from './maintenance.js';

export interface KymaSettings {
  /** False: there are no runtimes, and modules go into the control plane itself. */
  remote: boolean;
  /** The only namespace that Kymas and the catalog are read from. Undefined: all. */
  scope?: string;
  syncNamespace: string;
  pullSecret?: string;
  restrictedModules: string[];
  /** Undefined while the watcher is off. */
  watcherContract?: 'v1' | 'v2';
  /** The watcher that the flags describe, while it is on. */
  watcher?: WatcherRelease;
  statusManager: string;
  /** Undefined while purging is off. */
  purge?: { afterMs: number; skip: string[] };
  windows: { policy: MaintenancePolicy | { unreadable: string }; minMs: number };
  /** For how long a pod must have been failing before that counts. */
  failAfterMs: number;
  /** Upgrades that no policy governs are spread over this long. */
  spreadMs: number;
  /** Of the flags that shape what a runtime holds, so that a restart with others reaches every Kyma. */
  digest: string;
}
