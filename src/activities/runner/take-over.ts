import { randomUUID } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { isGrpcServiceError } from '@temporalio/client';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { type Replaced, type Order, signals } from '../../engine/operation.js';

type Event = temporal.api.history.v1.IHistoryEvent;

export interface TakeOverActivities {
  /** Repeats to this run a cancel or a retry that the run which it replaces had not carried out. */
  takeOver(runId: string): Promise<void>;
}

const grpcNotFound = 5;

/** The ID of the last event that scheduled this activity and saw it complete, or 0. */
function lastCompleted(events: Event[], activity: string): number {
  const completed = new Set(
    events.map((event) => Number(event.activityTaskCompletedEventAttributes?.scheduledEventId)),
  );
  const last = events.findLast(
    (event) =>
      event.activityTaskScheduledEventAttributes?.activityType?.name === activity &&
      completed.has(Number(event.eventId)),
  );
  return Number(last?.eventId ?? 0);
}

function keepsHold(signal: Event): boolean {
  const [payload] = signal.workflowExecutionSignaledEventAttributes?.input?.payloads ?? [];
  try {
    return !!payload && defaultPayloadConverter.fromPayload<Order | null>(payload)?.keepHold === true;
  } catch {
    // Anybody can send a signal, with any payload.
    return false;
  }
}

/** The later of a cancel and a retry counts. A plan carries a retry out, and only closing does a cancel. */
export function pendingOrder(events: Event[]): Event | undefined {
  const planned = lastCompleted(events, 'planOperation');
  const orders = events.filter(
    (event) =>
      event.workflowExecutionCancelRequestedEventAttributes ??
      (event.workflowExecutionSignaledEventAttributes?.signalName === signals.retry &&
        Number(event.eventId) > planned),
  );
  return orders.findLast((order) => !keepsHold(order)) ?? orders.at(-1);
}

/** A run that was replaced before it had taken over passes on what it was to inherit. */
function stillToTakeOver(events: Event[]): string | undefined {
  const input = events[0]?.workflowExecutionStartedEventAttributes?.input?.payloads;
  const start = fromPayloadsAtIndex<{ replaces?: Replaced } | undefined>(defaultPayloadConverter, 0, input);
  return lastCompleted(events, 'takeOver') ? undefined : start?.replaces?.runId;
}

/** The history is read once the run has ended, so no order can come after the reading. */
async function orderLeftBy(runId: string): Promise<Event | undefined> {
  const { client, info } = Context.current();
  const history = await client.workflow
    .getHandle(info.workflowExecution?.workflowId ?? '', runId)
    .fetchHistory()
    .catch((error: unknown) => {
      // Its retention has ended.
      if (isGrpcServiceError(error) && Number(error.code) === grpcNotFound) return undefined;
      throw error;
    });
  const events = history?.events ?? [];
  if (!events.at(-1)?.workflowExecutionTerminatedEventAttributes) return undefined;
  const earlier = stillToTakeOver(events);
  return pendingOrder(events) ?? (earlier ? orderLeftBy(earlier) : undefined);
}

export const takeOverActivities: TakeOverActivities = {
  async takeOver(runId) {
    const { client, info } = Context.current();
    const order = await orderLeftBy(runId);
    const cancel = order?.workflowExecutionCancelRequestedEventAttributes;
    const retry = order?.workflowExecutionSignaledEventAttributes;
    const request = {
      namespace: client.options.namespace,
      workflowExecution: info.workflowExecution,
      requestId: randomUUID(),
      identity: (cancel ?? retry)?.identity,
    };
    const service = client.workflowService;
    if (cancel) await service.requestCancelWorkflowExecution({ ...request, reason: cancel.cause });
    if (retry)
      await service.signalWorkflowExecution({ ...request, signalName: signals.retry, input: retry.input });
  },
};
