import type { LRUCache } from 'lru-cache';
import type { BackupRules } from '../../operations/shoot/rules/backups/types.js';
import type { Thresholds } from '../../operations/shoot/rules/conditions.js';
import type { OperationRules } from '../../operations/shoot/rules/decide.js';
import type { DescriptionSources } from '../../operations/shoot/rules/describe.js';
import type { AccessRules } from '../../operations/shoot/rules/kyma-access.js';
import type { ObservabilitySwitches } from '../../operations/shoot/rules/observability.js';
import type { ShootSpec } from '../../operations/shoot/rules/types.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { EventRecorder } from '../runner/events.js';
import type { SeedSide } from './seed/types.js';

export interface ShootSettings {
  seedName: string;
  rules: OperationRules;
  switches: ObservabilitySwitches;
  thresholds: Thresholds;
  access: AccessRules;
  backups: BackupRules;
  /** Pawl's own image, which receives a snapshot in etcd's pod. */
  restoreImage: string;
  healthIntervalMs: number;
  waitTimeoutMs?: number;
}

/** What a context needs besides the Shoot's metadata and status. It names Secrets but holds no data. */
export type Inputs = Omit<DescriptionSources, 'shoot' | 'ingressHost'> & { spec: ShootSpec };

export type InputsCache = LRUCache<string, Inputs>;

export interface ShootDependencies {
  garden: KubeClient;
  /** May be the same cluster as the garden. */
  seed: KubeClient;
  seedSide: SeedSide;
  inputsCache: InputsCache;
  settings: ShootSettings;
  events: EventRecorder;
  log: Logger;
}
