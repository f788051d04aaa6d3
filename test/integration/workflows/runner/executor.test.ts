import { fileURLToPath } from 'node:url';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually, startWorld, type World } from '../../../support/index.js';

const taskQueue = 'executor';
let world: World;
let stopWorker;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, crds: 'none', controllers: false });
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address: world.temporal.address });
  const worker = await Worker.create({
    ...{ connection, taskQueue, sinks: { metrics: { record: { fn() {} } } } },
    workflowsPath: fileURLToPath(new URL('scripts.ts', import.meta.url)),
  });
  const running = worker.run();
  stopWorker = async () => {
    worker.shutdown();
    await running;
    await connection.close();
  };
});
afterAll(async () => {
  await stopWorker?.();
  await world?.stop();
});

const step = (id, does, more = {}) => ({ id, does: does.split(' '), ...more });
const start = (...args) =>
  world.temporal.client.workflow.start('scripted', { taskQueue, workflowId: crypto.randomUUID(), args });

test.concurrent.each([
  {
    why: 'a step waits for those that it names, and for no other',
    script: [step('a', 'slow'), step('b', 'ok', { after: ['a'] }), step('c', 'ok', { after: ['left-out'] })],
    want: { done: true, attempts: ['a', 'c', 'b'] },
  },
  {
    why: 'a failed step is tried again, and what follows it only then',
    script: [step('a', 'fail fail ok'), step('b', 'ok', { after: ['a'] })],
    want: { done: true, attempts: ['a', 'a', 'a', 'b'], states: 'Succeeded Succeeded' },
  },
  {
    why: 'a step that only lets another go first does not wait for its retries',
    script: [step('a', 'fail ok'), step('b', 'ok', { notBefore: ['a'] })],
    want: { done: true, attempts: ['a', 'b', 'a'] },
  },
  {
    why: 'a stale plan stops its branch without a failure, and ends waits',
    script: [
      step('a', 'slow'),
      step('b', 'stale', { after: ['a'] }),
      step('c', 'ok', { after: ['b'] }),
      step('d', 'wait'),
    ],
    want: { done: false, replan: 'b', states: 'Succeeded Cancelled Pending Waiting' },
  },
  {
    why: 'a step that asks for another plan has still succeeded',
    script: [step('a', 'replan'), step('b', 'ok', { after: ['a'] })],
    want: { done: true, replan: 'a', states: 'Succeeded Succeeded' },
  },
  {
    why: 'work that advances has its first attempt, though another plan is due',
    script: [step('a', 'replan'), step('b', 'advance', { after: ['a'] })],
    want: { done: true, replan: 'a', states: 'Succeeded Succeeded' },
  },
  {
    why: 'enough failures ask for another plan, and the error stays',
    script: [step('a', 'fail')],
    options: { replanAfterFailures: 2 },
    want: { done: false, replan: 'a', attempts: ['a', 'a'], states: 'Retrying' },
  },
])('$why', async ({ script, options = {}, want }) => {
  expect(await (await start(script, options)).result()).toMatchObject(want);
});

test.concurrent.each([
  {
    why: 'a refusal blocks its own branch, and is not tried again',
    script: [step('a', 'refuse'), step('b', 'ok', { after: ['a'] }), step('c', 'slow')],
    before: 'Blocked Pending Succeeded',
    want: { attempts: ['a', 'c'], states: 'Blocked Pending Succeeded' },
  },
  {
    why: 'a step that the plan blocks never runs',
    script: [step('a', 'ok', { blockedBy: { errorClass: 'Rejected', message: 'no' } })],
    before: 'Blocked',
    want: { attempts: [] },
  },
  {
    why: 'work that outlasts the grace period is cancelled',
    script: [step('a', 'hang')],
    before: 'Running',
    want: { states: 'Cancelled' },
  },
])('until a signal: $why', async ({ script, before, want }) => {
  const handle = await start(script);
  await eventually(async () => expect((await handle.query('outcome')).states).toBe(before));
  await handle.signal('changed');
  expect(await handle.result()).toMatchObject({ done: false, ...want });
});

test.concurrent('only a step that has long been unreachable sleeps', async () => {
  const handle = await start([step('a', 'unreachable'), step('b', 'fail')], { sleepsWhileUnreachable: true });
  await eventually(async () => {
    const [unreachable, failing] = (await handle.query('outcome')).steps;
    expect(Date.parse(unreachable.nextAttemptAt) - Date.parse(failing.nextAttemptAt)).toBeGreaterThan(1000);
  });
  await handle.terminate();
});
