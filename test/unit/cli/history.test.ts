import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { readEvents } from '../../../src/cli/history/events.js';
import { chainsOf, operationOf } from '../../../src/cli/history/operations.js';
import { renderHistory } from '../../../src/cli/history/render.js';

const at = (minute) => `2030-01-01T11:${minute}:00.000Z`;
const now = Date.parse('2030-01-01T12:00:00Z');
const run = (status, from, to, rest = {}) => ({
  ...{ runId: `r${from}`, status, open: !to, startedAt: at(from), closedAt: to && at(to) },
  ...{ operation: 'Reconcile', ...rest },
});
const signal = (signalName, payload) => ({
  workflowExecutionSignaledEventAttributes: {
    ...{ signalName, identity: 'the-ui' },
    input: { payloads: payload === undefined ? [] : [defaultPayloadConverter.toPayload(payload)] },
  },
});
const garbled = signal('retry', {});
garbled.workflowExecutionSignaledEventAttributes.input.payloads[0].data = Buffer.from('{');

test.each([
  { why: "a change's reason is the trigger", event: signal('changed', { reason: 'due' }), trigger: 'due' },
  { why: 'a signal needs no payload', event: signal('changed'), trigger: 'changed' },
  {
    why: 'a retry names its author',
    event: signal('retry', { by: 'ada', reason: 'fixed' }),
    ...{ trigger: 'retry', request: { action: 'retry', by: 'ada', reason: 'fixed' } },
  },
  {
    why: 'a retry from elsewhere has its sender, and plain text as its reason',
    event: signal('retry', 'fixed'),
    ...{ trigger: 'retry', request: { action: 'retry', by: 'the-ui', reason: 'fixed' } },
  },
  {
    why: 'a payload that is not JSON is passed over',
    event: garbled,
    ...{ trigger: 'retry', request: { by: 'the-ui', reason: undefined } },
  },
  {
    why: 'a termination is a request too',
    event: { workflowExecutionTerminatedEventAttributes: { identity: 'ada', reason: '' } },
    request: { action: 'terminate', by: 'ada', reason: undefined },
  },
])('$why', ({ event, trigger, request }) => {
  expect(readEvents([{}, event])).toMatchObject({ trigger, requests: request ? [request] : [] });
});

test('runs that continued as new are one operation', () => {
  const lastError = { errorClass: 'Unreachable', message: 'no\nanswer' };
  const events = {
    r10: { trigger: 'sweep: drift', requests: [{ action: 'retry', at: at(15), by: 'ada' }] },
    r20: { requests: [{ action: 'cancel', at: at(30), by: 'bo', reason: 'INC-7' }] },
    r31: { trigger: 'held', requests: [] },
  };
  const runs = [
    run('CANCELLED', 20, 30),
    run('RUNNING', 31, undefined, { state: 'Held' }),
    run('CONTINUED_AS_NEW', 10, 20, { lastError }),
  ];
  const operations = chainsOf(runs).map((chain) =>
    operationOf(
      chain,
      chain.map(({ runId }) => events[runId]),
      now,
    ),
  );
  expect(renderHistory(operations, now).split('\n')).toEqual([
    'STARTED                         OPERATION  TRIGGER                DURATION  OUTCOME',
    '2030-01-01T11:31:00Z (29m ago)  Reconcile  parked after a cancel  29m0s     Held (still open)',
    '2030-01-01T11:10:00Z (50m ago)  Reconcile  sweep: drift           20m0s     Cancelled',
    '    retry at 2030-01-01T11:15:00Z by ada',
    '    cancel at 2030-01-01T11:30:00Z by bo: INC-7',
    '    last error: Unreachable: no answer',
  ]);
});
