// Orders that come as signals are read from the runs' histories, which outlast a run however it closes.
// The record notes how far they have been read in the write that obeys them, so each counts exactly once.
import { Context } from '@temporalio/activity';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { z } from 'zod';
import { hasExpired, holdOf, readRecord } from '../../engine/annotations.js';
import {
  type AnsweredOrder,
  type ObjectRef,
  type Replaced,
  type SentSignal,
  signals,
} from '../../engine/operation.js';
import type { PlanContext } from '../../engine/handler.js';
import { grpcCodes, grpcErrorOf } from '../../engine/temporal/connection.js';
import { authorOf, timeOf } from '../../engine/temporal/history.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { ordersOf, subjectOf } from '../../operations/rollout/rules/order-log.js';
import { afterSignal, notBegun, type SignalledOrder } from '../../operations/rollout/rules/orders.js';
import { recordIdOf, type Rollout, trackOfRef, verbs } from '../../operations/rollout/rules/types.js';
import { assertStillOwner, currentRunId } from '../runner/ownership.js';

type Event = temporal.api.history.v1.IHistoryEvent;

const cursorKey = 'pawl.dev/orders-read';
const cursorSchema = z.object({ runId: z.uuid(), eventId: z.number() });
type Cursor = z.infer<typeof cursorSchema>;
const ordersShown = 3;

/** The annotation which says that this run's orders have been taken, up to an event. */
export const ordersReadTo = (eventId: number): Record<string, string> => ({
  [cursorKey]: JSON.stringify({ runId: currentRunId(), eventId }),
});

/** A reset copies events and signals from other runs, and then schedules the run's first task of its own. */
function ownEvents(events: Event[]): Event[] {
  const reset = events.findLastIndex((event) => event.workflowTaskFailedEventAttributes?.newRunId);
  if (reset < 0) return events;
  return events.slice(
    events.findIndex((event, index) => index > reset && event.workflowTaskScheduledEventAttributes),
  );
}

async function historyOf(runId: string): Promise<Event[]> {
  const { client, info } = Context.current();
  const run = client.workflow.getHandle(info.workflowExecution?.workflowId ?? '', runId);
  try {
    return (await client.withDeadline(Date.now() + 30_000, () => run.fetchHistory())).events ?? [];
  } catch (error) {
    // Its retention has ended, or Temporal has lost its data.
    if (grpcErrorOf(error)?.code === grpcCodes.notFound && runId !== currentRunId()) return [];
    throw error;
  }
}

function orderIn(event: Event): SignalledOrder[] {
  const sent = event.workflowExecutionSignaledEventAttributes;
  const verb = [...verbs, signals.retry].find((each) => each === sent?.signalName);
  if (!sent || !verb) return [];
  const { by = 'someone', reason } = authorOf(sent);
  return [{ verb, by, at: timeOf(event), reason }];
}

/** The run that this one continues or replaces, which may have closed before it could plan. */
function predecessorOf([first]: Event[]): string | undefined {
  const { continuedExecutionRunId, input } = first?.workflowExecutionStartedEventAttributes ?? {};
  const start = fromPayloadsAtIndex<{ replaces?: Replaced } | undefined>(
    defaultPayloadConverter,
    0,
    input?.payloads,
  );
  return continuedExecutionRunId || start?.replaces?.runId;
}

/** The events from the cursor to the end of a run, oldest first. */
async function eventsSince(cursor: Cursor, runId: string): Promise<Event[]> {
  const events = await historyOf(runId);
  const own = ownEvents(events);
  if (runId === cursor.runId) return own.filter(({ eventId }) => Number(eventId) > cursor.eventId);
  const earlier = (own === events && predecessorOf(events)) || cursor.runId;
  return [...(await eventsSince(cursor, earlier)), ...own];
}

/** Whether this run was reset, and has been sent no retry since. */
export async function retryIsCopied(): Promise<boolean> {
  const events = await historyOf(currentRunId());
  const own = ownEvents(events);
  return own !== events && !own.flatMap(orderIn).some(({ verb }) => verb === signals.retry);
}

async function obeySignals(client: KubeClient, record: Rollout, signalled: boolean): Promise<Rollout> {
  const runId = currentRunId();
  const cursor = readRecord(record, cursorKey, cursorSchema);
  const isFollowing = cursor?.runId === runId;
  if (!record.status || (isFollowing && !signalled)) return record;
  const events = await eventsSince(cursor ?? { runId, eventId: 0 }, runId);
  // What was sent before the record was made was about none, or about one that has been lost.
  const created = Date.parse(record.metadata.creationTimestamp ?? '');
  const sent = events.flatMap(orderIn).filter(({ at }) => Date.parse(at) >= created);
  if (isFollowing && sent.length === 0) return record;

  const status = sent.reduce((sum, order) => afterSignal(record, sum, order, new Date()), record.status);
  const annotations = {
    ...record.metadata.annotations,
    ...ordersReadTo(Number(events.at(-1)?.eventId ?? 0)),
  };
  await assertStillOwner();
  const obeyed = { ...record, metadata: { ...record.metadata, annotations }, status };
  return client.replace<Rollout>(obeyed, { manager: 'pawl' });
}

const unanswerable = ({ signal, ...sent }: SentSignal): AnsweredOrder => ({
  ...sent,
  what: signal,
  refused: notBegun,
});

/** Obeys what this run and earlier ones were sent. Returns the latest orders about the present version. */
export const takeOrders = (
  client: KubeClient,
  ref: ObjectRef,
  context?: PlanContext,
): Promise<AnsweredOrder[] | undefined> =>
  retryOnConflict(async () => {
    const record = await client.get<Rollout>(recordIdOf(trackOfRef(ref)));
    const signalled = !context || context.retried || !!context.orders;
    const status = record && (await obeySignals(client, record, signalled)).status;
    if (!status) return context?.orders?.slice(-ordersShown).map(unanswerable);
    const hold = holdOf(record);
    const holdStays =
      hold?.explicit && !hasExpired(hold, Date.now()) && (!context?.retried || context.keepHold);
    return ordersOf(status)
      .filter(({ version }) => version === status.target)
      .slice(-ordersShown)
      .map((order) => {
        const { by, at, reason, refused } = order;
        const waits = holdStays && !refused && at >= hold.since;
        return { what: subjectOf(order), by, at, reason, refused, waitsForHold: waits || undefined };
      });
  });
