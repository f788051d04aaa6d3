// How the facts of a health check become a Shoot's conditions, and its status label.
import { stampCondition, timestamp } from '../../../lib/kube/objects.js';
import { backupCondition, noStoreReason } from './backups/store.js';
import { fieldsType } from './fields.js';
import { isWorkerless } from './names.js';
import type { GardenCondition, Shoot } from './types.js';

export type Fact = Omit<GardenCondition, 'lastTransitionTime' | 'lastUpdateTime'>;

/** How long a True condition may fail before it turns False. With 0 it turns False at once. */
export interface Thresholds {
  defaultMs: number;
  nodesMs: number;
}

export const conditionTypesOf = (shoot: Shoot): string[] => [
  'APIServerAvailable',
  'ControlPlaneHealthy',
  ...(isWorkerless(shoot) ? [] : ['EveryNodeReady', 'SystemComponentsHealthy']),
];

export const notChecked = (types: string[]): Fact[] =>
  types.map((type) => ({
    type,
    status: 'True',
    reason: 'ConditionNotChecked',
    message: 'Shoot cluster has been hibernated.',
  }));

/** An unchanged condition keeps its timestamps, so that a healthy fleet causes no writes. */
export function stamped(fact: Fact, stored: GardenCondition[] | undefined, now: Date): GardenCondition {
  const before = stored?.find(({ type }) => type === fact.type);
  const same = (['status', 'reason', 'message'] as const).every((field) => before?.[field] === fact[field]);
  return {
    ...stampCondition(fact, stored, now),
    lastUpdateTime: (same && before?.lastUpdateTime) || timestamp(now),
  };
}

function isExpectedToFail({ status }: Shoot): boolean {
  const last = status?.lastOperation;
  if (!last) return true;
  if (status.lastErrors?.length) return false;
  const unfinished = (last.type === 'Create' || last.type === 'Delete') && last.state !== 'Succeeded';
  return unfinished || last.state === 'Processing';
}

function isWithinThreshold({ status }: Shoot, type: string, thresholdMs: number, now: Date): boolean {
  const before = status?.conditions?.find((condition) => condition.type === type);
  const isRecent = (time: string | undefined): boolean =>
    now.getTime() - Date.parse(time ?? '') <= thresholdMs;
  if (thresholdMs === 0) return false;
  if (before?.status === 'True') return true;
  const last = status?.lastOperation;
  if (last?.state === 'Succeeded' && isRecent(last.lastUpdateTime)) return true;
  return before?.status === 'Progressing' && isRecent(before.lastTransitionTime);
}

export const conditionsOf = (
  shoot: Shoot,
  facts: Fact[],
  thresholds: Thresholds,
  now: Date,
): GardenCondition[] =>
  facts.map((fact) => {
    const thresholdMs = fact.type === 'EveryNodeReady' ? thresholds.nodesMs : thresholds.defaultMs;
    const tolerated =
      fact.status === 'False' &&
      (isExpectedToFail(shoot) || isWithinThreshold(shoot, fact.type, thresholdMs, now));
    return stamped(tolerated ? { ...fact, status: 'Progressing' } : fact, shoot.status?.conditions, now);
  });

/** Resets conditions to Progressing after an operation, as earlier checks are stale. False ones stay. */
export const conditionsAfterSuccess = (shoot: Shoot, now: Date): GardenCondition[] => [
  ...conditionTypesOf(shoot).map((type) => {
    const stored = shoot.status?.conditions;
    const before = stored?.find((condition) => condition.type === type);
    if (before?.status === 'False') return before;
    const message = 'The shoot has been reconciled, and its health is yet to be checked.';
    return stamped({ type, status: 'Progressing', reason: 'ConditionNotChecked', message }, stored, now);
  }),
  ...(shoot.status?.conditions ?? []).filter(({ type }) => type === fieldsType || type === backupCondition),
];

/** These conditions, with the one about fields as `fact` has it. An object with nothing to say has none. */
export const withFieldsCondition = (
  conditions: GardenCondition[] = [],
  fact: Fact | undefined,
  stored: GardenCondition[] | undefined,
  now: Date,
): GardenCondition[] => [
  ...conditions.filter(({ type }) => type !== fieldsType),
  ...(fact ? [stamped(fact, stored, now)] : []),
];

const severity = ['healthy', 'progressing', 'unknown', 'unhealthy'] as const;
const byStatus = { True: 0, Progressing: 1, Unknown: 2, False: 3 };

/** The value of the label `shoot.gardener.cloud/status`: the worst of operation and conditions. */
export function statusLabelOf({ status }: Shoot): (typeof severity)[number] {
  const { lastOperation: last, lastErrors, conditions = [] } = status ?? {};
  if (lastErrors?.length || last?.state === 'Error' || last?.state === 'Failed') return 'unhealthy';
  const unfinished = !last || (last.type !== 'Reconcile' && last.state !== 'Succeeded');
  if (unfinished) return 'healthy';
  // A seed without backups is its operator's choice, and no fault of this shoot.
  const health = conditions.filter(({ type, reason }) => type !== fieldsType && reason !== noStoreReason);
  return severity[Math.max(0, ...health.map((condition) => byStatus[condition.status]))] ?? 'unknown';
}
