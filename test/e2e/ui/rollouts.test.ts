// A rollout that is steered from its page, under a policy whose webhook is down at first. The tests run in order.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { rolloutKinds } from '../../../src/operations/rollout/rules/types.js';
import { runCommand } from '../../support/in-process-cli.js';
import { eventually, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { allConverged, flags, namespace, policyOf, rolloutIn } from '../rollouts/support.js';
import { openUi } from './browser.js';

const name = 'billing';
const tiers = ['canary', 'second', 'last'];
const waves = tiers.map((tier, index) => ({
  ...{ name: tier, selector: { matchLabels: { tier } } },
  approval: index > 0 ? 'manual' : 'automatic',
}));
const token = 'T0-B0-hush';
const notifier = `notification/${namespace}/${name}/regular`;
const screenshots = fileURLToPath(new URL('../../../.pawl/screenshots', import.meta.url));
const soon = <T>(check: () => Promise<T> | T) => eventually(check, { timeoutMs: 30_000, intervalMs: 300 });

const webhook = { isDown: true, refused: [], taken: [] };
const server = createServer(async (request, response) => {
  const body = await json(request);
  webhook[webhook.isDown ? 'refused' : 'taken'].push(body);
  response.writeHead(webhook.isDown ? 503 : 200).end(webhook.isDown ? `${request.url} is down` : 'ok');
});

let world: World;
let ui: Awaited<ReturnType<typeof openUi>>;
let rollout;
const processes: PawlProcess[] = [];

const start = async () =>
  processes.push(await world.startPawl({ flags: { ...flags, 'leader-elect': false } }));
const cli = async (...args) => (await runCommand(world, args)).stdout;
const handle = () => world.temporal.client.workflow.getHandle(rollout.workflowId);
const becomes = (wanted) => soon(async () => expect(await rollout.status()).toMatchObject(wanted));
const shows = (wanted, id = rollout.workflowId) =>
  soon(async () => expect(await world.progress(id)).toMatchObject(wanted));
const advises = (text) => shows({ nextAction: expect.stringContaining(text) });
const page = async () => ui.open(rollout.workflowId, (await handle().describe()).runId);
const given = async () =>
  (await rollout.status()).orders.filter(({ refused }) => !refused).map(({ verb }) => verb);

/** To the run's first task, with its signals sent again, as the UI's Reset does by default. */
async function reset(runId) {
  const { workflowId } = rollout;
  const { client } = world.temporal;
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  await client.workflowService.resetWorkflowExecution({
    ...{ namespace: 'default', workflowExecution: { workflowId, runId }, requestId: randomUUID() },
    workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
  });
  const copied = (await handle().fetchHistory()).events;
  return copied.map((event) => event.workflowExecutionSignaledEventAttributes?.signalName);
}

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  world = await startWorld({ runtimes: 0, simulated: tiers.length });
  const { client } = world.controlPlane;
  const address = `\uFEFFhttp://127.0.0.1:${server.address().port}/services/${token}\r\n`;
  await client.apply({ ...idOf(kinds.Secret, 'chat', namespace), data: secretData({ address }) }, asUser);
  await client.apply(policyOf({ waves, notify: { secretRef: { name: 'chat' } } }), asUser);
  rollout = rolloutIn(world, name);
  await world.addModule({ name });
  for (const [index, tier] of tiers.entries())
    await world.addKyma(tier, world.simulated[index], { modules: [name], labels: { tier } });
  await start();
  ui = await openUi(world.temporal.ui, screenshots);
  await rollout.runs('1.0.0', tiers);
  await allConverged(world);
  await world.addModule({ name, version: '1.1.0' });
});
afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  await ui.save(`failed-${task.id}`);
  console.log(await cli('rollout', 'status', name));
});
afterAll(async () => {
  await ui?.close();
  await world?.stop();
  server.close();
});

test('a waiting rollout says what to send, and is paused, resumed and approved from its page', async () => {
  await advises('Let wave second begin: send `approve`, or run `pawl rollout approve billing/regular`');
  await handle().signal('retry');
  await page();
  await ui.signal('pause', '"wait for <b>QA</b>"');
  await handle().signal('approve');
  await shows({ orders: [{ what: 'retry 1.1.0' }, { what: 'pause 1.1.0' }, { what: 'approve 1.1.0' }] });
  await advises('resume');
  const paused = await page();
  await ui.save('rollout-paused');
  const { events } = await handle().fetchHistory();
  const by = events
    .map((each) => each.workflowExecutionSignaledEventAttributes)
    .find((each) => each?.signalName === 'pause').identity;
  expect(paused).toContain(`Cause: paused by ${by}: wait for <b>QA</b>`);
  expect(paused).toContain('What to do: Carry on: send resume, or run pawl rollout resume billing/regular.');
  expect(paused).toMatch(/Refused: retry 1.1.0 .*: retry does not approve a wave: send approve/);
  expect(paused).toMatch(/Refused: approve 1.1.0 .*: it is Paused, and no wave is waiting for approval/);

  await ui.signal('resume', '{"reason":"QA agrees"}');
  await advises('Let wave second begin');
  await page();
  await ui.signal('approve');
  await advises('Let wave last begin');
  expect((await rollout.status()).orders.filter(({ refused }) => !refused)).toMatchObject([
    { verb: 'pause', by, reason: 'wait for <b>QA</b>' },
    { verb: 'resume', by, reason: 'QA agrees' },
    { verb: 'approve', by, wave: 'second' },
  ]);
});

test('a webhook that is down has held nothing up, and shows as failing', async () => {
  const error = 'the webhook answered HTTP 503';
  await shows({ state: 'Retrying', errorClass: 'NotificationFailed', error }, notifier);
  expect(await cli('rollout', 'status')).toContain(
    `Webhook: 3 notifications to send; trying again: ${error}`,
  );
});

test('a reset does not approve the next wave', async () => {
  expect(await reset((await handle().describe()).runId)).toContain('approve');
  await advises('Let wave last begin');
  expect(await given()).toEqual(['pause', 'resume', 'approve']);
  expect(rollout.everGot('1.1.0')).toEqual(['canary', 'second']);
});

test('an order that meets a cancel is obeyed and leaves the hold, which a later one releases', async () => {
  const { runId } = await handle().describe();
  processes[0].signal('SIGSTOP');
  await handle().signal('pause');
  await handle().cancel();
  processes[0].signal('SIGCONT');
  await soon(async () => expect((await handle().describe()).runId).not.toBe(runId));
  await shows({ state: 'Held' });
  expect(await rollout.status()).toMatchObject({ state: 'Paused' });
  await handle().signal('resume');
  await advises('Let wave last begin');
});

test('an order outlasts its run and a crash, as notifications do, and the end shows the last wave', async () => {
  await processes[0].stop('SIGKILL');
  await handle().signal('approve', 'last call');
  await handle().terminate();
  webhook.isDown = false;
  await start();
  await becomes({ state: 'Succeeded', target: '1.1.0' });
  await handle().result();
  expect(await page()).toMatch(/Succeeded.*Order: approve wave last .*last call.*✓ 1.1.0: wave last/s);

  await soon(async () => expect((await rollout.status()).outbox).toBeUndefined());
  expect(webhook.taken).toMatchObject([
    { id: webhook.refused[0].id, event: 'AwaitingApproval', rollout: { wave: 'second' } },
    { event: 'AwaitingApproval', rollout: { wave: 'second' } },
    { event: 'AwaitingApproval', rollout: { wave: 'last' } },
    { event: 'AwaitingApproval', rollout: { wave: 'last' } },
    { event: 'Succeeded', text: 'billing/regular 1.1.0 has been rolled out: 3 of 3 clusters Ready on 1.1.0' },
  ]);
});

test('a halted rollout links to its failed cluster, and is rolled back from its page once', async () => {
  webhook.taken.length = 0;
  await world.addModule({ name, version: '1.2.0', imageTag: '1.2.0-broken' });
  await advises('go back to 1.1.0: send `rollback`');
  const halted = await page();
  await ui.save('rollout-halted');
  const advice = /^ {2}(Release a fixed.*)$/m.exec(await cli('rollout', 'status', name))[1];
  expect(halted.replace(/send \w+, or run /g, '')).toContain(`What to do: ${advice}.`);
  expect(await ui.peek(`kyma/${namespace}/canary`)).toContain(`kyma/${namespace}/canary`);

  const { runId } = await handle().describe();
  await ui.signal('rollback', '"bad image, <!channel>"');
  await becomes({ state: 'RolledBack' });
  await soon(() =>
    expect(webhook.taken.map(({ event }) => event)).toEqual(['Halted', 'RollingBack', 'RolledBack']),
  );
  expect(webhook.taken[1].text).toContain('Reason: bad image, &lt;!channel&gt;');

  await cli('rollout', 'resume', name, '--reason', 'once more');
  await shows({ errorClass: 'RolloutHalted' });
  expect(await reset(runId)).toContain('rollback');
  await shows({ errorClass: 'RolloutHalted' });
  expect((await given()).slice(-2)).toEqual(['rollback', 'resume']);
});

test('a halted rollout is aborted from its page, and the CLI says who ordered what', async () => {
  await page();
  await ui.signal('abort');
  await becomes({ state: 'Aborted' });
  await soon(() => expect(webhook.taken.at(-1).event).toBe('Aborted'));

  for (const text of [await cli('rollout', 'status', name), await cli('history', rollout.workflowId)]) {
    expect(text).toMatch(/approve wave last of 1.1.0 by .*: last call/);
    expect(text).toMatch(/resume 1.2.0 by .*: once more/);
  }
  const runs = JSON.parse(await cli('history', rollout.workflowId, '-o', 'json'));
  expect(runs.flatMap(({ orders }) => orders)).toEqual((await rollout.status()).orders.reverse());
});

test("the webhook's address is in no record, Event, history or log", async () => {
  const { client } = world.controlPlane;
  const events = await client.list({ apiVersion: 'events.k8s.io/v1', kind: 'Event' }, { namespace });
  expect(events.map(({ reason }) => reason)).toContain('NotificationFailed');
  const texts = [
    JSON.stringify([events, await client.list(rolloutKinds.Rollout, { namespace })]),
    ...(await world.histories(notifier)).map(({ text }) => text),
    ...processes.map((each) => each.logs()),
  ].join();
  expect(texts).toContain('HTTP 503');
  for (const part of [token, `127.0.0.1:${server.address().port}`]) expect(texts).not.toContain(part);
});
