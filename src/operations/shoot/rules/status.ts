// A Shoot's status when an operation starts, and when it succeeds.
import { timestamp } from '../../../lib/kube/objects.js';
import { conditionsAfterSuccess } from './conditions.js';
import { hasRetriedTooLong, type OperationRules } from './decide.js';
import { backupAtStart, moveAtStart, moveOnSuccess, ownerOf } from './move.js';
import { initializeTask, type Start } from './plan.js';
import { credentialsWith, rotationsAtStart, rotationsOnSuccess } from './rotation.js';
import type { LastError, OperationType, Shoot, ShootStatus } from './types.js';

const reconciliation = { started: 'Reconciliation of Shoot cluster initialized.', done: 'reconciled' };
const wording: Record<OperationType, { started: string; done: string }> = {
  Create: reconciliation,
  Reconcile: reconciliation,
  Migrate: {
    started: 'Preparation of Shoot cluster for migration initialized.',
    done: 'prepared for migration',
  },
  Restore: { started: 'Restoration of Shoot cluster initialized.', done: 'restored' },
  Delete: { started: 'Deletion of Shoot cluster in progress.', done: 'deleted' },
};

/** Removes these tasks' errors. Errors without a task stay, and an empty list becomes undefined. */
export function withoutTaskErrors(errors: LastError[] = [], taskIds: string[]): LastError[] | undefined {
  const kept = errors.filter(({ taskID }) => taskID === undefined || !taskIds.includes(taskID));
  return kept.length > 0 ? kept : undefined;
}

export function startedStatus(shoot: Shoot, start: Start, rules: OperationRules, now: Date): ShootStatus {
  const { metadata, status = {} } = shoot;
  const deleting = start.type === 'Delete';
  const { resumes } = start;
  const newCycle =
    metadata.generation !== status.observedGeneration ||
    status.gardener?.version !== rules.identity.version ||
    hasRetriedTooLong(shoot, rules, now);
  return {
    ...status,
    lastOperation: {
      type: start.type,
      state: 'Processing',
      progress: resumes ? (status.lastOperation?.progress ?? 0) : 0,
      description: wording[start.type].started,
      lastUpdateTime: timestamp(now),
    },
    lastErrors: withoutTaskErrors(status.lastErrors, [initializeTask]),
    observedGeneration: metadata.generation,
    gardener: rules.identity,
    seedName: deleting ? status.seedName : ownerOf(shoot),
    move: moveAtStart(shoot, start.type),
    backup: backupAtStart(shoot, start.type, now),
    retryCycleStartTime: (!newCycle && status.retryCycleStartTime) || timestamp(now),
    credentials: credentialsWith(shoot, rotationsAtStart(shoot, start, now)),
  };
}

/** Returns the fields that a failing start keeps across attempts, so its error and retry period persist. */
export function standingStartError({ status }: Shoot): ShootStatus | undefined {
  const { lastOperation, lastErrors, retryCycleStartTime } = status ?? {};
  const failing =
    lastOperation?.state === 'Error' && lastErrors?.some(({ taskID }) => taskID === initializeTask);
  return failing && retryCycleStartTime ? { lastOperation, lastErrors, retryCycleStartTime } : undefined;
}

/** `hibernated` is what the spec that was rolled out asks for, which may no longer be the Shoot's. */
export function succeededStatus(shoot: Shoot, { type }: Start, hibernated: boolean, now: Date): ShootStatus {
  const description = `Shoot cluster has been successfully ${wording[type].done}.`;
  const status: ShootStatus = {
    ...shoot.status,
    lastOperation: { type, state: 'Succeeded', progress: 100, description, lastUpdateTime: timestamp(now) },
    lastErrors: undefined,
    retryCycleStartTime: undefined,
    move: moveOnSuccess(shoot, type),
  };
  if (type === 'Delete') return status;
  if (type === 'Migrate') return { ...status, seedName: shoot.spec.seedName };
  return {
    ...status,
    hibernated,
    conditions: conditionsAfterSuccess(shoot, now),
    credentials: credentialsWith(shoot, rotationsOnSuccess(shoot, hibernated, now)),
  };
}
