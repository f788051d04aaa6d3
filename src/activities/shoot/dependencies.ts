import type { Thresholds } from '../../operations/shoot/rules/conditions.js';
import type { OperationRules } from '../../operations/shoot/rules/decide.js';
import type { AccessRules } from '../../operations/shoot/rules/kyma-access.js';
import type { ObservabilitySwitches } from '../../operations/shoot/rules/observability.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { EventRecorder } from '../runner/events.js';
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
