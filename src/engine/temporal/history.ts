// Reads who sent what from a run's events.
import { defaultPayloadConverter } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { clip } from '../../lib/text.js';
import { type Author, longestNote } from '../operation.js';

type Signal = temporal.api.history.v1.IWorkflowExecutionSignaledEventAttributes;
type Sent = { by?: unknown; reason?: unknown } | null | undefined;

export const noteOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? clip(value, longestNote) : undefined;

export const timeOf = ({ eventTime }: temporal.api.history.v1.IHistoryEvent): string =>
  new Date(Number(eventTime?.seconds ?? 0) * 1000 + (eventTime?.nanos ?? 0) / 1e6).toISOString();

/** Anybody can send a signal, with any payload or none. */
export function authorOf({ input, identity }: Signal): Author {
  let sent: Sent;
  try {
    const [payload] = input?.payloads ?? [];
    sent = payload && defaultPayloadConverter.fromPayload<Sent>(payload);
  } catch {
    // A payload that cannot be decoded still counts as a signal.
  }
  return { by: noteOf(sent?.by) ?? noteOf(identity), reason: noteOf(sent?.reason) ?? noteOf(sent) };
}
