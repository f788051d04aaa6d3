import {
  convergedOf,
  type Converged,
  type Hold,
  holdOf,
  annotationKeys,
  termsOf,
} from '../../engine/annotations.js';
import {
  type AnsweredOrder,
  type Backoff,
  type Basis,
  type HoldTerms,
  type ObjectRef,
  type OperationKind,
  type Plan,
  type Recalled,
  type Report,
  workflowIdOf,
} from '../../engine/operation.js';
import { annotate } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { describeWriteFreeze } from '../../operations/rollout/rules/freeze.js';
import { despiteFreeze, type ReadWriteFreeze } from './freeze.js';
import { basisOf, showHold, stillHeld } from './holds.js';
import { whoCancelled } from './cancellation.js';
import { toFailure } from './interceptor.js';
import { assertStillOwner, currentRunId } from './ownership.js';
import type { PlanContext, OperationHandler } from '../../engine/handler.js';
import { recall } from './recall.js';
import { createSweepActivities, type SweepActivities } from './sweep.js';

export type Planned<P extends Plan = Plan> = {
  backoff: Backoff;
  orders?: AnsweredOrder[];
  recalled?: Recalled;
  listAttributes?: string[];
} & (
  | { elsewhere: { taskQueue?: string } }
  | { heldSince: string; cancelled?: HoldTerms }
  | { frozen: string }
  | { plan: P; basis: Basis; runId: string }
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
  handlers: Partial<Record<OperationKind, OperationHandler>>;
  backoff: Backoff;
  /** The search attributes that take several values. */
  listAttributes(this: void): string[];
  log: Logger;
  taskQueue: string;
  writeFreeze: ReadWriteFreeze;
}

const manager = 'pawl';

async function setAnnotation(
  handler: OperationHandler,
  object: KubeObject,
  key: string,
  value: Hold | Converged | null,
): Promise<void> {
  const text = value && JSON.stringify(value);
  if ((object.metadata.annotations?.[key] ?? null) === text) return;
  await annotate(handler.home, object, { [key]: text }, manager);
}

export function createSharedActivities({
  handlers,
  backoff,
  listAttributes,
  log,
  taskQueue,
  writeFreeze,
}: SharedDeps): {
  activities: SharedActivities;
  waits: SharedWaits;
} {
  const handlerOf = ({ kind }: { kind: OperationKind }): OperationHandler => {
    const handler = handlers[kind];
    if (!handler)
      throw new PawlError('NotEnabled', `this worker runs no ${kind} operations: check its flags`);
    return handler;
  };

  /** The hold stands, and a cancellation must end, even if the status cannot be written. */
  const unreported = (ref: ObjectRef, error: unknown): void =>
    log.warn({ workflowId: workflowIdOf(ref), error: messageOf(error) }, 'could not report a hold');

  async function plan(
    ref: ObjectRef,
    object: KubeObject | undefined,
    context: PlanContext,
  ): Promise<Planned> {
    const handler = handlerOf(ref);
    const elsewhere = await handler.servedElsewhere?.(object);
    if (elsewhere) return { backoff, elsewhere };
    const held = object && (await stillHeld(handler, object, context));
    const hold = held && holdOf(held);
    if (hold) {
      await showHold(handler, held, hold).catch((error: unknown) => unreported(ref, error));
      return { backoff, heldSince: hold.since, cancelled: termsOf(hold) };
    }
    const freeze = !handler.runsInFreeze && (await writeFreeze());
    if (freeze) return { backoff, frozen: describeWriteFreeze(freeze) };

    const plan = await handler.plan(ref, object, context);
    const runId = currentRunId();
    if (!object) return { backoff, runId, plan, basis: { specs: {}, deleting: true } };
    // Before any step writes: whatever happens to this run, the sweep will then start another.
    if (!plan.unannotated) await setAnnotation(handler, object, annotationKeys.converged, null);
    return { backoff, runId, plan, basis: await basisOf(handler, object, plan) };
  }

  const activities: SharedActivities = {
    async planOperation(ref, context) {
      let recalling: Promise<Recalled | undefined> | undefined;
      try {
        const orders = await handlerOf(ref).takeOrders?.(ref, context);
        const object = await handlerOf(ref).read(ref);
        recalling = recall(object, context.recalledBy);
        const planned = await plan(ref, object, context);
        return { ...planned, orders, recalled: await recalling, listAttributes: listAttributes() };
      } catch (error) {
        throw toFailure(error, { backoff, recalled: await recalling });
      }
    },

    async establishOwnership(ref, target) {
      const handler = handlerOf(ref);
      if (!handler.establishOwnership) throw new Error(`a ${ref.kind} ships no objects to own`);
      return handler.establishOwnership(ref, target as never);
    },

    async reportProgress(ref, report) {
      const handler = handlerOf(ref);
      const [object] = await Promise.all([handler.read(ref), assertStillOwner()]);
      if (!object || holdOf(object)) return;
      const { plan, progress } = report;
      if (!plan && convergedOf(object)) {
        await setAnnotation(handler, object, annotationKeys.converged, null);
        // The mark moved the resource version, which a subject's own write may be conditional on.
        return activities.reportProgress(ref, report);
      }
      const noted = await handler.report(object, report);
      if (progress.state !== 'Succeeded' || !plan || plan.unannotated) return;
      const { inputs, dueAt, specs } = plan;
      await setAnnotation(handler, object, annotationKeys.converged, {
        ...noted,
        inputs,
        dueAt,
        specs,
        at: specs && progress.since,
      });
    },

    async recordHold(ref, basis, report) {
      const handler = handlers[ref.kind];
      // An order that came before the hold must not release it. If this fails, the next run takes the order.
      await handler?.takeOrders?.(ref).catch(() => undefined);
      const object = await handler?.read(ref);
      if (!handler || !object) return;
      // Cancelling a parked run keeps the hold's age, author and reason.
      const earlier = holdOf(object);
      const runId = currentRunId();
      const planned = earlier ?? basis ?? (await basisOf(handler, object));
      // An order that follows the hold stands, even if this activity is tried again.
      const settled =
        earlier?.runId === runId
          ? undefined
          : await despiteFreeze(() => handler.basisAtHold?.(object, planned, report.plan));
      const author = earlier ? undefined : await whoCancelled();
      const hold: Hold = {
        since: report.progress.since,
        ...planned,
        ...settled,
        ...author,
        runId,
      };
      const marks = { [annotationKeys.hold]: JSON.stringify(hold), [annotationKeys.converged]: null };
      await despiteFreeze(() => annotate(handler.home, object, marks, manager));
      try {
        const held = await handler.read(ref);
        const progress = { ...report.progress, cancelled: termsOf(hold) };
        if (held && (!earlier?.runId || report.plan)) await handler.report(held, { ...report, progress });
      } catch (error) {
        unreported(ref, error);
      }
    },

    async releaseHold(ref) {
      const handler = handlers[ref.kind];
      const object = await handler?.read(ref);
      if (handler && object)
        await despiteFreeze(() => setAnnotation(handler, object, annotationKeys.hold, null));
    },
  };

  return { activities, waits: createSweepActivities({ handlerOf, taskQueue, log }) };
}
