import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { openRunGauges, timedSteps } from '../../../src/process/metrics/open-runs.js';
import { maxStepLabels, measureSteps, stepLabelOf } from '../../../src/process/metrics/steps.js';

const minute = 60_000;
const now = 100 * minute;
const valuesOf = async (registry, name) => (await registry.getSingleMetric(name).get()).values;
const run = (kind: string, state: string, minutes: number, step?: string) => ({
  step,
  labels: { kind, state, error_class: '' },
  since: new Date(now - minutes * minute),
});

test.each([
  ['plan', 'plan'],
  ['watcher:certificate', 'watcher:certificate'],
  ['module/dns:apply', 'module:apply'],
  ['module/a:b/c:resolve', 'module:resolve'],
  ['manifest/shop-dns-123:decide', 'manifest:decide'],
  ['deletion:skipped/shop-dns-123', 'deletion:skipped'],
  ['restore/provider-dns-0a1b', 'restore'],
  ['wave:eu/west:1', 'wave'],
])('step %s is labelled %s', (id, label) => {
  expect(stepLabelOf(id)).toBe(label);
});

test('steps past the limit share one label, and earlier ones keep theirs', async () => {
  const registry = new Registry();
  const { fn } = measureSteps(registry).metrics.record;
  for (const index of [...Array(maxStepLabels + 50).keys(), 0])
    fn({ workflowType: 'kyma' }, { event: 'stepRetried', step: `s${index}` });
  const values = await valuesOf(registry, 'pawl_step_retries_total');
  expect(values).toHaveLength(maxStepLabels + 1);
  expect(values).toContainEqual({ labels: { kind: 'kyma', step: 'other' }, value: 50 });
  expect(values).toContainEqual({ labels: { kind: 'kyma', step: 's0' }, value: 2 });
});

test.each([
  { why: 'a recent failure is not stuck', run: run('kyma', 'Retrying', 14), stuck: 0 },
  { why: 'an old failure is', run: run('kyma', 'Retrying', 15), stuck: 1 },
  { why: 'so is a long wait', run: run('kyma', 'Waiting', 20), stuck: 1 },
  { why: 'and a run that no worker takes', run: run('kyma', 'Pending', 20), stuck: 1 },
  { why: 'a hold is meant to last', run: run('kyma', 'Held', 90), stuck: 0 },
  { why: "so is a rollout's soak", run: run('rollout', 'Waiting', 90), stuck: 0 },
  { why: 'but not its halt', run: run('rollout', 'Blocked', 90), stuck: 1 },
  {
    why: 'reissuing keeps its own pace',
    run: run('ca', 'Waiting', 42, 'Reissue certificates, 60 a minute'),
    stuck: 0,
  },
  { why: 'unless it fails', run: run('ca', 'Retrying', 42, 'Reissue certificates, 60 a minute'), stuck: 1 },
  {
    why: 'a grace period is meant to last',
    run: run('ca', 'Waiting', 42, 'Wait out the grace period'),
    stuck: 0,
  },
  {
    why: 'confirming waits for stragglers',
    run: run('ca', 'Waiting', 42, 'Confirm that every runtime holds the new CA'),
    stuck: 1,
  },
])('$why', async ({ run, stuck }) => {
  const registry = new Registry();
  openRunGauges(registry, 15 * minute)([run], now);
  expect(await valuesOf(registry, 'pawl_operations_stuck')).toEqual([{ labels: run.labels, value: stuck }]);
});

test.each(timedSteps)('the CA workflow still has a step named "%s"', (name) => {
  expect(readFileSync('src/workflows/watcher/ca.ts', 'utf8')).toMatch(new RegExp(`stage\\('\\w+', .${name}`));
});

test('a hold with an expiry is open, but never the longest', async () => {
  const registry = new Registry();
  openRunGauges(registry, minute)(
    [run('kyma', 'Held', 5), { ...run('kyma', 'Held', 90), expires: true }],
    now,
  );
  expect(await valuesOf(registry, 'pawl_operations_open')).toMatchObject([{ value: 2 }]);
  expect(await valuesOf(registry, 'pawl_operations_longest_in_state_seconds')).toMatchObject([
    { value: 300 },
  ]);
});

test('a reading replaces the one before, and gives the age of the oldest run', async () => {
  const registry = new Registry();
  const show = openRunGauges(registry, 15 * minute);
  show([run('shoot', 'Blocked', 30)], now);
  show(
    [1, 7, 3].map((minutes) => run('kyma', 'Waiting', minutes)),
    now,
  );
  const { labels } = run('kyma', 'Waiting', 0);
  expect(await valuesOf(registry, 'pawl_operations_open')).toEqual([{ labels, value: 3 }]);
  expect(await valuesOf(registry, 'pawl_operations_longest_in_state_seconds')).toEqual([
    { labels, value: 420 },
  ]);
});
