import { convergedOf, type Converged, type Hold, holdOf, markKeys, releasesHold } from '../../engine/annotations.js';
import { isDeleting } from '../../lib/kube/objects.js';
import {
  type Author,
  type Backoff,
  type Basis,
  type ObjectRef,
  type OperationKind,
  type Plan,
  type Report,
  workflowIdOf,
} from '../../engine/operation.js';
import { annotate } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { firstExpiry } from './expiry.js';
import { whoCancelled } from './cancellation.js';
import { toFailure } from './interceptor.js';
import { assertStillOwner, currentRunId } from './ownership.js';
import type { PlanContext, Subject } from '../../engine/handler.js';
import { createSweepActivities, type SweepActivities } from './sweep.js';

export type Planned<P extends Plan = Plan> = { backoff: Backoff } & (
  { heldSince: string; cancelled?: Author } | { plan: P; basis: Basis; runId: string }
);

/** What every kind of operation does alike. Each hands the particulars to the kind's subject. */
export interface SharedActivities {
  planOperation(ref: ObjectRef, context: PlanContext): Promise<Planned>;
  establishOwnership(ref: ObjectRef, target: unknown): Promise<unknown>;
  reportProgress(ref: ObjectRef, report: Report): Promise<void>;
  /** Without a basis, because no plan had succeeded, the hold is about the spec as it is now. */
  recordHold(ref: ObjectRef, basis: Basis | undefined, report: Report): Promise<void>;
  releaseHold(ref: ObjectRef): Promise<void>;
}

export type SharedWaits = SweepActivities;

interface SharedDeps {
  subjects: Partial<Record<OperationKind, Subject>>;
  backoff: Backoff;
  log: Logger;
  taskQueue: string;
}

const manager = 'pawl';

async function mark(
  subject: Subject,
  object: KubeObject,
  key: string,
  value: Hold | Converged | null,
): Promise<void> {
  const text = value && JSON.stringify(value);
  if ((object.metadata.annotations?.[key] ?? null) === text) return;
  await annotate(subject.home, object, { [key]: text }, manager);
}

const basisOf = async (subject: Subject, object: KubeObject, plan?: Plan): Promise<Basis> => ({
  specs: plan?.specs ?? (await subject.specDigests?.(object)) ?? { spec: digestOf(object.spec) },
  deleting: isDeleting(object),
});

/** The hold that still stands, if any. One that no longer does is removed. */
async function standingHold(
  subject: Subject,
  object: KubeObject,
  { retried, keepHold }: PlanContext,
): Promise<Hold | undefined> {
  const hold = holdOf(object);
  if (!hold) return undefined;
  const basis = retried && !keepHold ? undefined : await basisOf(subject, object);
  if (!basis || releasesHold(hold, basis.specs, basis.deleting)) {
    await mark(subject, object, markKeys.hold, null);
    return undefined;
  }
  // A spec that was unreadable at the cancellation counts from the first sight of it.
  const specs = { ...hold.specs, ...basis.specs };
  const expiries = subject.certificateExpiries?.(object) ?? [];
  const certificateExpiresAt = await firstExpiry(expiries, hold.certificateExpiresAt);
  await mark(subject, object, markKeys.hold, { ...hold, specs, certificateExpiresAt });
  return hold;
}

export function createSharedActivities({ subjects, backoff, log, taskQueue }: SharedDeps): {
  activities: SharedActivities;
  waits: SharedWaits;
} {
  const subjectOf = ({ kind }: { kind: OperationKind }): Subject => {
    const subject = subjects[kind];
    if (!subject)
      throw new PawlError('NotEnabled', `this worker runs no ${kind} operations: check its flags`);
    return subject;
  };

  async function plan(ref: ObjectRef, context: PlanContext): Promise<Planned> {
    const subject = subjectOf(ref);
    const object = await subject.read(ref);
    const hold = object && (await standingHold(subject, object, context));
    if (hold) return { backoff, heldSince: hold.since, cancelled: { by: hold.by, reason: hold.reason } };

    const plan = await subject.plan(ref, object, context);
    const runId = currentRunId();
    if (!object) return { backoff, runId, plan, basis: { specs: {}, deleting: true } };
    // Before any step writes: whatever happens to this run, the sweep will then start another.
    if (!plan.unmarked) await mark(subject, object, markKeys.converged, null);
    return { backoff, runId, plan, basis: await basisOf(subject, object, plan) };
  }

  const activities: SharedActivities = {
    planOperation: (ref, context) =>
      plan(ref, context).catch((error: unknown) => Promise.reject(toFailure(error, backoff))),

    async establishOwnership(ref, target) {
      const subject = subjectOf(ref);
      if (!subject.establishOwnership) throw new Error(`a ${ref.kind} ships no objects to own`);
      return subject.establishOwnership(ref, target as never);
    },

    async reportProgress(ref, report) {
      const subject = subjectOf(ref);
      const [object] = await Promise.all([subject.read(ref), assertStillOwner()]);
      if (!object || holdOf(object)) return;
      const { plan, progress } = report;
      if (!plan && convergedOf(object)) {
        await mark(subject, object, markKeys.converged, null);
        // The mark moved the resource version, which a subject's own write may be conditional on.
        return activities.reportProgress(ref, report);
      }
      await subject.report(object, report);
      if (progress.state !== 'Succeeded' || !plan || plan.unmarked) return;
      const { inputs, dueAt, specs } = plan;
      await mark(subject, object, markKeys.converged, { inputs, dueAt, specs, at: specs && progress.since });
    },

    async recordHold(ref, basis, report) {
      const subject = subjects[ref.kind];
      const object = await subject?.read(ref);
      if (!subject || !object) return;
      // Cancelling a parked run keeps the hold's age, and its author unless this one gives a reason.
      const earlier = holdOf(object);
      const runId = currentRunId();
      const planned = earlier ?? basis ?? (await basisOf(subject, object));
      // An order that follows the hold stands, even if this activity is tried again.
      const settled =
        earlier?.runId === runId ? undefined : await subject.basisAtHold?.(object, planned, report.plan);
      const author = await whoCancelled();
      const hold: Hold = {
        since: report.progress.since,
        ...planned,
        ...settled,
        ...((!earlier || author.reason) && author),
        runId,
      };
      const marks = { [markKeys.hold]: JSON.stringify(hold), [markKeys.converged]: null };
      await annotate(subject.home, object, marks, manager);
      try {
        const held = await subject.read(ref);
        if (held && (!earlier || report.plan)) await subject.report(held, report);
      } catch (error) {
        // The hold stands, and a cancellation must end even if the status cannot be written.
        log.warn({ workflowId: workflowIdOf(ref), error: messageOf(error) }, 'could not report a hold');
      }
    },

    async releaseHold(ref) {
      const subject = subjects[ref.kind];
      const object = await subject?.read(ref);
      if (subject && object) await mark(subject, object, markKeys.hold, null);
    },
  };

  return { activities, waits: createSweepActivities({ subjectOf, taskQueue, log }) };
}
