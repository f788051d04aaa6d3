// Whether a Shoot gets an operation now, and which.
import { digestOf } from '../../../lib/digest.js';
import { parseDuration } from '../../../lib/duration.js';
import { labels as kymaLabels } from '../../kyma/rules/names.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { rateLimitCode } from './codes.js';
import { annotatedForMaintenance } from './maintenance-requests.js';
import { moveTypeOf, ownerOf } from './move.js';
import { annotations, gardenNamespace, isTruthy, wantsHibernation } from './names.js';
import { candidateSeedOf } from './placement.js';
import type { Start } from './plan.js';
import { recordOf, type Flow } from './record.js';
import { requestsOf } from './requests.js';
import { completesByItself } from './rotation.js';
import type { GardenerIdentity, OperationType, Seed, Shoot } from './types.js';
import { isInWindow, nextWindowMoment, spreadOf, wasReconciledInWindow } from './window.js';

export interface OperationRules {
  identity: GardenerIdentity;
  syncPeriodMs: number;
  retryDurationMs: number;
  respectOverrides: boolean;
  maintenanceOnly: boolean;
}

export type Decision =
  | { verdict: 'run' | 'failed'; start: Start }
  | { verdict: 'stopped'; reason: string }
  | { verdict: 'wait'; until: Date; confinedChange: boolean };

const minuteMs = 60_000;

/** Whether this seed handles the Shoot. One that names no seed goes to the only one that fits. */
export const isResponsible = (shoot: Shoot, seedName: string, allSeeds: Seed[]): boolean =>
  shoot.spec.seedName ? ownerOf(shoot) === seedName : candidateSeedOf(shoot, allSeeds) === seedName;

export function flowOf(shoot: Shoot): Flow {
  const move = moveTypeOf(shoot);
  if (move === 'Migrate') return 'migrate';
  if (move || !isDeleting(shoot)) return 'reconcile';
  return isTruthy(shoot.metadata.annotations?.[annotations.forceDeletion]) ? 'forceDelete' : 'delete';
}

export function operationTypeOf(shoot: Shoot): OperationType {
  const move = moveTypeOf(shoot);
  if (move) return move;
  if (isDeleting(shoot)) return 'Delete';
  const { type = 'Create', state } = shoot.status?.lastOperation ?? {};
  return type === 'Create' && state !== 'Succeeded' ? 'Create' : 'Reconcile';
}

const isObserved = ({ metadata, status }: Shoot): boolean =>
  metadata.generation === status?.observedGeneration;

const isFailed = (shoot: Shoot, { identity }: OperationRules): boolean =>
  shoot.status?.lastOperation?.state === 'Failed' &&
  isObserved(shoot) &&
  shoot.status.gardener?.version === identity.version;

export const hasRetriedTooLong = ({ status }: Shoot, rules: OperationRules, now: Date): boolean =>
  status?.retryCycleStartTime !== undefined &&
  now.getTime() - Date.parse(status.retryCycleStartTime) >= rules.retryDurationMs;

export const hasRunOutOfRetries = (shoot: Shoot, rules: OperationRules, now: Date): boolean =>
  shoot.status?.lastOperation?.state === 'Error' && hasRetriedTooLong(shoot, rules, now);

/** A provider's rate limit passes by itself, so such a failure is retried after 10 to 15 minutes. */
export function isRateLimitOver(shoot: Shoot, now: Date): boolean {
  const { lastOperation, lastErrors } = shoot.status ?? {};
  if (lastOperation?.state !== 'Failed' || !lastErrors?.some(({ codes }) => codes?.includes(rateLimitCode)))
    return false;
  const pauseMs = (10 + 5 * spreadOf(shoot, 'rate limit')) * minuteMs;
  return now.getTime() >= Date.parse(lastOperation.lastUpdateTime ?? '') + pauseMs;
}

function override(shoot: Shoot, key: string, rules: OperationRules): string | undefined {
  const allowed = rules.respectOverrides || shoot.metadata.namespace === gardenNamespace;
  return allowed ? shoot.metadata.annotations?.[key] : undefined;
}

export const syncPeriodOf = (shoot: Shoot, rules: OperationRules): number =>
  Math.max(rules.syncPeriodMs, parseDuration(override(shoot, annotations.syncPeriod, rules) ?? '') ?? 0);

export function stopReasonOf(
  shoot: Shoot,
  seed: Seed | undefined,
  rules: OperationRules,
): string | undefined {
  if (seed?.metadata.annotations?.[annotations.emergencyStop] === 'true')
    return `Seed ${seed.metadata.name} has the annotation ${annotations.emergencyStop}`;
  return isTruthy(override(shoot, annotations.ignore, rules))
    ? `the Shoot has the annotation ${annotations.ignore}`
    : undefined;
}

/** Digests everything except time that could change the next plan. */
export const inputsOf = (shoot: Shoot, seed: Seed | undefined, rules: OperationRules): string =>
  digestOf([
    shoot.metadata.uid,
    shoot.metadata.generation,
    flowOf(shoot),
    [...requestsOf(shoot), ...annotatedForMaintenance(shoot).map((request) => ({ later: request }))],
    stopReasonOf(shoot, seed, rules),
    syncPeriodOf(shoot, rules),
    isFailed(shoot, rules),
    shoot.metadata.labels?.[kymaLabels.kymaName],
    shoot.metadata.labels?.[kymaLabels.runtimeId],
  ]);

/** Returns when an idle, successful Shoot is next reconciled. Undefined means now. */
function nextRunOf(shoot: Shoot, rules: OperationRules, now: Date): Date | undefined {
  const confined = shoot.spec.maintenance?.confineSpecUpdateRollout === true;
  if (!isObserved(shoot)) {
    const urgent = !confined || wantsHibernation(shoot) !== (shoot.status?.hibernated ?? false);
    return urgent || isInWindow(shoot, now) ? undefined : nextWindowMoment(shoot, now);
  }
  if (confined || rules.maintenanceOnly)
    return isInWindow(shoot, now) && !wasReconciledInWindow(shoot, now)
      ? undefined
      : nextWindowMoment(shoot, now);
  const due = Date.parse(shoot.status?.lastOperation?.lastUpdateTime ?? '') + syncPeriodOf(shoot, rules);
  return due > now.getTime() ? new Date(due) : undefined;
}

/** A reconciliation that is going well is not replaced by a change that must wait for the window. */
function outlastsChange(shoot: Shoot, now: Date): boolean {
  const { operation, last } = recordOf(shoot);
  return (
    operation?.specFixed === true &&
    operationTypeOf(shoot) === 'Reconcile' &&
    shoot.status?.lastOperation?.state === 'Processing' &&
    shoot.spec.maintenance?.confineSpecUpdateRollout === true &&
    wantsHibernation(shoot) === last?.hibernated &&
    !isInWindow(shoot, now)
  );
}

export function decide(
  shoot: Shoot,
  seed: Seed | undefined,
  rules: OperationRules,
  { now, retried }: { now: Date; retried: boolean },
): Decision {
  const reason = stopReasonOf(shoot, seed, rules);
  if (reason) return { verdict: 'stopped', reason };

  const state = shoot.status?.lastOperation?.state;
  const moving = moveTypeOf(shoot) !== undefined;
  // Rotations stay queued until a move has ended.
  const requests = requestsOf(shoot).filter((request) =>
    moving ? request === 'retry' || request === 'reconcile' : request !== 'maintain',
  );
  const retry = retried || requests.includes('retry') || isRateLimitOver(shoot, now);
  const fresh: Start = {
    id: now.toISOString(),
    startedAt: now.toISOString(),
    resumes: false,
    flow: flowOf(shoot),
    type: operationTypeOf(shoot),
    generation: shoot.metadata.generation ?? 0,
    requests,
  };

  if (state === 'Succeeded') {
    const until =
      retry || requests.length > 0 || moving || isDeleting(shoot) || completesByItself(shoot)
        ? undefined
        : nextRunOf(shoot, rules, now);
    return until
      ? { verdict: 'wait', until, confinedChange: !isObserved(shoot) }
      : { verdict: 'run', start: fresh };
  }

  const recorded = recordOf(shoot).operation;
  const superseded = recorded && (recorded.flow !== fresh.flow || recorded.generation !== fresh.generation);
  if (superseded && (retry || !outlastsChange(shoot, now))) return { verdict: 'run', start: fresh };
  const resumed: Start = { ...fresh, ...recorded, resumes: true, requests: [] };
  const givenUp = isFailed(shoot, rules) || (!!recorded && hasRunOutOfRetries(shoot, rules, now));
  if (givenUp && !retry) return { verdict: 'failed', start: resumed };

  // A request waits for a healthy operation to finish, but replaces one that is failing.
  const replaces = state !== 'Processing' && requests.some((request) => request !== 'retry');
  if (!recorded || replaces) return { verdict: 'run', start: fresh };
  const takenUpAgain = givenUp || retry || state === 'Failed' || state === 'Aborted';
  if (!takenUpAgain) return { verdict: 'run', start: resumed };
  return { verdict: 'run', start: { ...resumed, startedAt: fresh.startedAt, requests: ['retry'] } };
}
