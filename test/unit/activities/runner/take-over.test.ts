import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { pendingOrder } from '../../../../src/activities/runner/take-over.js';

const keepHold = { payloads: [defaultPayloadConverter.toPayload({ keepHold: true })] };
const eventOf = (word, index, words) =>
  ({
    cancel: { workflowExecutionCancelRequestedEventAttributes: {} },
    retry: { workflowExecutionSignaledEventAttributes: { signalName: 'retry' } },
    bulk: { workflowExecutionSignaledEventAttributes: { signalName: 'retry', input: keepHold } },
    changed: { workflowExecutionSignaledEventAttributes: { signalName: 'changed' } },
    plan: { activityTaskScheduledEventAttributes: { activityType: { name: 'planOperation' } } },
    planned: {
      activityTaskCompletedEventAttributes: { scheduledEventId: words.lastIndexOf('plan', index) + 1 },
    },
  })[word];

test.each([
  { why: 'a change is no order', history: 'changed plan planned changed', want: undefined },
  { why: 'a plan carries a retry out', history: 'retry plan planned', want: undefined },
  { why: 'a plan that never answered does not', history: 'retry plan', want: 'retry' },
  { why: 'nor does one that was under way', history: 'plan retry planned', want: 'retry' },
  { why: 'a cancel stands until the run closes', history: 'plan cancel planned', want: 'cancel' },
  { why: 'a cancel overrules an earlier retry', history: 'retry cancel', want: 'cancel' },
  { why: 'a retry undoes an earlier cancel', history: 'cancel retry', want: 'retry' },
  { why: 'one that keeps holds does not', history: 'cancel bulk', want: 'cancel' },
  { why: 'alone, it is passed on', history: 'plan planned bulk', want: 'bulk' },
])('$why', ({ history, want }) => {
  const words = history.split(' ');
  const events = words.map((word, index) => ({ eventId: index + 1, word, ...eventOf(word, index, words) }));
  expect(pendingOrder(events)?.word).toBe(want);
});
