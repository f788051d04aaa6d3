import { expect, test } from 'vitest';
import { adviceFor, linksOf, pageAdviceFor } from '../../../../src/operations/rollout/rules/advice.js';
import { changeIn } from '../../../../src/operations/rollout/rules/inputs.js';
import { ordersOf } from '../../../../src/operations/rollout/rules/order-log.js';
import { afterSignal, effectsOnSiblings, obeyed } from '../../../../src/operations/rollout/rules/orders.js';
import { begin } from '../../../../src/operations/rollout/rules/record.js';
import { recordOf, startedAt, track } from './fixtures.js';

const minute = (count) => new Date(Date.parse(startedAt) + count * 60_000).toISOString();
const waiting = {
  ...{ wave: 'rest', awaiting: 'Approval' },
  waves: [{ name: 'canary', passedAt: minute(10) }, { name: 'rest' }],
};
const aborted = { state: 'Aborted', lastOrder: { verb: 'abort', by: 'bo', at: minute(10) } };

function signalled(status, verb, at, now = at + 1) {
  const record = recordOf(status);
  return afterSignal(record, record.status, { verb, by: 'al', at: minute(at) }, new Date(minute(now)));
}

test.each([
  ['approve', 'while no wave waits', {}, 11, undefined, 'no wave is waiting for approval'],
  ['approve', 'before the wave waited', waiting, 9, 11, 'before wave rest began to wait'],
  ['approve', 'long before a worker came', waiting, 11, 72, 'waited over an hour'],
  ['resume', 'before an abort', aborted, 9, 11, 'bo ordered abort after it was sent'],
  ['rollback', 'about the version before', {}, -1, 1, 'before the rollout of 2.0.0 began'],
  ['rollback', 'twice', { state: 'RollingBack' }, 11, undefined, 'it is RollingBack'],
  ['retry', 'to a paused rollout', { state: 'Paused' }, 11, undefined, 'send resume'],
  ['retry', 'for an approval', waiting, 11, undefined, 'send approve'],
])('%s, sent %s, changes only the log', (verb, _when, status, at, now, cause) => {
  const { orders, ...rest } = signalled(status, verb, at, now);
  expect(rest).toEqual(recordOf(status).status);
  expect(orders.at(-1)).toMatchObject({ verb, by: 'al', refused: expect.stringContaining(cause) });
});

test.each([
  ['pause', {}, 600],
  ['abort', {}, 600],
  ['rollback', aborted, 600],
  ['approve', waiting, 12],
  ['resume', aborted, 12],
])("the signal %s does what the CLI's order does", (verb, status, now) => {
  const after = signalled(status, verb, 11, now);
  expect(after).toEqual(obeyed(recordOf(status), { verb, by: 'al', at: minute(11) }));
  expect(after.lastOrder.verb).toBe(verb);
});

test('the log is bounded, refusals push out no order, and it outlasts its rollout', () => {
  let status = signalled(waiting, 'approve', 11);
  expect(status.orders).toMatchObject([{ verb: 'approve', wave: 'rest', version: '2.0.0' }]);
  for (let at = 12; at < 42; at++) status = signalled(status, at % 2 ? 'resume' : 'pause', at);
  for (let at = 42; at < 72; at++) status = signalled(status, 'resume', at);
  const next = begin({ offered: '3.0.0', at: minute(80), stoppedElsewhere: [] }, '1.0.0', status);
  expect(ordersOf(next).map(({ refused }) => !!refused)).toEqual([
    ...Array(20).fill(false),
    ...Array(5).fill(true),
  ]);
});

test.each([
  [{ state: 'Paused', frozen: true }, 'pawl rollout resume app/regular'],
  [waiting, 'Let wave rest begin: pawl rollout approve app/regular'],
  [{ wave: 'rest', awaiting: 'Proof' }, 'without that proof: pawl rollout approve'],
  [{ state: 'RollingBack', frozen: true }, 'pawl unfreeze'],
  [{ state: 'Halted' }, 'go back to 1.0.0: pawl rollout rollback app/regular'],
  [{ waitsFor: 'Check' }, 'no order skips them'],
  [{ waitsFor: 'Predecessor' }, 'spec.after'],
  [{ waitsFor: 'WorkingHours' }, 'spec.workingHours'],
])("the page's advice on %j is the CLI's", (status, want) => {
  const record = recordOf(status);
  const advice = adviceFor(record, record.status);
  expect(advice).toContain(want);
  const { nextAction } = pageAdviceFor(record, record.status);
  expect(nextAction.replace(/send `\w+`, or run |`/g, '')).toBe(`${advice}.`);
});

test('under an invalid policy the page advises no order', () => {
  const record = recordOf(waiting);
  expect(pageAdviceFor(record, record.status, { errorClass: 'InvalidPolicy' }).nextAction).toBeUndefined();
});

test.each([
  [{ failed: [{ cluster: 'ns/a' }], deferred: [{ cluster: 'ns/b' }] }, ['kyma/ns/a', 'kyma/ns/b']],
  [{ message: 'wave all: 1 of 3 clusters Ready; ns/c: x/y Ready; ns/d: no' }, ['kyma/ns/c']],
  [
    {
      waitsFor: 'Predecessor',
      message: 'further clusters wait for istio/fast 1.2.0, whose rollout is Halted',
    },
    ['rollout/kcp-system/istio/fast'],
  ],
  [{ outbox: { pending: [] } }, ['notification/kcp-system/app/regular']],
])('the links of %j', (status, want) => {
  const record = recordOf(status);
  expect(linksOf(record, record.status).map(({ workflowId }) => workflowId)).toEqual(want);
});

test.each([true, false])(
  'the webhook is told that an order waits if the hold is explicit: %s',
  (explicit) => {
    const hold = JSON.stringify({ specs: {}, deleting: false, since: '', runId: '', explicit });
    const policy = { name: 'default', spec: { notify: { secretRef: { name: 'hook' } } } };
    const record = recordOf({ policy }, 'regular', { annotations: { 'pawl.dev/hold': hold } });
    const { outbox, message } = obeyed(record, { verb: 'rollback', by: 'al', at: startedAt });
    expect(outbox.pending[0].message.endsWith('pawl retry rollout/kcp-system/app/regular')).toBe(explicit);
    expect(message).not.toContain('hold');
  },
);

test('a rejection names the other channels that have the version', () => {
  const all = [
    recordOf(),
    recordOf({ state: 'Succeeded' }, 'fast'),
    recordOf({}, 'edge'),
    recordOf({ target: '3.0.0' }, 'next'),
  ];
  expect(effectsOnSiblings(all[0], all)).toEqual([
    expect.stringMatching(/^app\/fast has 2.0.0 too, .* aborted there as well/),
    'app/edge has 2.0.0 too, and needs an order of its own.',
  ]);
});

test('only the advice says what to do about a version that another channel stopped', () => {
  const status = begin({ offered: '2.0.0', at: startedAt, stoppedElsewhere: ['2.0.0'] }, '1.0.0');
  expect([status.message, adviceFor(recordOf(status), status)]).toEqual([
    '2.0.0 was stopped in another channel',
    'Release a fixed version. If 2.0.0 is not at fault: pawl rollout resume app/regular',
  ]);
});

test.each([
  [{}, '2.0.0', { from: '1.0.0', to: '2.0.0' }],
  [{ state: 'RollingBack' }, '2.0.0', { from: '2.0.0', to: '1.0.0' }],
  [{ state: 'Succeeded', lastGood: '2.0.0' }, '3.0.0', { from: '2.0.0', to: '3.0.0' }],
  [{ state: 'Succeeded', lastGood: '2.0.0' }, '2.0.0', undefined],
  [{ state: 'RolledBack' }, '1.0.0', undefined],
])('a run of %j that is offered %s changes %j', (status, version, want) => {
  const change = changeIn({ track, record: recordOf(status), offer: { version } });
  expect(change).toEqual(want && { module: 'app', ...want });
});
