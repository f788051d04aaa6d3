import { describe, expect, test } from 'vitest';
import {
  decide,
  inputsOf,
  isResponsible,
  operationTypeOf,
  syncPeriodOf,
} from '../../../../src/operations/shoot/rules/decide.js';
import { seedProblem, seedStatusOf } from '../../../../src/operations/shoot/rules/seed.js';
import { minutesAgo, now, recorded, rules, seedOf, shootOf, statusIn } from './fixtures.js';

const asking = (operation: string, more = {}) => ({ 'gardener.cloud/operation': operation, ...more });
const deleting = { deletionTimestamp: minutesAgo(1), generation: 4 };
const confined = (begin: string, end: string) => ({
  maintenance: { confineSpecUpdateRollout: true, timeWindow: { begin, end } },
});
const [inWindow, outOfWindow] = [
  confined('113000+0000', '130000+0000'),
  confined('220000+0100', '230000+0100'),
];
const [succeeded, failed] = [statusIn('Succeeded'), statusIn('Failed')];

const underWay = (specFixed = true) => ({
  'pawl.dev/shoot': JSON.stringify({
    operation: { id: 'first', startedAt: 'first', flow: 'reconcile', generation: 2, specFixed },
    last: { infrastructure: '', dns: '', hibernated: false, images: {} },
  }),
});

const anew = (start = {}) => ({ verdict: 'run', start: { id: now.toISOString(), resumes: false, ...start } });
const goesOn = { verdict: 'run', start: { id: 'first', startedAt: 'first', requests: [] } };
const takenUp = { verdict: 'run', start: { id: 'first', startedAt: now.toISOString(), resumes: true } };
const staysFailed = { verdict: 'failed' };
const rateLimited = (minutes: number) =>
  statusIn(
    'Failed',
    { lastErrors: [{ codes: ['ERR_INFRA_RATE_LIMITS_EXCEEDED'] }] },
    { lastUpdateTime: minutesAgo(minutes) },
  );

describe('whether an operation runs', () => {
  test.each([
    { why: 'a new Shoot is created', want: anew({ type: 'Create' }) },
    {
      why: 'a converged one waits for its sync period',
      status: succeeded,
      want: { until: new Date(minutesAgo(-55)) },
    },
    {
      why: 'and is reconciled after it',
      status: statusIn('Succeeded', {}, { lastUpdateTime: minutesAgo(60) }),
      want: anew(),
    },
    { why: 'a new spec runs', metadata: { generation: 4 }, status: succeeded, want: anew({ generation: 4 }) },
    { why: 'a retry reconciles a healthy shoot', retried: true, status: succeeded, want: anew() },
    {
      why: 'requests are answered together',
      annotations: asking('rotate-ca-start; reconcile'),
      status: succeeded,
      want: anew({ requests: ['rotate-ca-start', 'reconcile'] }),
    },

    {
      why: 'an unfinished operation goes on',
      annotations: recorded(),
      status: statusIn('Error'),
      want: goesOn,
    },
    {
      why: 'a request waits behind it',
      annotations: asking('reconcile', recorded()),
      status: statusIn('Processing'),
      want: goesOn,
    },
    {
      why: 'or replaces it if it is failing',
      annotations: asking('reconcile', recorded()),
      status: statusIn('Error'),
      want: anew(),
    },
    {
      why: 'a newer spec replaces it',
      annotations: recorded({ generation: 2 }),
      status: statusIn('Processing'),
      want: anew(),
    },
    {
      why: 'unless it is confined',
      annotations: underWay(),
      spec: outOfWindow,
      status: statusIn('Processing'),
      want: goesOn,
    },
    ...[
      { why: 'in the window', spec: inWindow },
      { why: 'if it hibernates', spec: { ...outOfWindow, hibernation: { enabled: true } } },
      { why: 'if it is failing', status: statusIn('Error') },
      { why: 'if it has not finished starting', annotations: underWay(false) },
      { why: 'on a retry', retried: true },
    ].map(({ why, ...parts }) => ({
      why: `a confined change replaces an operation ${why}`,
      annotations: underWay(),
      spec: outOfWindow,
      status: statusIn('Processing'),
      want: anew(),
      ...parts,
    })),
    {
      why: 'the retry signal takes up a failing operation',
      retried: true,
      annotations: recorded(),
      status: statusIn('Error'),
      want: takenUp,
    },
    {
      why: 'as the annotation does',
      annotations: asking('retry', recorded()),
      status: statusIn('Error'),
      want: takenUp,
    },
    {
      why: 'deletion replaces an operation',
      metadata: deleting,
      annotations: recorded(),
      status: statusIn('Error'),
      want: anew({ flow: 'delete' }),
    },
    {
      why: 'a released hold takes it up',
      annotations: recorded(),
      status: statusIn('Aborted'),
      want: takenUp,
    },
    { why: "one of gardenlet's starts afresh", status: statusIn('Processing'), want: anew() },
    {
      why: 'retries end after their time',
      annotations: recorded(),
      status: statusIn('Error', { retryCycleStartTime: minutesAgo(720) }),
      want: staysFailed,
    },

    { why: 'Failed stays', annotations: recorded(), status: failed, want: staysFailed },
    {
      why: 'whatever else is asked',
      annotations: asking('reconcile', recorded()),
      status: failed,
      want: staysFailed,
    },
    {
      why: 'until the retry annotation',
      annotations: asking('retry', recorded()),
      status: failed,
      want: takenUp,
    },
    { why: 'or the retry signal', retried: true, annotations: recorded(), status: failed, want: takenUp },
    {
      why: 'or another version of Pawl',
      annotations: recorded(),
      status: { ...failed, gardener: { version: '1.0.0' } },
      want: takenUp,
    },
    { why: 'a rate limit is waited out', annotations: recorded(), status: rateLimited(9), want: staysFailed },
    { why: 'and then retried', annotations: recorded(), status: rateLimited(15), want: takenUp },
    {
      why: 'force takes over a failed deletion',
      metadata: { ...deleting, generation: 3 },
      annotations: { ...recorded({ flow: 'delete' }), 'confirmation.gardener.cloud/force-deletion': 'T' },
      status: failed,
      want: anew({ flow: 'forceDelete' }),
    },

    {
      why: 'a confined change waits',
      metadata: { generation: 4 },
      spec: outOfWindow,
      status: succeeded,
      want: { verdict: 'wait', confinedChange: true },
    },
    {
      why: 'but not inside the window',
      metadata: { generation: 4 },
      spec: inWindow,
      status: succeeded,
      want: anew(),
    },
    {
      why: 'nor if it hibernates',
      metadata: { generation: 4 },
      spec: { ...outOfWindow, hibernation: { enabled: true } },
      status: succeeded,
      want: anew(),
    },
    {
      why: 'a window gets one reconcile',
      spec: inWindow,
      status: statusIn('Succeeded', {}, { lastUpdateTime: minutesAgo(40) }),
      want: anew(),
    },
    {
      why: 'and no second',
      spec: inWindow,
      status: succeeded,
      want: { verdict: 'wait', confinedChange: false },
    },
    { why: 'ignore needs permission', annotations: { 'shoot.gardener.cloud/ignore': 'true' }, want: anew() },
    {
      why: 'which the namespace garden has',
      metadata: { ...deleting, namespace: 'garden' },
      annotations: { 'shoot.gardener.cloud/ignore': '1' },
      want: { verdict: 'stopped' },
    },
  ])('$why', ({ want, retried = false, ...parts }) => {
    expect(decide(shootOf(parts), seedOf(), rules, { now, retried })).toMatchObject(want);
  });

  test('maintenance-only confines periodic runs, but no change', () => {
    const spec = { maintenance: { timeWindow: outOfWindow.maintenance.timeWindow } };
    const status = statusIn('Succeeded', {}, { lastUpdateTime: minutesAgo(600) });
    const verdictAt = (generation: number) =>
      decide(
        shootOf({ spec, status, metadata: { generation } }),
        seedOf(),
        { ...rules, maintenanceOnly: true },
        { now, retried: false },
      ).verdict;
    expect([verdictAt(3), verdictAt(4)]).toEqual(['wait', 'run']);
  });
});

test.each([
  ['Create', 'Error', 'Create'],
  ['Create', 'Succeeded', 'Reconcile'],
  ['Reconcile', 'Failed', 'Reconcile'],
  [undefined, 'Pending', 'Create'],
])('after %s in state %s comes %s', (type, state, next) => {
  expect(operationTypeOf(shootOf({ status: { lastOperation: { type, state } } }))).toBe(next);
});

test.each([
  ['3s', 3000],
  ['1s', 2000],
  ['foo', 2000],
])('the sync-period annotation %s can only lengthen two seconds', (value, want) => {
  const shoot = shootOf({ annotations: { 'shoot.gardener.cloud/sync-period': value } });
  expect(syncPeriodOf(shoot, { ...rules, syncPeriodMs: 2000, respectOverrides: true })).toBe(want);
});

test('a Shoot without a seed goes to the only one', () => {
  const unassigned = shootOf({ spec: { seedName: undefined } });
  expect(
    [['one'], ['one', 'two'], ['two']].map((seeds) =>
      isResponsible(
        unassigned,
        'one',
        seeds.map((name) => seedOf({}, { name })),
      ),
    ),
  ).toEqual([true, false, false]);
  expect(isResponsible(shootOf({ status: { seedName: 'two', uid: 'uid-1' } }), 'one', [seedOf()])).toBe(
    false,
  );
});

test("progress, tasks and Pawl's records are not inputs", () => {
  const annotations = { ...recorded(), 'shoot.gardener.cloud/tasks': 'deployInfrastructure' };
  expect(inputsOf(shootOf({ annotations, status: statusIn('Error') }), seedOf(), rules)).toBe(
    inputsOf(shootOf(), seedOf(), rules),
  );
});

test('a Seed is ready once it is observed at its generation and healthy', () => {
  const observed = (health, metadata = {}) => ({
    ...seedOf({}, metadata),
    status: seedStatusOf(seedOf(), health, { ...rules, capacity: 5 }, now),
  });
  const down = { problem: { reason: 'Unreachable', message: 'no answer' } };
  expect(seedProblem(observed({}), rules.identity)).toBeUndefined();
  expect(seedProblem(observed({}, { generation: 2 }), rules.identity)).toContain('has not been observed');
  expect(seedProblem(observed(down), rules.identity)).toContain(
    'SeedSystemComponentsHealthy of Seed one is not True: no answer',
  );
  expect(seedProblem(observed(down, deleting), rules.identity)).toBeUndefined();
});
