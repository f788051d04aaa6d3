import type { temporal } from '@temporalio/proto';
import { type Author, signals } from '../../engine/operation.js';
import { authorOf, noteOf, timeOf } from '../../engine/temporal/history.js';
import { signalTrigger } from '../../engine/triggers.js';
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
  const [signal, identity] = [first?.signalName, first?.identity].map(noteOf);
  const { by, reason } = first ? authorOf(first) : {};
  // The starter only passes a change on, and is not its author.
  const isPassedOn = signal === signals.changed && reason && by === identity;
  const trigger = signal ? signalTrigger({ signal, reason, by: isPassedOn ? undefined : by }) : undefined;
  return { trigger, requests: events.flatMap(requestsIn) };
}
