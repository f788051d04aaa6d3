// Translates the workflow's steps into a Shoot's status, in Gardener's terms, while an operation runs.
import { timestamp } from '../../../lib/kube/objects.js';
import { planStepId, reportStepId, type Progress, type StepProgress } from '../../../engine/operation.js';
import { isFailing, percentOf } from '../../../engine/progress.js';
import { hasRetriedTooLong, operationTypeOf, type OperationRules } from './decide.js';
import { chorePrefix, initializeTask, type ShootOperation, type ShootPlan } from './plan.js';
import { recordOf } from './record.js';
import { withoutTaskErrors } from './status.js';
import type { LastError, LastOperation, Shoot, ShootStatus } from './types.js';

export const seedNotReady = 'SeedNotReady';
export const unschedulable = 'Unschedulable';

const flowNames = {
  reconcile: 'Shoot cluster reconciliation',
  migrate: 'Shoot cluster preparation for migration',
  delete: 'Shoot cluster deletion',
  forceDelete: 'Shoot cluster force deletion',
};

const flowNameOf = ({ flow, type }: ShootOperation): string =>
  type === 'Restore' ? 'Shoot cluster restoration' : flowNames[flow];

const isTask = ({ id }: StepProgress): boolean =>
  id !== planStepId && id !== reportStepId && !id.startsWith(chorePrefix);
const isBusy = ({ state }: StepProgress): boolean => state === 'Running' || state === 'Waiting';
const taskIdOf = ({ id, name }: StepProgress): string => (id === initializeTask ? id : name);

export function describeProgress(flowName: string, tasks: StepProgress[]): string {
  const percent = percentOf(tasks);
  if (percent === 0) return `Starting ${flowName}`;
  if (percent === 100) return `${flowName} finished`;
  return tasks
    .filter(isBusy)
    .map(({ name }) => name)
    .sort()
    .join(', ');
}

const withOperation = ({ status }: Shoot, changes: Partial<LastOperation>, now: Date): ShootStatus => ({
  ...status,
  lastOperation: { state: 'Pending', ...status?.lastOperation, ...changes, lastUpdateTime: timestamp(now) },
});

function lastErrorOf(step: StepProgress, { status }: Shoot, now: Date): LastError {
  const taskID = taskIdOf(step);
  const description = step.id === initializeTask ? `${step.error}` : `task "${taskID}" failed: ${step.error}`;
  const known = status?.lastErrors?.find((error) => error.description === description);
  return {
    description,
    taskID,
    codes: step.errorCodes,
    lastUpdateTime: known?.lastUpdateTime ?? timestamp(now),
  };
}

const willRetry = (description: string): string => `${description} Operation will be retried.`;
const notInitialized = (cause: string | undefined): string =>
  `Could not initialize a new operation for Shoot cluster: ${cause}`;

function failingStatus(
  shoot: Shoot,
  run: ShootOperation,
  tasks: StepProgress[],
  rules: OperationRules,
  now: Date,
): ShootStatus {
  const failing = tasks.filter(isFailing);
  const [first] = failing;
  const type = run.type;
  if (first?.errorClass === seedNotReady || first?.errorClass === unschedulable) {
    const verb = first.errorClass === seedNotReady ? 'reconciled' : 'scheduled';
    const description = `Shoot cannot be ${verb} on seed: ${first.error}`;
    // A problem with the seed must not use up the shoot's retry period.
    return {
      ...withOperation(shoot, { type, state: 'Error', description }, now),
      retryCycleStartTime: undefined,
    };
  }
  const lastErrors = failing.map((step) => lastErrorOf(step, shoot, now));
  const description =
    first?.id === initializeTask
      ? notInitialized(first.error)
      : `Flow "${flowNameOf(run)}" encountered task errors: [${lastErrors.map((error) => error.description).join(' ')}]`;
  // `Failed` stops every step and extension, so wait for the running branches to end first.
  const final =
    (failing.some(({ state }) => state === 'Blocked') && !tasks.some(isBusy)) ||
    hasRetriedTooLong(shoot, rules, now);
  const progress = Math.max(shoot.status?.lastOperation?.progress ?? 0, percentOf(tasks));
  const operation: Partial<LastOperation> = final
    ? { type, progress, state: 'Failed', description }
    : { type, progress, state: 'Error', description: willRetry(description) };
  const status = { ...withOperation(shoot, operation, now), lastErrors };
  return final ? { ...status, retryCycleStartTime: undefined } : status;
}

/** Why a report of progress must not be written. */
export function progressRefusal({ metadata, status }: Shoot, now: Date): string | undefined {
  const subject = `last operation of Shoot ${metadata.namespace}/${metadata.name}`;
  if (!status?.lastOperation) return `${subject} is unset`;
  return new Date(status.lastOperation.lastUpdateTime ?? 0) > now
    ? `${subject} was updated mid-air`
    : undefined;
}

function progressingStatus(shoot: Shoot, run: ShootOperation, tasks: StepProgress[], now: Date): ShootStatus {
  const last = shoot.status?.lastOperation;
  const succeeded = tasks.filter(({ state }) => state === 'Succeeded').map(taskIdOf);
  const operation: Partial<LastOperation> = {
    state: 'Processing',
    // If Temporal loses its data, finished steps run again. The reported progress must not fall.
    progress: Math.max(last?.progress ?? 0, percentOf(tasks)),
    description: describeProgress(flowNameOf(run), tasks) || last?.description,
  };
  return {
    ...(progressRefusal(shoot, now) ? shoot.status : withOperation(shoot, operation, now)),
    lastErrors: withoutTaskErrors(shoot.status?.lastErrors, succeeded),
  };
}

function abortedStatus(shoot: Shoot, description: string, now: Date): ShootStatus | undefined {
  const state = shoot.status?.lastOperation?.state;
  if (!state) return { ...shoot.status, lastOperation: { state: 'Pending' } };
  if (state !== 'Processing' && state !== 'Error') return undefined;
  return { ...withOperation(shoot, { state: 'Aborted', description }, now), retryCycleStartTime: undefined };
}

/** Returns the new status, or undefined if the report adds nothing or is about a superseded operation. */
export function reportedStatus(
  shoot: Shoot,
  { plan, progress }: { plan?: ShootPlan; progress: Progress },
  rules: OperationRules,
  now: Date,
): ShootStatus | undefined {
  const state = shoot.status?.lastOperation?.state;
  if (progress.cancelled?.explicit) return abortedStatus(shoot, 'The operation is held by an operator.', now);
  if (progress.state === 'Held')
    return abortedStatus(shoot, 'The operation was cancelled. Retry it, or change the spec, to go on.', now);
  if (!plan) {
    if (state !== 'Processing' && state !== 'Error') return undefined;
    const description = willRetry(notInitialized(progress.error));
    return withOperation(shoot, { type: operationTypeOf(shoot), state: 'Error', description }, now);
  }
  if (plan.stopped) return abortedStatus(shoot, `The operation is stopped because ${plan.stopped}.`, now);
  const { run } = plan;
  if (!run) return undefined;
  if (run.failedWith) {
    if (state !== 'Error') return undefined;
    const description = shoot.status?.lastOperation?.description?.replace(willRetry(''), '');
    return { ...withOperation(shoot, { state: 'Failed', description }, now), retryCycleStartTime: undefined };
  }

  const tasks = progress.steps.filter(isTask);
  const first = tasks.find(({ id }) => id === initializeTask);
  if (first && isFailing(first)) return failingStatus(shoot, run, [first], rules, now);
  const current = recordOf(shoot).operation?.id === run.id && (state === 'Processing' || state === 'Error');
  if (first?.state !== 'Succeeded' || !current) return undefined;
  return tasks.some(isFailing)
    ? failingStatus(shoot, run, tasks, rules, now)
    : progressingStatus(shoot, run, tasks, now);
}
