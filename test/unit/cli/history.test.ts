import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { readEvents } from '../../../src/cli/history/events.js';
import { chainsOf, operationOf } from '../../../src/cli/history/operations.js';
import { renderHistory } from '../../../src/cli/history/render.js';
import { parseTime } from '../../../src/cli/history/runs.js';

const at = (minute) => `2030-01-01T11:${minute}:00.000Z`;
const now = Date.parse('2030-01-01T12:00:00Z');
const run = (status, from, to, rest = {}) => ({
  ...{
    ref: { kind: 'kyma', namespace: 'a', name: 'b' },
    runId: `r${from}`,
    status,
    open: !to,
    startedAt: at(from),
    closedAt: to && at(to),
  },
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
  {
    why: "a change's reason is the trigger",
    event: signal('changed', { reason: 'due' }),
    trigger: { reason: 'due', by: undefined },
  },
  {
    why: 'a signal needs no payload',
    event: signal('changed'),
    trigger: { reason: 'changed', by: 'the-ui' },
  },
  {
    why: 'a retry names its author',
    event: signal('retry', { by: 'ada', reason: 'fixed' }),
    ...{
      trigger: { reason: 'retry: fixed', by: 'ada' },
      request: { action: 'retry', by: 'ada', reason: 'fixed' },
    },
  },
  {
    why: 'a retry from elsewhere has its sender, and plain text as its reason',
    event: signal('retry', 'fixed'),
    ...{
      trigger: { reason: 'retry: fixed', by: 'the-ui' },
      request: { action: 'retry', by: 'the-ui', reason: 'fixed' },
    },
  },
  {
    why: 'a payload that is not JSON is passed over',
    event: garbled,
    ...{ trigger: { reason: 'retry' }, request: { by: 'the-ui', reason: undefined } },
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
    r10: { trigger: { reason: 'sweep: drift' }, requests: [{ action: 'retry', at: at(15), by: 'ada' }] },
    r20: { requests: [{ action: 'cancel', at: at(30), by: 'bo', reason: 'INC-7' }] },
    r31: { trigger: { reason: 'held', by: 'bo' }, requests: [] },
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
    'STARTED                         OPERATION  TRIGGER       AUTHOR  DURATION  OUTCOME',
    '2030-01-01T11:31:00Z (29m ago)  Reconcile  a hold        bo      29m0s     Held (still open)',
    '2030-01-01T11:10:00Z (50m ago)  Reconcile  sweep: drift  -       20m0s     Cancelled',
    '    retry at 2030-01-01T11:15:00Z by ada',
    '    cancel at 2030-01-01T11:30:00Z by bo: INC-7',
    '    last error: Unreachable: no answer',
  ]);
});

test("across the fleet, triggers and changes come from memos, and no object's chain joins another's", () => {
  const changes = [{ module: 'keda', from: '1.10.1', to: '1.12.1' }];
  const triggers = [
    { reason: 'spec.channel edited', by: 'argocd' },
    { reason: 'retry', by: 'ada' },
  ];
  const other = { ref: { kind: 'kyma', namespace: 'a', name: 'c' }, memo: { triggers: 7, changes: [null] } };
  const runs = [
    run('COMPLETED', 20, 21, { memo: { triggers, changes } }),
    run('CONTINUED_AS_NEW', 10, 15, other),
  ];
  const operations = chainsOf(runs).map((chain) => operationOf(chain, undefined, now));
  expect(operations).toMatchObject([{ author: 'argocd', changes }, { changes: [] }]);
  expect(renderHistory(operations, now, { withObjects: true }).split('\n')).toEqual([
    'STARTED                         OBJECT    OPERATION  TRIGGER              AUTHOR  DURATION  OUTCOME',
    '2030-01-01T11:20:00Z (40m ago)  kyma/a/b  Reconcile  spec.channel edited  argocd  1m0s      Succeeded',
    '    keda 1.10.1 → 1.12.1',
    '    then retry, by ada',
    '2030-01-01T11:10:00Z (50m ago)  kyma/a/c  Reconcile  -                    -       5m0s      Continued',
  ]);
});

test.each([
  ['2h', '2030-01-01T10:00:00.000Z'],
  ['1d', '2029-12-31T12:00:00.000Z'],
  ['2029-06-01', '2029-06-01T00:00:00.000Z'],
  ['2029-06-01T02:00:00+02:00', '2029-06-01T00:00:00.000Z'],
  ['0001-01-01', '1970-01-01T00:00:00.000Z'],
])('%s is a time', (text, time) => {
  expect(parseTime(text, now).toISOString()).toBe(time);
});

test.each(['', '2', '-2h', 'yesterday', '2029-02-30', '2029-06-01T00:00:00'])(
  '"%s" is refused as a time',
  (text) => {
    expect(() => parseTime(text, now)).toThrow('such as 2h');
  },
);
