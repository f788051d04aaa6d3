// What a run tells of itself in the UI and in `pawl history`. The tests run in order.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { listPath, runPath, withoutSweeps } from '../../../src/engine/links.js';
import { attributesOf } from '../../../src/engine/temporal/runs.js';
import {
  listAttributesOf,
  registerSearchAttributes,
} from '../../../src/engine/temporal/search-attributes.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { run } from '../../support/cli.js';
import { runCommand } from '../../support/in-process-cli.js';
import { eventually, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn, sweepNow } from '../../support/kyma.js';
import { shootIn } from '../../support/shoots.js';
import { flags as fleetFlags, policyOf, rolloutIn } from '../rollouts/support.js';
import { openUi } from './browser.js';

// No backoff ends, so only what a test does moves a stuck run.
const flags = { ...fleetFlags, 'failure-base-delay': '1h', 'failure-max-delay': '1h', 'leader-elect': false };
const screenshots = fileURLToPath(new URL('../../../.pawl/screenshots', import.meta.url));
const soon = <T>(check: () => Promise<T>) => eventually(check, { timeoutMs: 25_000, intervalMs: 250 });
const keda = { module: 'keda', from: '1.10.1', to: '1.12.1' };

let world: World;
let pawl: PawlProcess;
let ui: Awaited<ReturnType<typeof openUi>>;
let shop, stuck, shoot, upgrade;

const handleOf = ({ workflowId }, runId?) => world.temporal.client.workflow.getHandle(workflowId, runId);
const runIdOf = async (object) => (await handleOf(object).describe()).runId;
const json = async (...args) => JSON.parse((await runCommand(world, [...args, '-o', 'json'])).stdout);
const open = (query: string) => `ExecutionStatus="Running" AND ${query}`;
const count = async (query: string) => (await world.temporal.client.workflow.count(open(query))).count;
const visit = ({ workflowId }, runId) => ui.visit(runPath('default', { workflowId, runId }));

/** The latest run, once it is open and its attributes match. */
const runWith = (object, wanted) =>
  soon(async () => {
    const found = await handleOf(object).describe();
    const attributes = { ...attributesOf(found), runId: found.runId, status: found.status.name };
    expect(attributes).toMatchObject({ status: 'RUNNING', ...wanted });
    return attributes;
  });
const failsTwice = { states: ['Retrying', 'Blocked'], errorClass: 'ModuleUnhealthy' };

/** As the UI does with "Exclude Signals". */
const reset = (object, runId, task) =>
  world.temporal.client.workflowService.resetWorkflowExecution({
    ...{ namespace: 'default', requestId: randomUUID(), workflowTaskFinishEventId: task.eventId },
    workflowExecution: { workflowId: object.workflowId, runId },
    resetReapplyExcludeTypes: [1],
  });
const tasksOf = async (object) =>
  (await handleOf(object).fetchHistory()).events.filter(
    (event) => event.workflowTaskCompletedEventAttributes,
  );

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2, standIns: ['shoots'] });
  await world.addModule({ name: 'greeter' });
  await world.addModule({ name: 'keda', version: keda.from });
  await world.addModule({ name: 'keda', version: keda.to, channel: [] });
  await world.addModule({ name: 'billing', version: '2.0.0', imageTag: '2.0.0-broken' });
  pawl = await world.startPawl({ flags });
  ui = await openUi(world.temporal.ui, screenshots);
  await pawl.ready;
  [shop, stuck] = ['shop', 'stuck'].map((name, index) => kymaIn(world, name, world.simulated[index]));
  await world.addKyma('shop', shop.runtime, { modules: ['greeter', 'keda'] });
  await world.addKyma('stuck', stuck.runtime, { modules: ['billing', 'misspelled'] });
  shoot = shootIn(world, 'quota');
  await shoot.create(
    { extensions: [{ type: 'audit' }] },
    { [shootFaults.fail]: 'Extension=ERR_INFRA_QUOTA_EXCEEDED' },
  );
});
afterEach(async ({ task }) => {
  if (task.result?.state === 'fail') await ui.save(`failed-${task.id}`);
});
afterAll(async () => {
  await ui?.close();
  await world?.stop();
});

test('a run with two failing steps is found by the class or the state of either', async () => {
  const [first, second] = (await runWith(stuck, failsTwice)).errorClasses;
  await ui.filter(open(`WorkflowType="kyma" AND PawlError="${second}" AND PawlState="Blocked"`), (ids) =>
    expect(ids).toEqual([stuck.workflowId]),
  );
  expect(await count(`WorkflowType="kyma" AND PawlError="${first}" AND PawlState="Retrying"`)).toBe(1);
  expect(await json('status', '--error', second, '--state', 'Blocked')).toMatchObject([
    { object: stuck.workflowId },
  ]);
});

test('an unknown signal is shown as ignored, with its sender, beside the percent', async () => {
  await handleOf(stuck).signal('*abort*');
  await soon(async () => expect((await stuck.progress()).ignored).toHaveLength(1));
  const details = (await ui.read(stuck.workflowId)).details;
  expect(details).toContain(
    `Ignored: unknown signal *abort* from ${world.temporal.client.options.identity} at`,
  );
  expect(details).toContain(`done (${(await stuck.progress()).percent}%)`);
  expect(details).toContain('Triggered by: created');
});

test('trouble keeps its age after a terminate, and after a reset', async () => {
  const { since, runId } = await runWith(stuck, failsTwice);
  await handleOf(stuck).terminate();
  await runCommand(world, ['retry', stuck.workflowId]);
  const next = await runWith(stuck, { ...failsTwice, since, runId: expect.not.stringMatching(runId) });
  await reset(stuck, next.runId, (await tasksOf(stuck))[0]);
  await runWith(stuck, { ...failsTwice, since, runId: expect.not.stringMatching(next.runId) });
});

test("a held shoot keeps its operation, percent, steps and error's code, and links to the cancelled run", async () => {
  await shoot.inState('Failed');
  const { runId } = await runWith(shoot, { state: 'Blocked' });
  const { operation, percent, step } = await world.progress(shoot.workflowId);
  expect(percent).toBeGreaterThan(0);
  await handleOf(shoot).cancel();
  const held = await runWith(shoot, { state: 'Held', runId: expect.not.stringMatching(runId) });
  expect(await json('status', shoot.workflowId)).toMatchObject({
    operation,
    percent,
    step,
    errorCodes: ['ERR_INFRA_QUOTA_EXCEEDED'],
  });

  const page = await visit(shoot, held.runId);
  const details = await page.text('current-details');
  await ui.save('held-shoot');
  expect(details).toContain(`${operation}: Held`);
  expect(details).toContain(`Stopped at: ${step}`);
  expect(details).toMatch(/Cause: \w+ \(ERR_INFRA_QUOTA_EXCEEDED\): /);
  expect(details).toContain(`done (${percent}%)`);
  expect(details).toContain('✓ Initializing the operation');
  expect(await page.target('current-details', shoot.workflowId)).toBe(
    `${world.temporal.ui}/${runPath('default', { workflowId: shoot.workflowId, runId })}`,
  );
});

test('a reset that leaves out the retry shows no hold that has ended', async () => {
  const cancelled = await runIdOf(stuck);
  await handleOf(stuck).cancel();
  const { runId } = await runWith(stuck, { state: 'Held', runId: expect.not.stringMatching(cancelled) });
  // A filter by error must not release holds.
  expect(await json('status', '--error', 'ModuleUnhealthy')).toEqual([]);
  const parked = (await tasksOf(stuck)).at(-1);
  await handleOf(stuck).signal('retry');
  await runWith(stuck, failsTwice);
  await reset(stuck, runId, parked);
  await runWith(stuck, { ...failsTwice, runId: expect.not.stringMatching(runId) });
});

test("an upgrade names its change and links to its rollout, and a tenant's edit names its author", async () => {
  const rollout = rolloutIn(world, 'keda');
  const waves = [{ name: 'all', percent: 100, approval: 'manual' }];
  await shop.converges();
  await world.controlPlane.client.apply(policyOf({ modules: ['keda'], waves }), asUser);
  const before = await runIdOf(shop);
  await world.releaseModule({ name: 'keda', version: keda.to });
  await rollout.becomes({ target: keda.to, awaiting: 'Approval' });
  await soon(async () => expect(await runIdOf(shop)).not.toBe(before));
  await shop.converges();
  await runCommand(world, ['rollout', 'approve', 'keda/regular']);
  await shop.moduleBecomes('keda', { version: keda.to, state: 'Ready' });
  await shop.converges();
  upgrade = await runIdOf(shop);

  const details = await (await visit(shop, upgrade)).text('current-details');
  await ui.save('upgraded');
  expect(details).toContain('Changes: keda 1.10.1 → 1.12.1');
  expect(details).toContain(`Rollout: ${rollout.workflowId}`);
  expect(details).not.toContain('greeter');

  await shop.enable({ name: 'greeter', customResourcePolicy: 'Ignore' });
  await sweepNow(world);
  await soon(async () => expect(await runIdOf(shop)).not.toBe(upgrade));
  await shop.converges();
});

test('with no worker, the UI and the history still tell what happened', async () => {
  await pawl.stop('SIGKILL');
  const trigger = 'rollout of keda/regular to 1.12.1, wave all';
  const page = await visit(shop, upgrade);
  expect(await page.text('details')).toContain(`Triggered by: ${trigger}`);
  expect(await page.follow('details', 'rollout/kcp-system/keda/regular')).toContain('keda%2Fregular');
  await page.shows('timeline-tab', 'keda 1.10.1 → 1.12.1');
  await ui.save('no-worker');

  const history = await json('history', 'shop');
  expect(history).toEqual(
    expect.arrayContaining([
      expect.objectContaining({
        trigger: "the runtime's Kyma: spec.modules edited",
        author: 'a-user',
        changes: [],
      }),
      expect.objectContaining({ runId: upgrade, trigger, changes: [keda] }),
      expect.objectContaining({
        trigger: expect.stringMatching(/^ModuleReleaseMeta keda: spec\.channels.* edited/),
        author: expect.any(String),
      }),
    ]),
  );
  const { startedAt } = history.find(({ runId }) => runId === upgrade);
  expect(await json('history', '--since', startedAt, '--module', 'keda')).toMatchObject([
    { object: shop.workflowId, trigger, changes: [keda] },
    { object: 'rollout/kcp-system/keda/regular', changes: [keda] },
  ]);
  const until = new Date(Date.parse(startedAt) - 1).toISOString();
  const earlier = await json('history', '--since', '1h', '--until', until, '--module', 'keda');
  expect(earlier.filter(({ object }) => object === shop.workflowId)).toMatchObject([
    { changes: expect.arrayContaining([{ module: 'keda', to: keda.from }]) },
  ]);
});

test("the sandbox's link lists runs, and no sweep", async () => {
  const rows = await (await ui.visit(listPath('default', withoutSweeps))).rows();
  expect(rows.join()).toContain(shop.workflowId);
  expect(rows.join()).not.toContain('sweep');
  expect((await world.temporal.client.workflow.count('WorkflowType="sweep"')).count).not.toBe(0);
});

/** As on Temporal Cloud, which does not tell the attributes' types. */
async function listsWithoutRights() {
  const refusal = Object.assign(new Error('refused'), { code: 7, details: 'refused', metadata: {} });
  const operatorService = { listSearchAttributes: () => Promise.reject(refusal) };
  await registerSearchAttributes({ ...world.temporal, connection: { operatorService } });
  return listAttributesOf(world.temporal.client);
}

test('with a Keyword of 0.1.0, or no room for a list, a run is found by its blocker', async () => {
  const attribute = async (...args) => {
    const { code, stderr } = await run(world.binaries.temporal, [
      'operator',
      'search-attribute',
      ...args,
      '--address',
      world.temporal.address,
    ]);
    expect(code, stderr).toBe(0);
  };
  expect(await listsWithoutRights()).toEqual(['PawlState', 'PawlError']);
  await handleOf(stuck).terminate();
  await attribute('remove', '--name', 'PawlState', '--name', 'PawlError', '--yes');
  const types = { PawlState: 'Keyword', A: 'KeywordList', B: 'KeywordList', C: 'KeywordList' };
  await attribute(
    'create',
    ...Object.entries(types).flatMap(([name, type]) => ['--name', name, '--type', type]),
  );
  await world.startPawl({ flags });
  await runWith(stuck, { states: ['Retrying'], errorClasses: ['ModuleUnhealthy'] });
  await soon(async () =>
    expect(await count('WorkflowType="kyma" AND PawlState="Retrying" AND PawlError="ModuleUnhealthy"')).toBe(
      1,
    ),
  );
  expect(await listsWithoutRights()).toEqual([]);
});
