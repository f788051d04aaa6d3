import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { operationKinds } from '../../../src/operations/index.js';
import { dashboard, dashboardQueries, promtool, queriesOf, rules, rulesFile } from './monitoring.js';

const day = 86_400;
const steady = (value: number) => `${value}+0x40`;
const failing = (labels: string) => `pawl_operations_open{error_class="Unreachable",${labels}}`;
const held = 'pawl_operations_longest_in_state_seconds{kind="kyma",state="Held"}';
const read = 'pawl_operations_read_timestamp_seconds';
const expiry = 'pawl_held_certificate_expiry_timestamp_seconds{object="kyma/kcp-system/a"}';
const taskFailures = 'temporal_workflow_task_execution_failed_total{task_queue="pawl",workflow_type="kyma"}';
const stuck = (instance: string) =>
  `pawl_operations_stuck{kind="kyma",state="Retrying",error_class="Unreachable",instance="${instance}"}`;
/** Ten tasks a minute, of which `quick` wait a second or less. */
const queued = (task: string, quick: number) =>
  Object.fromEntries(
    Object.entries({ 1: quick, 100: 10, '+Inf': 10 }).map(([le, each]) => [
      `temporal_${task}_schedule_to_start_latency_seconds_bucket{task_queue="pawl",le="${le}"}`,
      `0+${each}x40`,
    ]),
  );

// Each series has a sample a minute, and is judged at minute 30. `fires` gives the alert's own labels.
const cases = {
  PawlOperationsStuck: [
    {
      why: 'once, though two starters report it',
      series: { [stuck('a')]: steady(1), [stuck('b')]: steady(1) },
      fires: { kind: 'kyma', state: 'Retrying', error_class: 'Unreachable' },
    },
    {
      why: 'though it leaves its state for a moment now and then',
      series: { [stuck('a')]: '1 1 1 stale '.repeat(9).trim() },
      fires: { kind: 'kyma', state: 'Retrying', error_class: 'Unreachable' },
    },
    { why: 'open, but not for long', series: { [stuck('a')]: steady(0) } },
    { why: 'stuck for two minutes only', series: { [stuck('a')]: '0+0x27 1+0x10' } },
  ],
  PawlManyOperationsFailing: [
    {
      why: 'twenty of one class, in two states',
      series: { [failing('state="Retrying"')]: steady(15), [failing('state="Blocked"')]: steady(5) },
      fires: { error_class: 'Unreachable' },
    },
    {
      why: 'fifteen that two starters report',
      series: {
        [failing('state="Retrying",instance="a"')]: steady(15),
        [failing('state="Retrying",instance="b"')]: steady(15),
      },
    },
    { why: 'a busy fleet', series: { 'pawl_operations_open{state="Running"}': steady(500) } },
  ],
  PawlRolloutHalted: [
    {
      why: 'halted',
      series: { 'pawl_operations_open{kind="rollout",error_class="RolloutHalted"}': steady(1) },
      fires: {},
    },
    { why: 'soaking', series: { 'pawl_operations_open{kind="rollout",state="Waiting"}': steady(1) } },
  ],
  PawlHeldTooLong: [
    { why: 'two days', series: { [held]: steady(2 * day) }, fires: { kind: 'kyma' } },
    { why: 'an hour', series: { [held]: steady(3600) } },
  ],
  PawlOpenRunsUnread: [
    { why: 'the last reading ages', series: { [read]: steady(60) }, fires: {} },
    { why: 'no starter leads', series: {}, fires: {} },
    {
      why: "one shard's starters have gone",
      series: { [read]: '0+60x40', [`${read}{pawl_shard="a"}`]: '0+60x5 stale' },
      fires: { pawl_shard: 'a' },
    },
    { why: 'read every minute', series: { [read]: '0+60x40' } },
    { why: 'a leader that has only just begun', series: { [read]: '0+60x28 0 0' } },
  ],
  PawlNoWorker: [
    {
      why: 'a worker that has stopped polling',
      series: { 'temporal_num_pollers{task_queue="pawl"}': steady(0) },
      fires: {},
    },
    {
      why: "only another program's workers",
      series: { 'temporal_num_pollers{task_queue="x"}': steady(5) },
      fires: {},
    },
    {
      why: "one shard's workers have gone",
      series: {
        'temporal_num_pollers{task_queue="pawl"}': steady(5),
        'temporal_num_pollers{task_queue="a.pawl"}': '5+0x5 stale',
      },
      fires: { task_queue: 'a.pawl' },
    },
    { why: 'polling', series: { 'temporal_num_pollers{task_queue="pawl"}': steady(5) } },
  ],
  PawlWorkersSaturated: [
    { why: 'activities wait', series: queued('activity', 5), fires: { task_queue: 'pawl' } },
    {
      why: 'workflow tasks wait',
      series: { ...queued('activity', 10), ...queued('workflow_task', 5) },
      fires: { task_queue: 'pawl' },
    },
    { why: 'nothing waits', series: { ...queued('activity', 10), ...queued('workflow_task', 10) } },
  ],
  PawlWorkflowTasksFailing: [
    { why: 'again and again', series: { [taskFailures]: '0+1x40' }, fires: { workflow_type: 'kyma' } },
    { why: 'once', series: { [taskFailures]: '1+0x22 2+0x17' } },
  ],
  PawlWatcherSilent: [
    { why: 'silent', series: { 'pawl_watcher_silent{kyma_name="a"}': steady(1) }, fires: { kyma_name: 'a' } },
    { why: 'heard from again', series: { 'pawl_watcher_silent{kyma_name="a"}': '1+0x25 stale' } },
  ],
  PawlHeldCertificateExpiring: [
    {
      why: 'in three days',
      series: { [expiry]: steady(3 * day) },
      fires: { object: 'kyma/kcp-system/a', severity: 'warning' },
    },
    {
      why: 'in an hour',
      series: { [expiry]: steady(3600) },
      fires: { object: 'kyma/kcp-system/a', severity: 'critical' },
    },
    {
      why: 'already',
      series: { [expiry]: steady(0) },
      fires: { object: 'kyma/kcp-system/a', severity: 'critical' },
    },
    { why: 'in a month', series: { [expiry]: steady(30 * day) } },
  ],
  PawlCertificateNotRenewed: [
    {
      why: 'overdue',
      series: { 'lifecycle_mgr_self_signed_cert_not_renew{kyma_name="a"}': steady(1) },
      fires: { kyma_name: 'a' },
    },
    { why: 'none overdue', series: {} },
  ],
  PawlGatewayCertificateExpiring: [
    {
      why: 'close',
      series: { lifecycle_mgr_gateway_secret_server_cert_close_to_expiry: steady(1) },
      fires: {},
    },
    { why: 'far', series: { lifecycle_mgr_gateway_secret_server_cert_close_to_expiry: steady(0) } },
  ],
  PawlShootBackupFailing: [
    {
      why: 'failing',
      series: { 'pawl_shoot_backup_ready{object="shoot/a/b"}': steady(0) },
      fires: { object: 'shoot/a/b' },
    },
    { why: 'one failed attempt', series: { 'pawl_shoot_backup_ready{object="shoot/a/b"}': '1+0x27 0+0x10' } },
  ],
};

let folder: string;
beforeAll(async () => void (folder = await mkdtemp(join(tmpdir(), 'pawl-rules-'))));
afterAll(() => rm(folder, { recursive: true, force: true }));

async function expectToPass(verb: 'check' | 'test', name: string, content: object) {
  const file = join(folder, `${name}.json`);
  await writeFile(file, JSON.stringify(content));
  const { code, stdout, stderr } = await promtool([verb, 'rules', file]);
  expect(code, stdout + stderr).toBe(0);
}

test('Prometheus accepts the rules', async () => {
  const { code, stdout, stderr } = await promtool(['check', 'rules', rulesFile]);
  expect(code, stderr).toBe(0);
  expect(stdout).toContain(`${rules.length} rules found`);
});

test.each([...new Set(rules.map(({ alert }) => alert))])(
  '%s fires when it should, and only then',
  async (alert) => {
    expect(new Set(cases[alert].map(({ fires }) => !!fires))).toEqual(new Set([true, false]));
    const { severity } = rules.find((rule) => rule.alert === alert).labels;
    const selectorOf = (labels: object) =>
      `ALERTS{${Object.entries({ alertname: alert, alertstate: 'firing', ...labels }).map(([name, value]) => `${name}="${value}"`)}}`;
    const tests = cases[alert].map(({ why, series, fires }) => ({
      name: why,
      interval: '1m',
      input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
      promql_expr_test: [
        {
          expr: selectorOf({}),
          eval_time: '30m',
          exp_samples: fires ? [{ labels: selectorOf({ severity, ...fires }), value: 1 }] : [],
        },
      ],
    }));
    await expectToPass('test', alert, { rule_files: [rulesFile], evaluation_interval: '1m', tests });
  },
);

test("the dashboard's queries parse", async () => {
  expect(dashboardQueries.length).toBeGreaterThan(20);
  const asRules = dashboardQueries.map((expr, index) => ({ record: `query_${index}`, expr }));
  await expectToPass('check', 'dashboard', { groups: [{ name: 'dashboard', rules: asRules }] });
});

test('the panels count a cluster once, whatever the shards and replicas', async () => {
  const keda = 'module="keda",channel="fast",object="rollout/ns/keda/fast"';
  const done = 'module="dns",channel="fast",object="rollout/ns/dns/fast"';
  // The default shard has two leaders, as during a handover.
  const starters = Object.entries({
    'instance="a"': 3,
    'instance="b"': 3,
    'instance="c",pawl_shard="eu"': 5,
  });
  const series = starters.flatMap(([starter, clusters]) =>
    Object.entries({
      'pawl_module_clusters{module="keda",version="2",state="Ready"': clusters,
      'pawl_module_clusters{module="keda",version="2",state="Error"': 1,
      [`pawl_rollout_info{${keda},version="2",state="Halted",wave="rest"`]: 1,
      [`pawl_rollout_clusters{${keda},wave="rest",state="ready"`]: 8,
      [`pawl_rollout_clusters{${keda},wave="rest",state="failed"`]: 2,
      [`pawl_rollout_clusters{${keda},wave="empty",state="ready"`]: 0,
      [`pawl_rollout_info{${done},version="1",state="Succeeded"`]: 1,
      [`pawl_rollout_clusters{${done},wave="rest",state="ready"`]: 10,
    }).map(([name, value]) => ({ series: `${name},${starter}}`, values: steady(value) })),
  );
  const shown = {
    'Clusters by version': { '{module="keda",version="2"}': 10 },
    'Versions that are not Ready': { '{module="keda",version="2",state="Error"}': 2 },
    'Unfinished rollouts': { '{object="rollout/ns/keda/fast",version="2",state="Halted",wave="rest"}': 1 },
    Waves: { [`{${keda},wave="rest"}`]: 0.8 },
    'Clusters in rollouts': {
      '{module="keda",channel="fast",state="ready"}': 8,
      '{module="keda",channel="fast",state="failed"}': 2,
    },
  };
  const checks = Object.entries(shown).map(([title, samples]) => ({
    expr: queriesOf(dashboard.panels.find((panel) => panel.title === title))[0],
    eval_time: '30m',
    exp_samples: Object.entries(samples).map(([labels, value]) => ({ labels, value })),
  }));
  await expectToPass('test', 'panels', {
    tests: [{ interval: '1m', input_series: series, promql_expr_test: checks }],
  });
});

test('the dashboard offers every kind of operation', () => {
  const { query } = dashboard.templating.list.find(({ name }) => name === 'kind');
  expect(query.split(',')).toEqual(operationKinds);
});
