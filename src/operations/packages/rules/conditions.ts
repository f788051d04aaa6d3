// How a run's steps show in the conditions of a package and its current revision.
import type { Condition } from '../../../lib/kube/types.js';
import { conditionOf, holds, isDeleting } from '../../../lib/kube/objects.js';
import type { Progress, Report, StepProgress } from '../../../engine/operation.js';
import { annotations, hasRuntime } from './names.js';
import { isActive } from './revisions.js';
import { isHandedOver } from './serving.js';
import { dependencyStepId, type Package, type PackagePlan, type Revision, stepIds } from './types.js';

type Health = Pick<Condition, 'status' | 'message'>;

/** Conditions by type. Undefined removes one, and types that are not named stay as they are. */
export type ConditionChanges = Record<string, Omit<Condition, 'type'> | undefined>;

const healthReasons = {
  True: 'HealthyPackageRevision',
  False: 'UnhealthyPackageRevision',
  Unknown: 'UnknownPackageRevisionHealth',
};

const health = ({ status, message }: Health): Omit<Condition, 'type'> => ({
  status,
  reason: healthReasons[status],
  message,
});

/** A package's health in one word. */
export function verdictOf(pkg: Package): string | undefined {
  if (isDeleting(pkg)) return 'Deleting';
  const healthy = conditionOf(pkg, 'Healthy');
  if (healthy?.reason === 'AwaitingActivation') return 'Inactive';
  return healthy && { True: 'Healthy', False: 'Unhealthy', Unknown: 'Unknown' }[healthy.status];
}

/** Returns a healthy package's note on the objects that it has adopted and kept. */
export const objectsNoteOf = (pkg: Package): string | undefined =>
  holds(pkg, 'Healthy') ? conditionOf(pkg, 'Healthy')?.message : undefined;

export const unknownHealth: ConditionChanges = { RevisionHealthy: health({ status: 'Unknown' }) };

/** Marks a revision that lost its status as healthy again. Only the current one gets regular reports. */
export const restoredHealth = (revision: Revision): ConditionChanges | undefined =>
  conditionOf(revision, 'RevisionHealthy') ? undefined : { RevisionHealthy: health({ status: 'True' }) };

export const runtimeStopped: ConditionChanges = {
  RuntimeHealthy: undefined,
  RuntimeActive: { status: 'False', reason: 'AwaitingActivation' },
};

/** Returns undefined while the steps are running without an error or a wait. */
function healthOf(steps: StepProgress[]): Health | undefined {
  const problem = steps.map((step) => step.error ?? step.waitingFor).find(Boolean);
  if (problem) return { status: 'False', message: problem };
  return steps.every(({ state }) => state === 'Succeeded') ? { status: 'True' } : undefined;
}

function synced(object: Package | Revision, { plan, progress }: Report<PackagePlan>): ConditionChanges {
  // Crossplane keeps writing this condition on what is paused for it.
  if (isHandedOver(object)) return {};
  const halted = (reason: string, message: string): ConditionChanges => ({
    Synced: { status: 'False', reason, message },
  });
  if (progress.cancelled?.explicit) return halted('Held', 'it is held by an operator');
  if (progress.state === 'Held')
    return halted('Held', 'the operation was cancelled; retry it or change the spec');
  if (plan?.paused) return halted('ReconcilePaused', `the package has the annotation ${annotations.paused}`);
  if (plan?.pausedRevision) return halted('ReconcilePaused', `revision ${plan.pausedRevision} is paused`);
  return { Synced: undefined };
}

export const deletionWaits = (waitingFor: string): ConditionChanges => ({
  Deleting: { status: 'True', reason: 'ResourcesRemain', message: waitingFor },
});

function deleting({ plan, progress }: Report<PackagePlan>): ConditionChanges {
  if (plan?.obstacle) return deletionWaits(plan.obstacle.waitingFor);
  const waitingFor = progress.steps.find((step) => step.waitingFor)?.waitingFor;
  const message = progress.error ?? waitingFor;
  return { Deleting: { status: 'True', reason: 'Deleting', message } };
}

/** Returns the package's conditions while it has no revision to take them from. */
export function unresolvedConditions(pkg: Package, report: Report<PackagePlan>): ConditionChanges {
  const { plan, progress } = report;
  if (isDeleting(pkg)) return { ...synced(pkg, report), ...deleting(report) };
  const message = !plan?.finalize && progress.error;
  if (!message) return synced(pkg, report);
  return {
    ...synced(pkg, report),
    Installed: { status: 'False', reason: 'UnpackingPackage', message },
    Healthy: health({ status: pkg.status?.currentRevision ? 'Unknown' : 'False', message }),
  };
}

export function revisionConditions(pkg: Package, revision: Revision, progress: Progress): ConditionChanges {
  // A routine run keeps the old conditions until it has a result. After a change they become Unknown.
  const routine =
    pkg.status?.currentRevision === revision.metadata.name &&
    conditionOf(pkg, 'Healthy')?.observedGeneration === pkg.metadata.generation &&
    holds(pkg, 'Installed') === isActive(revision);
  const meanwhile = (type: string): Health =>
    (routine ? conditionOf(revision, type) : undefined) ?? { status: 'Unknown' };
  const own = progress.steps.filter(({ id }) => id in stepIds || id.startsWith(dependencyStepId('')));
  const runtimeSteps = own.filter(({ id }) => id === stepIds.runtime);

  const objects = healthOf(own.filter(({ id }) => id !== stepIds.runtime)) ?? meanwhile('RevisionHealthy');
  const notes = (['adopted', 'kept'] as const).flatMap((what) => {
    const names = revision.metadata.annotations?.[annotations[what]];
    return names ? [`${what} ${names}`] : [];
  });
  const note = objects.status === 'True' && notes.length > 0 ? { message: notes.join('; ') } : {};
  const RevisionHealthy = health({ ...objects, ...note });
  if (!hasRuntime(revision)) return { RevisionHealthy, Healthy: RevisionHealthy };
  if (runtimeSteps.length === 0 || !isActive(revision)) {
    return { RevisionHealthy, Healthy: RevisionHealthy, ...runtimeStopped };
  }
  const RuntimeHealthy = health(healthOf(runtimeSteps) ?? meanwhile('RuntimeHealthy'));
  return {
    RevisionHealthy,
    RuntimeHealthy,
    RuntimeActive: { status: 'True', reason: 'ActiveRuntime' },
    Healthy: objects.status === 'True' && RuntimeHealthy.status !== 'True' ? RuntimeHealthy : RevisionHealthy,
  };
}

export function packageConditions(
  revision: Revision,
  { Healthy }: ConditionChanges,
  report: Report<PackagePlan>,
): ConditionChanges {
  if (isActive(revision)) {
    return {
      ...synced(revision, report),
      Installed: { status: 'True', reason: 'ActivePackageRevision' },
      Healthy,
    };
  }
  const released = report.progress.steps.some(
    ({ id, state }) => id === stepIds.release && state === 'Succeeded',
  );
  const incumbents = released ? '' : report.plan?.target?.incumbents.join(', ');
  const message = `revision ${revision.metadata.name} is not active${incumbents ? `; ${incumbents} still is` : ''}`;
  return {
    ...synced(revision, report),
    Installed: { status: 'False', reason: 'InactivePackageRevision', message },
    Healthy: Healthy?.status === 'True' ? { status: 'True', reason: 'AwaitingActivation' } : Healthy,
  };
}
