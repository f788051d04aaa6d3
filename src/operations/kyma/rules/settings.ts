import type { WatcherRelease } from '../../watcher/rules/release.js';
import type { MaintenancePolicy } from './maintenance.js';

export interface KymaSettings {
  /** If false, there are no runtimes, and modules are installed into the control plane itself. */
  remote: boolean;
  /** Empty for the default shard. */
  shard: string;
  /** The only namespace that Kymas and the catalog are read from. Undefined means all. */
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
  /** How long a pod must have been failing before it counts as failed. */
  failAfterMs: number;
  /** Upgrades that no policy governs are spread over this long. */
  spreadMs: number;
  /** A digest of the flags that affect runtimes, so that changing one reconciles every Kyma. */
  digest: string;
}
