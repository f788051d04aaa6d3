import type { KymaSettings } from '../../operations/kyma/rules/settings.js';
import type { Holder } from '../../engine/lease.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import type { EventRecorder } from '../runner/events.js';
import type { ModuleSources } from './sources/types.js';
import type { SlowLane } from '../runner/slow-lane.js';
import type { RuntimeWatcher } from '../watcher/types.js';
import type { Runtimes } from './runtimes.js';
import type { KymaStore } from './store.js';

export interface KymaCounters {
  requeued(reason: string, type: 'intended' | 'unexpected'): void;
  /** The series exists only while the last pass took a minute or more. */
  manifestPassTook(manifestName: string, seconds: number): void;
  purgeStarted(): void;
  purgeTook(seconds: number): void;
  /** `errReason` is `CleanupError` or `PurgeFinalizerRemovalError`. */
  purgeFailed(kyma: KubeObject, errReason: string): void;
  purgeRecovered(kyma: KubeObject, errReason: string): void;
  windowPolicyRead(ok: boolean): void;
}

export interface KymaDeps {
  controlPlane: KubeClient;
  store: KymaStore;
  runtimes: Runtimes;
  slowLane: SlowLane;
  sources: ModuleSources;
  /** Undefined while the watcher is off. */
  watcher?: RuntimeWatcher;
  /** The same three, reading the control plane from the watch cache. For plans only: never write through them. */
  cached: Pick<KymaDeps, 'store' | 'runtimes' | 'watcher'>;
  settings: KymaSettings;
  /** `--task-queue`, from which each shard's derives. */
  taskQueue: string;
  /** Reads who holds Lifecycle Manager's Lease. */
  leaseHolder(this: void): Promise<Holder | undefined>;
  events: EventRecorder;
  counters: KymaCounters;
}
