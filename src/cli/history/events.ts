import { defaultPayloadConverter } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { type Author, longestNote, signals } from '../../engine/operation.js';
import { clip } from '../../lib/text.js';
import type { Request, RunEvents } from './operations.js';

type Event = temporal.api.history.v1.IHistoryEvent;
type Signal = temporal.api.history.v1.IWorkflowExecutionSignaledEventAttributes;
type Sent = { by?: unknown; reason?: unknown } | null | undefined;

const noteOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? clip(value, longestNote) : undefined;

/** Anybody can send a signal, with any payload or none. */
function authorOf({ input, identity }: Signal): Author {
  let sent: Sent;
  try {
    const [payload] = input?.payloads ?? [];
    sent = payload && defaultPayloadConverter.fromPayload<Sent>(payload);
  } catch {
    // A payload that cannot be decoded still counts as a signal.
  }
  return { by: noteOf(sent?.by) ?? noteOf(identity), reason: noteOf(sent?.reason) ?? noteOf(sent) };
}

function requestsIn(event: Event): Request[] {
  const signal = event.workflowExecutionSignaledEventAttributes;
  const cancel = event.workflowExecutionCancelRequestedEventAttributes;
  const terminate = event.workflowExecutionTerminatedEventAttributes;
  const request = (action: Request['action'], author: Author): Request[] => [
    { action, at: new Date(Number(event.eventTime?.seconds ?? 0) * 1000).toISOString(), ...author },
  ];
  if (signal?.signalName === signals.retry) return request('retry', authorOf(signal));
  if (cancel) return request('cancel', { by: noteOf(cancel.identity), reason: noteOf(cancel.cause) });
  if (!terminate) return [];
  return request('terminate', { by: noteOf(terminate.identity), reason: noteOf(terminate.reason) });
}

/** Signal-with-start puts its signal straight after the start. */
export function readEvents(events: Event[]): RunEvents {
  const first = events[1]?.workflowExecutionSignaledEventAttributes;
  const reason = first?.signalName === signals.changed ? authorOf(first).reason : undefined;
  return { trigger: reason ?? noteOf(first?.signalName), requests: events.flatMap(requestsIn) };
}
