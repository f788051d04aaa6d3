import type { temporal } from '@temporalio/proto';
import { type Author, signals } from '../../engine/operation.js';
import { authorOf, noteOf, timeOf } from '../../engine/temporal/history.js';
import type { Request, RunEvents } from './operations.js';

type Event = temporal.api.history.v1.IHistoryEvent;

function requestsIn(event: Event): Request[] {
  const signal = event.workflowExecutionSignaledEventAttributes;
  const cancel = event.workflowExecutionCancelRequestedEventAttributes;
  const terminate = event.workflowExecutionTerminatedEventAttributes;
  const request = (action: Request['action'], author: Author): Request[] => [
    { action, at: timeOf(event), ...author },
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
