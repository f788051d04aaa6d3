import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdOf, annotationKeys, releasesHold } from '../../../src/engine/annotations.js';
import { workflowIdOf } from '../../../src/engine/operation.js';
import { parseObjectId } from '../../../src/operations/index.js';
import { backoffDelay, percentOf, summarize } from '../../../src/engine/progress.js';
import { checkOrder, inOrder } from '../../../src/workflows/runner/step.js';

test.each(['kyma/kcp-system/one', 'provider/aws', 'rollout/kcp-system/dns/regular'])(
  '%s names an object',
  (id) => {
    expect(workflowIdOf(parseObjectId(id))).toBe(id);
  },
);

test.each(['kyma/one', 'kyma//one', 'provider/a/b', 'toString/a', ''])('"%s" names none', (id) => {
  expect(parseObjectId(id)).toBeUndefined();
});

const step = (id, state, more = {}) => ({ id, name: id, state, attempts: 1, ...more });

test.each([
  {
    why: 'trouble outranks work',
    steps: [step('a', 'Running'), step('b', 'Retrying', { failingSince: 'then' })],
    want: { state: 'Retrying', step: 'b', since: 'then' },
  },
  {
    why: 'work outranks waiting',
    steps: [step('a', 'Waiting', { waitingFor: 'a pod' }), step('b', 'Running')],
    want: { state: 'Running', since: 'start' },
  },
  {
    why: 'planning again is not work',
    steps: [step('plan', 'Running'), step('a', 'Waiting', { waitingSince: 'then', waitingFor: 'a pod' })],
    want: { state: 'Waiting', since: 'then' },
  },
  {
    why: 'a wait that follows a failure is as old as the failure',
    steps: [step('a', 'Waiting', { failingSince: 'then', waitingSince: 'now', waitingFor: 'a pod' })],
    want: { state: 'Waiting', since: 'then' },
  },
  {
    why: 'a wait is work until it has a reason',
    steps: [step('a', 'Waiting', { waitingSince: 'then' })],
    want: { state: 'Running', step: 'a', since: 'start' },
  },
  {
    why: 'a failing plan hides older errors',
    steps: [step('plan', 'Retrying'), step('a', 'Retrying')],
    want: { step: 'plan' },
  },
])('$why', ({ steps, want }) => {
  expect(summarize(steps, 'start')).toMatchObject(want);
});

test("percent counts an operation's own steps, rounding down", () => {
  expect(
    percentOf([
      step('plan', 'Succeeded'),
      step('a', 'Succeeded'),
      step('b', 'Running'),
      step('c', 'Pending'),
    ]),
  ).toBe(33);
});

test('a backoff doubles, and stays within a tenth below its ceiling', () => {
  const backoff = { baseMs: 5000, maxMs: 30_000 };
  expect([1, 2, 3, 4].map((failures) => backoffDelay(backoff, failures, 0))).toEqual([
    5000, 10_000, 20_000, 30_000,
  ]);
  const inRange = (failures, random) => Math.abs(backoffDelay(backoff, failures, random) - 28_500) <= 1500;
  fc.assert(fc.property(fc.integer({ min: 4 }), fc.double({ min: 0, max: 1, noNaN: true }), inRange), {
    seed: 1,
  });
});

test.each([
  { why: 'nothing changed', specs: { spec: 'a', runtime: 'b' }, releases: false },
  { why: 'the runtime cannot be read', specs: { spec: 'a' }, releases: false },
  { why: 'a spec is seen for the first time', specs: { spec: 'a', other: 'c' }, releases: false },
  { why: "the runtime's spec changed", specs: { spec: 'a', runtime: 'c' }, releases: true },
  { why: 'deletion began', specs: { spec: 'a' }, deleting: true, releases: true },
])('a hold, when $why', ({ specs, deleting = false, releases }) => {
  expect(releasesHold({ specs: { spec: 'a', runtime: 'b' }, deleting: false }, specs, deleting)).toBe(
    releases,
  );
});

test('a hold written by hand holds', () => {
  expect(holdOf({ metadata: { annotations: { [annotationKeys.hold]: 'true' } } })).toBeDefined();
});

test('a chain closes over the steps that a plan leaves out, and a graph is checked as it is built', () => {
  expect(inOrder({ id: 'a' }, false, { id: 'c', after: ['x'] })).toEqual([
    { id: 'a' },
    { id: 'c', after: ['a', 'x'] },
  ]);
  expect(() => checkOrder([{ id: 'a', after: ['b'] }, { id: 'b' }])).toThrow('must be listed after b');
  expect(() => checkOrder([{ id: 'a' }, { id: 'a' }])).toThrow('same id');
});
