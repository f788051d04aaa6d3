// One Kyma whose runtime is down, and one with a broken module. The tests run in order.
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { checklistOf } from '../../../src/engine/checklist.js';
import { eventually, noSweep, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { kymaIn } from '../../support/kyma.js';
import { openUi } from './browser.js';
import { dashboardQueries, namesIn, promtool, rules, scrape } from './monitoring.js';

// No backoff ends and no sweep comes, so only what a test does moves a stuck run.
const flags = {
  'failure-base-delay': '1h',
  'failure-max-delay': '1h',
  'kyma-requeue-success-interval': noSweep,
  'leader-elect': false,
  'stuck-after': '1s',
  'open-runs-interval': '500ms',
};
const screenshots = fileURLToPath(new URL('../../../.pawl/screenshots', import.meta.url));
const soon = <T>(check: () => Promise<T>) => eventually(check, { timeoutMs: 45_000, intervalMs: 400 });

let world: World;
let pawl: PawlProcess;
let ui: Awaited<ReturnType<typeof openUi>>;
let offline, broken;

const count = async (query: string) => (await world.temporal.client.workflow.count(query)).count;
const open = (query: string) => `ExecutionStatus="Running" AND ${query}`;

/** From a reading of Temporal that ends after this call. */
function stuckAccordingTo(process: PawlProcess) {
  const asked = Date.now() / 1000;
  return soon(async () => {
    const { sum, samples } = await scrape(process);
    expect(sum('pawl_operations_read_timestamp_seconds')).toBeGreaterThan(asked);
    return samples.filter(
      ({ name, labels, value }) => name === 'pawl_operations_stuck' && labels.kind === 'kyma' && value > 0,
    );
  });
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  pawl = await world.startPawl({ flags });
  await world.addModule({ name: 'greeter' });
  await world.addModule({ name: 'billing', version: '2.0.0', imageTag: '2.0.0-broken' });
  // A Kyma that came before the CA would fail once, and then back off for the hour.
  await eventually(async () =>
    expect(await count('WorkflowType="ca" AND PawlState="Succeeded"')).not.toBe(0),
  );

  [offline, broken] = ['depot', 'checkout'].map((name, index) => kymaIn(world, name, world.simulated[index]));
  await offline.runtime.stop();
  for (const { name, runtime } of [offline, broken])
    await world.addKyma(name, runtime, {
      modules: name === broken.name ? ['billing', 'greeter'] : ['greeter'],
    });
  ui = await openUi(world.temporal.ui, screenshots);
  await soon(async () => {
    expect(await count(open('PawlError IN ("Unreachable", "ModuleUnhealthy")'))).toBe(2);
    expect(await broken.module('greeter')).toMatchObject({ state: 'Ready' });
  });
});
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') await ui.save(`failed-${task.id}`);
});
afterAll(async () => {
  await ui?.close();
  await world?.stop();
});

test('a stuck run is found by filter, says why it is stuck, and converges on the retry signal', async () => {
  await ui.filter(open('PawlError="Unreachable"'), (ids) => expect(ids).toEqual([offline.workflowId]));
  await ui.save('filtered');
  const { summary, details } = await ui.read(offline.workflowId);
  await ui.save('unreachable');
  expect(summary).toContain('Brings this kyma to its desired state');
  expect(details).toMatch(/Retrying\s+Since: \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC/);
  expect(details).toMatch(/Cause: Unreachable: .*cannot reach 127\.0\.0\.1:\d+/);
  expect(details).toMatch(/What to do: Fix the cause.*Send retry.*See Unreachable in the runbook/);

  await offline.runtime.start();
  expect(await offline.progress()).toMatchObject({ state: 'Retrying' });
  const run = world.temporal.client.workflow.getHandle(
    offline.workflowId,
    (await offline.handle().describe()).runId,
  );
  await ui.signal('retry');
  await offline.converges();
  const { events } = await run.fetchHistory();
  expect(events.map((event) => event.workflowExecutionSignaledEventAttributes?.signalName)).toContain(
    'retry',
  );
});

test("other people's text comes out of the UI's Markdown renderer as the same text", async () => {
  const names = [
    '[a](/b) ![c](/d) <b>e</b>',
    '*a* _b_ ~~c~~ `d` $e$ \\f',
    '# a | b &amp; c --d',
    'http://a.invalid/b',
  ];
  const errors = [...names, '``` a ``` `` b', `"a" 'b' 1/3 (c) a@b.invalid ... ^d^ =e; 50%`, '<!-- a', 'a\\'];
  const steps = errors.map((error, index) => ({
    ...{ id: `${index}`, name: names[index] ?? 'plain', attempts: 1 },
    ...{ state: 'Retrying', errorClass: 'Refused', error },
  }));
  const progress = { operation: 'Reconcile', state: 'Retrying', since: new Date().toISOString(), steps };
  const tab = await ui.render(checklistOf(progress));

  const main = tab.locator('main');
  expect(await main.locator('code').allInnerTexts()).toEqual(errors.map((error) => `Refused: ${error}`));
  for (const name of names) expect(await main.innerText()).toContain(`✗ ${name} (retrying)`);
  expect(await main.locator(':not(h3, p, strong, code)').count()).toBe(0);
  await tab.close();
});

test('operations and steps are counted, under labels that name no object or module', async () => {
  const { sum, samples } = await scrape(pawl);
  const kind = 'kyma';
  await soon(async () =>
    expect(
      (await scrape(pawl)).sum('pawl_operation_duration_seconds_count', { kind, outcome: 'Succeeded' }),
    ).toBe(await count('WorkflowType="kyma" AND ExecutionStatus="Completed"')),
  );
  expect(sum('pawl_step_duration_seconds_count', { kind, step: 'module:apply' })).toBe(3);
  expect(sum('pawl_step_duration_seconds_sum', { kind, step: 'module:write' })).toBeGreaterThan(0);
  expect(sum('pawl_step_failures_total', { step: 'module:ready', error_class: 'ModuleUnhealthy' })).not.toBe(
    0,
  );
  // Each failure to reach the runtime was followed by one more attempt.
  const retries = sum('pawl_step_retries_total', { kind, step: 'plan' });
  expect(retries).not.toBe(0);
  expect(sum('pawl_step_failures_total', { kind, step: 'plan' })).toBe(retries);
  const ours = samples.filter(({ name }) => /^(pawl_(step|operation)|temporal)_/.test(name));
  expect(JSON.stringify(ours)).not.toMatch(/greeter|billing|checkout|depot/);
});

test('what is stuck is the same with two workers and after a kill, and a replay counts nothing', async () => {
  const first = pawl;
  const { runId } = await broken.handle().describe();
  pawl = await world.startPawl({ flags });
  await pawl.ready;
  const oneStuck = [
    { labels: { kind: 'kyma', state: 'Retrying', error_class: 'ModuleUnhealthy' }, value: 1 },
  ];
  for (const each of [first, pawl]) expect(await stuckAccordingTo(each)).toMatchObject(oneStuck);
  await soon(async () => expect((await broken.handle().describe()).raw.pendingActivities).toEqual([]));
  await first.stop('SIGKILL');

  // To take this signal the second worker replays the run, in which both modules were applied.
  await broken.handle().signal('retry');
  await soon(async () =>
    expect((await scrape(pawl)).sum('pawl_step_failures_total', { step: 'module:ready' })).not.toBe(0),
  );
  expect((await broken.handle().describe()).runId).toBe(runId);
  expect((await scrape(pawl)).sum('pawl_step_duration_seconds_count', { step: 'module:apply' })).toBe(0);
  expect(await stuckAccordingTo(pawl)).toMatchObject(oneStuck);
});

test('a run reads like a checklist, and cancelling it leaves a held one that says how to release it', async () => {
  await ui.filter(open('PawlState="Retrying"'), (ids) => expect(ids).toEqual([broken.workflowId]));
  const { details } = await ui.read(broken.workflowId);
  await ui.save('checklist');
  expect(details).toContain('Blocker: billing: wait until ready');
  expect(details).toMatch(/Cause: ModuleUnhealthy: .*Deployment/);
  expect(details).toMatch(/^✓ greeter: apply/m);
  expect(details).toMatch(/^✗ billing: wait until ready \(retrying, attempt \d\)/m);
  expect(details).not.toContain('\\');

  await ui.cancel();
  await soon(async () => {
    expect(await count('ExecutionStatus="Canceled"')).toBe(1);
    expect(await count(open('PawlState="Held"'))).toBe(1);
  });
  await ui.filter(open('PawlState="Held"'), (ids) => expect(ids).toEqual([broken.workflowId]));
  const held = await ui.read(broken.workflowId);
  await ui.save('held');
  expect(held.details.trim()).toMatch(
    /^Reconcile: Held\n.*Cause: ModuleUnhealthy.*What to do: It was cancelled.*Send retry/s,
  );
  expect((await broken.read()).metadata.annotations).toHaveProperty(['pawl.dev/hold']);

  expect(await stuckAccordingTo(pawl)).toEqual([]);
  const { sum } = await scrape(pawl);
  expect(sum('pawl_operations_open', { kind: 'kyma', state: 'Held' })).toBe(1);
  expect(sum('pawl_operation_duration_seconds_count', { kind: 'kyma', outcome: 'Held' })).toBe(1);
});

test('every metric and label that the dashboard and the rules name is exported', async () => {
  // No worker knows this type, so its task fails.
  const unknown = await world.temporal.client.workflow.start('unknown', {
    taskQueue: 'pawl',
    workflowId: 'x',
  });
  await soon(async () => expect((await scrape(pawl)).text).toContain('workflow_task_execution_failed'));
  await unknown.terminate();

  const { samples, text } = await scrape(pawl);
  // These have a series only during trouble or an upgrade, which this fleet does not have.
  const quiet = ['pawl_watcher_silent', 'lifecycle_mgr_self_signed_cert_not_renew', 'pawl_rollout_clusters'];
  // Prometheus adds two, and only a named shard has the third.
  const absentHere = ['job', 'instance', 'pawl_shard'];
  const missing = [...dashboardQueries, ...rules.map(({ expr }) => expr)].flatMap((query) => {
    const { metrics, labels } = namesIn(query);
    expect(metrics).not.toEqual([]);
    if (metrics.some((name) => quiet.includes(name)))
      return metrics.filter((name) => !text.includes(`# TYPE ${name} `));
    const found = samples.filter(({ name }) => metrics.includes(name));
    return [
      ...metrics.filter((name) => !found.some((sample) => sample.name === name)),
      ...labels.filter((name) => !absentHere.includes(name) && !found.some((each) => name in each.labels)),
    ];
  });
  expect([...new Set(missing)]).toEqual([]);

  // It also objects to the style of Lifecycle Manager's names, so only a failure to parse counts.
  const { stderr } = await promtool(['check', 'metrics'], text);
  expect(stderr).not.toContain('error while linting');
});
