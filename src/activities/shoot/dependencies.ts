import type { Thresholds } from '../../domain/shoot/conditions.js';
import type { OperationRules } from '../../domain/shoot/decide.js';
import type { AccessRules } from '../../domain/shoot/kyma-access.js';
import type { ObservabilitySwitches } from '../../domain/shoot/observability.js';
import type { KubeClient } from '../../kube/types.js';
import type { Logger } from '../../support/log.js';
import type { EventRecorder } from '../events.js';
import type { InputsCache } from './context.js';
import type { SeedSide } from './seed/types.js';

export interface ShootSettings {
  seedName: string;
  rules: OperationRules;
  switches: ObservabilitySwitches;
  thresholds: Thresholds;
  access: AccessRules;
  healthIntervalMs: number;
  waitTimeoutMs?: number;
}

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
