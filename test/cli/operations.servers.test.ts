// The tests run in order, on a Kyma that converges and one whose runtime is down.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { holdOf } from '../../src/domain/marks.js';
import { eventually, startWorld, type PawlProcess, type World } from '../support/index.js';

const down = 'kyma/kcp-system/down';
const healthy = 'kyma/kcp-system/healthy';
let world: World;
let pawl: PawlProcess;
let downKyma;

const runOf = (id) => world.temporal.client.workflow.getHandle(id).describe();
const stateOf = async (id) => (await runOf(id)).searchAttributes.PawlState?.[0];
const failing = async () => (await world.progress(down)).steps.find(({ state }) => state === 'Retrying');
const json = async (...args) => JSON.parse((await world.pawl(['status', ...args, '-o', 'json'])).stdout);

beforeAll(async () => {
  world = await startWorld({ runtimes: 0 });
  const { controlPlane } = world;
  const nobodyListens = `https://127.0.0.1:${await world.ports.any()}`;
  downKyma = await world.addKyma(
    'down',
    controlPlane.pawlKubeconfig.replace(controlPlane.url, nobodyListens),
  );
  await world.addKyma('healthy', controlPlane);
  pawl = await world.startPawl({
    flags: {
      'enable-kcp-watcher': false,
      'kyma-requeue-success-interval': '0',
      'failure-base-delay': '1h',
      'failure-max-delay': '1h',
    },
  });
  await eventually(async () => {
    const count = async (query) => (await world.temporal.client.workflow.count(query)).count;
    expect([await stateOf(down), await stateOf(healthy)]).toEqual(['Retrying', 'Succeeded']);
    expect(await count('ExecutionStatus = "Running" AND WorkflowType = "kyma"')).toBe(1);
    expect(await count('ExecutionStatus = "Running" AND PawlState = "Retrying"')).toBe(1);
  });
});
afterAll(() => world?.stop());

test.concurrent(
  'status lists the failing object with its cause, and the converged one that has no run',
  async () => {
    expect((await json()).filter(({ kind }) => kind === 'kyma')).toMatchObject([
      {
        object: down,
        state: 'Retrying',
        status: 'Error',
        errorClass: 'Unreachable',
        since: expect.any(String),
      },
      { object: healthy, state: 'Succeeded', status: 'Ready' },
    ]);
  },
);

test("status shows one object's steps, error and next action", async () => {
  const { stdout, code } = await world.pawl(['status', down]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^What to do: +Fix the cause/m);
  expect(stdout).toMatch(/ Retrying +\d+ +Unreachable: .*127\.0\.0\.1.*next attempt in \d+m/);
});

test.concurrent('status shows the runs, with a warning, when the control plane cannot be read', async () => {
  expect(await world.pawl(['status', '--kubeconfig', 'absent'])).toEqual({
    code: 0,
    stdout: expect.stringMatching(/down +Retrying .* Unreachable +\d+[sm] ago/),
    stderr: expect.stringContaining('warning'),
  });
});

test.concurrent.each(['status', 'retry', 'cancel'])(
  '%s refuses an object that does not exist',
  async (command) => {
    const result = await world.pawl([command, 'kyma/kcp-system/typo']);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('typo does not exist') });
    await expect(runOf('kyma/kcp-system/typo')).rejects.toThrow('not found');
  },
);

test.concurrent('cancel says when there is nothing to cancel', async () => {
  expect(await world.pawl(['cancel', healthy])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has no open run'),
  });
});

test("a run's logs name its workflow and object", () => {
  const contexts = pawl
    .logs()
    .match(/^\{.*/gm)
    .map((line) => JSON.parse(line).context);
  expect(contexts).toContainEqual(expect.objectContaining({ workflowId: down, object: 'kcp-system/down' }));
});

test('retry skips the backoff, and starts a run where there is none', async () => {
  const [{ attempts }, { runId }] = await Promise.all([failing(), runOf(healthy)]);
  const results = await Promise.all([down, healthy].map((object) => world.pawl(['retry', object])));
  expect(results).toMatchObject([
    { code: 0, stdout: expect.stringContaining('to retry now') },
    { code: 0, stdout: expect.stringContaining('Started a run') },
  ]);
  await eventually(async () => expect((await failing()).attempts).toBeGreaterThan(attempts));
  expect((await runOf(healthy)).runId).not.toBe(runId);
});

test('cancel returns once the object is held, and retry releases it', async () => {
  const hold = async () => holdOf(await world.controlPlane.client.get(downKyma));
  expect(await world.pawl(['cancel', down])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Cancelled'),
  });
  expect(await hold()).toBeDefined();
  await eventually(async () => expect(await json(down)).toMatchObject({ state: 'Held' }));

  expect(await world.pawl(['retry', down])).toMatchObject({ code: 0 });
  await expect.poll(() => stateOf(down)).toBe('Retrying');
  expect(await hold()).toBeUndefined();
});

test('with no worker, status falls back on what Temporal has recorded', async () => {
  await pawl.stop('SIGKILL');
  expect(await json(down)).toMatchObject({
    ...{ state: 'Retrying', errorClass: 'Unreachable', steps: [] },
    nextAction: expect.stringContaining('No worker answered'),
  });
});
