// Whether a hold still stands, and showing it on its object. A run asks before each plan.
import {
  annotationKeys,
  hasExpired,
  type Hold,
  holdOf,
  releasesHold,
  termsOf,
} from '../../engine/annotations.js';
import type { OperationHandler, PlanContext } from '../../engine/handler.js';
import type { Basis, Plan, Progress } from '../../engine/operation.js';
import { digestOf } from '../../lib/digest.js';
import { editAnnotations } from '../../lib/kube/edits.js';
import { isDeleting } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { firstExpiry } from './expiry.js';
import { despiteFreeze } from './freeze.js';

export const basisOf = async (
  handler: OperationHandler,
  object: KubeObject,
  plan?: Plan,
): Promise<Basis> => ({
  specs: plan?.specs ?? (await handler.specDigests?.(object)) ?? { spec: digestOf(object.spec) },
  deleting: isDeleting(object),
});

/** The hold as it is to be stored now, or undefined if it has ended. */
async function reviewed(
  handler: OperationHandler,
  object: KubeObject,
  hold: Hold,
  { retried, keepHold }: PlanContext,
): Promise<Hold | undefined> {
  if ((retried && !keepHold) || hasExpired(hold, Date.now())) return undefined;
  const { specs, deleting } = await basisOf(handler, object);
  if (releasesHold(hold, specs, deleting)) return undefined;
  const expiries = handler.certificateExpiries?.(object) ?? [];
  const certificateExpiresAt = await firstExpiry(expiries, hold.certificateExpiresAt);
  // A hold that was written by hand counts from the first sight of the spec.
  return { ...hold, specs: { ...hold.specs, ...specs }, certificateExpiresAt };
}

/** The object as it now is, if its hold still stands. A hold that no longer does is removed. */
export async function stillHeld(
  handler: OperationHandler,
  object: KubeObject,
  context: PlanContext,
): Promise<KubeObject | undefined> {
  const hold = holdOf(object);
  if (!hold) return undefined;
  const next = await reviewed(handler, object, hold, context);
  const read = object.metadata.annotations?.[annotationKeys.hold];
  const marks = {
    [annotationKeys.hold]: next ? JSON.stringify(next) : null,
    [annotationKeys.converged]: null,
  };
  // A hold that a person has set or extended since the read is newer than this verdict.
  const stored = await despiteFreeze(() =>
    editAnnotations(
      handler.home,
      object,
      (live) => (live[annotationKeys.hold] === read ? marks : {}),
      'pawl',
    ),
  );
  return stored && holdOf(stored) ? stored : undefined;
}

export async function showHold(handler: OperationHandler, object: KubeObject, hold: Hold): Promise<void> {
  if (handler.showHold) return handler.showHold(object);
  // The cancelled run has reported it, and knew more.
  if (hold.runId) return;
  const progress: Progress = {
    ...{ operation: 'Plan', state: 'Held', since: hold.since, cancelled: termsOf(hold) },
    ...{ percent: 0, passes: 0, steps: [] },
  };
  await handler.report(object, { progress });
}
