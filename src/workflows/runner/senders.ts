// The SDK tells a signal's handler nothing of its sender, and keeps signals without a handler to itself.
import type { WorkflowInternalsInterceptor } from '@temporalio/workflow';
import { longestNote, type SentSignal } from '../../engine/operation.js';
import { clip } from '../../lib/text.js';

const unclaimed: SentSignal[] = [];

export const noteOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value ? clip(value, longestNote) : undefined;

export const noteSenders: WorkflowInternalsInterceptor = {
  activate(input, next) {
    for (const { signalWorkflow: sent } of input.activation.jobs ?? []) {
      if (!sent) continue;
      const [signal = '', by] = [sent.signalName, sent.identity].map(noteOf);
      unclaimed.push({ signal, by, at: new Date().toISOString() });
    }
    next(input);
  },
};

/** For a handler, once for each signal. The payload's own `by` goes before the identity of the client. */
export function claim(signal: string, payload: unknown): SentSignal {
  const index = unclaimed.findIndex((each) => each.signal === signal);
  const [sent] = index < 0 ? [] : unclaimed.splice(index, 1);
  const { by, reason } = (payload ?? {}) as Record<string, unknown>;
  return {
    signal,
    at: new Date().toISOString(),
    by: noteOf(by) ?? sent?.by,
    reason: noteOf(reason) ?? noteOf(payload),
  };
}

/** Handlers have run by the time a condition or a query is evaluated, so none takes these. */
export const ignoredSignals = (): readonly SentSignal[] => unclaimed;
