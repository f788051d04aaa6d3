import { describe, expect, test } from 'vitest';
import { conditionsOf, statusLabelOf } from '../../../../src/operations/shoot/rules/conditions.js';
import { constraintFacts } from '../../../../src/operations/shoot/rules/constraints.js';
import {
  describeProgress,
  progressRefusal,
  reportedStatus,
} from '../../../../src/operations/shoot/rules/report.js';
import {
  standingStartError,
  startedStatus,
  succeededStatus,
  withoutTaskErrors,
} from '../../../../src/operations/shoot/rules/status.js';
import { minutesAgo, now, recorded, rules, shootOf, statusIn } from './fixtures.js';

const run = { id: 'first', flow: 'reconcile', type: 'Reconcile', requests: [] };
const step = (name: string, state: string, more = {}) => ({ id: name, name, state, attempts: 1, ...more });
const started = step('initializeOperation', 'Succeeded');

const report = (steps, status = statusIn('Processing'), plan = { run }, state = 'Running') =>
  reportedStatus(
    shootOf({ annotations: recorded(), status }),
    { plan, progress: { state, steps } },
    rules,
    now,
  );

describe('a report', () => {
  test.each([
    [['Running', 'Running', 'Running'], 'Starting test'],
    [['Running', 'Succeeded', 'Waiting'], 'Baz, Foo'],
    [['Succeeded', 'Succeeded', 'Succeeded'], 'test finished'],
  ])('describes tasks in states %s', (states, want) => {
    expect(
      describeProgress(
        'test',
        ['Foo', 'Bar', 'Baz'].map((name, index) => step(name, states[index])),
      ),
    ).toBe(want);
  });

  test("counts the flow's tasks only, and clears the errors of those that succeeded", () => {
    const lastErrors = [{}, { taskID: 'Foo' }, { taskID: 'Bar' }];
    const steps = [
      step('plan', 'Succeeded'),
      started,
      step('Foo', 'Succeeded'),
      step('Bar', 'Running'),
      step('chore/schedule', 'Retrying'),
    ];
    expect(report(steps, statusIn('Error', { lastErrors }))).toMatchObject({
      lastOperation: { state: 'Processing', progress: 66, description: 'Bar' },
      lastErrors: [{}, { taskID: 'Bar' }],
    });
    expect(withoutTaskErrors([{ description: '', taskID: 'Foo' }], ['Foo'])).toBeUndefined();
  });

  test('never lowers progress, and keeps the description when it has none', () => {
    const status = statusIn('Processing', {}, { progress: 80, description: 'Earlier' });
    expect(report([started, step('Foo', 'Pending')], status).lastOperation).toMatchObject({
      progress: 80,
      description: 'Earlier',
    });
  });

  test('never overwrites a newer one, or the end of its operation, or another operation', () => {
    const steps = [started, step('Foo', 'Running')];
    const newer = statusIn('Processing', {}, { lastUpdateTime: minutesAgo(-1) });
    expect(report(steps, newer).lastOperation).toEqual(newer.lastOperation);
    expect(progressRefusal(shootOf({ status: newer }), now)).toBe(
      'last operation of Shoot garden-bar/foo was updated mid-air',
    );
    expect(progressRefusal(shootOf(), now)).toBe('last operation of Shoot garden-bar/foo is unset');
    expect(report(steps, statusIn('Succeeded'))).toBeUndefined();
    expect(report(steps, statusIn('Processing'), { run: { ...run, id: 'earlier' } })).toBeUndefined();
  });

  const blocked = step('Foo', 'Blocked', { error: 'no', errorCodes: ['ERR_INFRA_UNAUTHORIZED'] });
  const retrying = step('Bar', 'Retrying', { error: 'later' });
  test('lists every failing task', () => {
    expect(report([started, blocked, retrying, step('Baz', 'Waiting')])).toMatchObject({
      lastOperation: {
        state: 'Error',
        description:
          'Flow "Shoot cluster reconciliation" encountered task errors: [task "Foo" failed: no task "Bar" failed: later] Operation will be retried.',
      },
      lastErrors: [{ taskID: 'Foo', codes: ['ERR_INFRA_UNAUTHORIZED'] }, { taskID: 'Bar' }],
    });
  });

  const tooLong = statusIn('Error', { retryCycleStartTime: minutesAgo(721) });
  test.each([
    {
      why: 'a final code, once the other branches are over',
      steps: [started, blocked, retrying],
      want: 'Failed',
    },
    {
      why: 'errors for longer than the retry duration',
      steps: [started, retrying],
      status: tooLong,
      want: 'Failed',
    },
    {
      why: 'a seed that is not ready, however long',
      steps: [{ ...retrying, id: started.id, errorClass: 'SeedNotReady' }],
      status: tooLong,
      want: 'Error',
    },
  ])('is $want after $why', ({ steps, status, want }) => {
    expect(report(steps, status)).toMatchObject({
      lastOperation: { state: want },
      retryCycleStartTime: undefined,
    });
  });

  test('of a hold is Aborted, unless the operation had ended', () => {
    expect(report([], statusIn('Error'), { run }, 'Held').lastOperation.state).toBe('Aborted');
    expect(report([], statusIn('Failed'), { run }, 'Held')).toBeUndefined();
  });
});

test('a start keeps progress and the retry cycle only when it resumes', () => {
  const status = statusIn(
    'Error',
    { retryCycleStartTime: minutesAgo(30), lastErrors: [{ taskID: 'initializeOperation' }] },
    { progress: 40 },
  );
  expect(startedStatus(shootOf({ status }), { ...run, resumes: true }, rules, now)).toMatchObject({
    lastOperation: { state: 'Processing', progress: 40 },
    retryCycleStartTime: minutesAgo(30),
    lastErrors: undefined,
  });
  expect(startedStatus(shootOf({ status, metadata: { generation: 4 } }), run, rules, now)).toMatchObject({
    lastOperation: { progress: 0 },
    observedGeneration: 4,
    retryCycleStartTime: '2026-03-10T12:00:00Z',
  });
});

test('a rotation moves one phase at each start and success, and a repeated start changes nothing', () => {
  let shoot = shootOf({ status: statusIn('Succeeded') });
  const move = (status) => (shoot = { ...shoot, status }).status.credentials.rotation.certificateAuthorities;
  const at = (hour: number) => new Date(`2026-03-11T0${hour}:00:00Z`);
  const start = (request: string, hour: number) =>
    move(startedStatus(shoot, { ...run, requests: [request] }, rules, at(hour)));
  const succeed = (hour: number) => move(succeededStatus(shoot, run, false, at(hour)));
  const lastInitiationTime = '2026-03-11T01:00:00Z';

  start('rotate-ca-start', 1);
  expect(start('rotate-ca-start;rotate-ca-complete', 2)).toEqual({ phase: 'Preparing', lastInitiationTime });
  expect(succeed(3)).toMatchObject({ phase: 'Prepared', lastInitiationFinishedTime: '2026-03-11T03:00:00Z' });
  expect([start('rotate-ca-start', 4).phase, succeed(5).phase]).toEqual(['Prepared', 'Prepared']);
  expect(start('rotate-ca-complete', 6).phase).toBe('Completing');
  expect(succeed(7)).toEqual({
    phase: 'Completed',
    lastInitiationTime,
    lastCompletionTime: '2026-03-11T07:00:00Z',
  });
});

describe('a failing health check', () => {
  const was = (status: string, minutes: number) => ({
    conditions: [{ type: 'A', status, lastTransitionTime: minutesAgo(minutes) }],
  });
  test.each([
    { why: 'at first', status: statusIn('Succeeded', was('True', 9)), want: 'Progressing' },
    {
      why: 'within the threshold',
      status: statusIn('Succeeded', was('Progressing', 1)),
      want: 'Progressing',
    },
    { why: 'after it', status: statusIn('Succeeded', was('Progressing', 3)), want: 'False' },
    {
      why: 'soon after a success',
      status: statusIn('Succeeded', was('False', 9), { lastUpdateTime: minutesAgo(1) }),
      want: 'Progressing',
    },
    {
      why: 'without a threshold',
      status: statusIn('Succeeded', was('True', 9)),
      defaultMs: 0,
      want: 'False',
    },
    { why: 'during an operation', status: statusIn('Processing', was('False', 9)), want: 'Progressing' },
    {
      why: 'during one with errors',
      status: statusIn('Error', { ...was('False', 9), lastErrors: [{}] }),
      want: 'False',
    },
  ])('is $want $why', ({ status, defaultMs = 120_000, want }) => {
    const facts = [{ type: 'A', status: 'False', reason: 'Down', message: '' }];
    const conditions = conditionsOf(shootOf({ status }), facts, { defaultMs, nodesMs: 0 }, now);
    expect(conditions[0].status).toBe(want);
    expect(statusLabelOf(shootOf({ status: { ...status, conditions } }))).toBe(
      want === 'False' ? 'unhealthy' : 'progressing',
    );
  });
});

const notSystem = {
  matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: ['kube-system'] }],
};
test.each([
  { why: 'it guards every pod', webhook: {}, want: 'False' },
  { why: 'it may fail, but slowly', webhook: { failurePolicy: 'Ignore', timeoutSeconds: 30 }, want: 'False' },
  { why: 'it may fail', webhook: { failurePolicy: 'Ignore' }, want: 'True' },
  { why: 'it spares kube-system', webhook: { namespaceSelector: notSystem }, want: 'True' },
  { why: 'objects opt in', webhook: { objectSelector: { matchLabels: { inject: 'yes' } } }, want: 'True' },
  {
    why: 'objects must opt out',
    webhook: { objectSelector: { matchExpressions: [{ key: 'off', operator: 'DoesNotExist' }] } },
    want: 'False',
  },
  {
    why: 'it runs outside the shoot',
    webhook: { clientConfig: { url: 'https://hook.invalid' } },
    want: 'True',
  },
])('HibernationPossible is $want for a webhook if $why', ({ webhook, want }) => {
  const rules = [{ apiGroups: [''], resources: ['pods'], operations: ['CREATE'] }];
  const webhooks = [{ name: 'guard', clientConfig: { service: {} }, rules, ...webhook }];
  expect(constraintFacts([{ kind: 'Hooks', metadata: { name: 'h' }, webhooks }])[0]).toMatchObject({
    type: 'HibernationPossible',
    status: want,
  });
});

test('a start that fails again keeps its error and its time for retries', () => {
  const standing = (taskID: string) => ({
    lastOperation: { state: 'Error' },
    lastErrors: [{ taskID, description: 'no' }],
    retryCycleStartTime: '2026-03-10T00:00:00Z',
  });
  const status = standing('initializeOperation');
  expect(standingStartError(shootOf({ status }))).toEqual(status);
  expect(standingStartError(shootOf({ status: standing('Another task') }))).toBeUndefined();
});
