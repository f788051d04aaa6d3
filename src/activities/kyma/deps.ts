import type { KymaSettings } from '../../domain/kyma/settings.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import type { EventRecorder } from '../events.js';
import type { ModuleSources } from '../modules/types.js';
import type { SlowLane } from '../runtime/slow-lane.js';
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
  settings: KymaSettings;
  events: EventRecorder;
  counters: KymaCounters;
}
