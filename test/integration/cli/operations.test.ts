// The tests run in order, in one world: a Kyma that converges, three whose runtimes are down, and one with no Secret.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { holdOf } from '../../../src/engine/annotations.js';
import { eventually, noSweep, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { doctorBeforePawl, doctorWithPawl } from './doctor-cases.js';
import { converse } from '../../support/converse.js';
import { runCommand } from '../../support/in-process-cli.js';

const [down, east, west, healthy, orphan] = ['down', 'east', 'west', 'healthy', 'orphan'].map(
  (name) => `kyma/kcp-system/${name}`,
);
const silentSince = '2020-01-02T03:04:05Z';
const flags = {
  'leader-elect': true,
  'kyma-requeue-success-interval': '0',
  'watcher-requeue-success-interval': noSweep,
  'istio-gateway-secret-requeue-success-interval': noSweep,
  'webhook-wiring-sync-period': noSweep,
  'failure-base-delay': '1h',
  'failure-max-delay': '1h',
};
let world: World;
let pawl: PawlProcess;
let downKyma;

const handle = (id) => world.temporal.client.workflow.getHandle(id);
const runOf = (id) => handle(id).describe();
const stateOf = async (id) => (await runOf(id)).searchAttributes.PawlState?.[0];
const failing = async () => (await world.progress(down)).steps.find(({ state }) => state === 'Retrying');
const cli = (args) => runCommand(world, args);
const json = async (...args) => JSON.parse((await cli(['status', ...args, '-o', 'json'])).stdout);
const soon = (check) => eventually(check, { timeoutMs: 45_000 });

/** Waits for Temporal's list, which lags behind, to show just these open runs of Kymas. */
const listed = (states) =>
  soon(async () => {
    const open = {};
    const query = 'ExecutionStatus = "Running" AND WorkflowType = "kyma"';
    for await (const { workflowId, searchAttributes } of world.temporal.client.workflow.list({ query }))
      open[workflowId] = searchAttributes.PawlState?.[0];
    expect(open).toEqual(states);
  });

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  await world.addModule({ name: 'greeter' });
});
afterAll(() => world?.stop());

describe('before Pawl has ever run', () => doctorBeforePawl(() => world, flags));

test('Pawl starts, and the fleet settles', async () => {
  const { controlPlane, simulated } = world;
  const unreachable = async (name, labels) => {
    const nobodyListens = `https://127.0.0.1:${await world.ports.any()}`;
    return world.addKyma(name, controlPlane.pawlKubeconfig.replace(controlPlane.url, nobodyListens), {
      labels,
    });
  };
  downKyma = await unreachable('down', { region: 'us' });
  await unreachable('east', { region: 'eu' });
  await unreachable('west', { region: 'eu' });
  await world.addKyma('orphan');
  await world.addKyma('healthy', simulated[0], { labels: { region: 'eu' } });
  pawl = await world.startPawl({ flags });
  // Pawl's start, a CA and a whole install take half a minute on two busy cores.
  await eventually(async () => expect(await stateOf(healthy)).toBe('Succeeded'), { timeoutMs: 150_000 });
  await listed({ [down]: 'Retrying', [east]: 'Retrying', [west]: 'Retrying', [orphan]: 'Blocked' });
  const annotations = { 'pawl.dev/watcher-silent-since': silentSince };
  await controlPlane.client.patch(downKyma, { metadata: { annotations } }, { manager: 'test' });
});

describe('with Pawl running', () => doctorWithPawl(() => world, flags));

test('status lists trouble first, with a silent watcher flagged', async () => {
  const unreachable = {
    state: 'Retrying',
    status: 'Error',
    errorClass: 'Unreachable',
    since: expect.any(String),
  };
  expect(await json('--kind', 'kyma')).toMatchObject([
    { object: orphan, state: 'Blocked', errorClass: 'AccessSecretMissing' },
    { object: down, ...unreachable, watcherSilentSince: silentSince },
    { object: east, ...unreachable, error: expect.stringContaining('127.0.0.1') },
    { object: west, ...unreachable },
    { object: healthy, state: 'Succeeded', status: 'Ready' },
  ]);
});

test('status filters, and sums up the failures beside the table', async () => {
  const filters = ['--state=retrying', '--error=Unreachable', '-l', 'region in (eu)', '--newer-than=1h'];
  const { stdout, stderr } = await cli(['status', ...filters]);
  expect(stdout.match(/^\S+/gm)).toEqual(['OBJECT', east, west]);
  expect(stderr).toMatch(/Unreachable: 2 objects.*\n.*cannot reach.*\n.*east, .*west\n/);
});

test("status shows one object's steps, error and next action", async () => {
  const { stdout, failure } = await cli(['status', down]);
  expect(failure).toBeUndefined();
  expect(stdout).toMatch(/^Watcher: +silent since 2020-01-02/m);
  expect(stdout).toMatch(/^What to do: +Fix the cause/m);
  expect(stdout).toMatch(/ Retrying +\d+ +Unreachable: .*127\.0\.0\.1.*next attempt in \d+m/);
});

test('status shows the runs, with a warning, when the control plane cannot be read', async () => {
  expect(await cli(['status', '--kubeconfig', 'absent'])).toEqual({
    failure: undefined,
    stdout: expect.stringMatching(/down +Retrying .* Unreachable +\d+[sm] ago/),
    stderr: expect.stringContaining('warning'),
  });
});

test.each(['status', 'retry', 'cancel', 'history'])(
  '%s refuses an object that does not exist',
  async (command) => {
    const result = await cli([command, 'kyma/kcp-system/typo']);
    expect(result).toMatchObject({ failure: expect.stringContaining('typo does not exist') });
    await expect(runOf('kyma/kcp-system/typo')).rejects.toThrow('not found');
  },
);

test('cancel says when there is nothing to cancel', async () => {
  expect(await cli(['cancel', healthy])).toMatchObject({
    failure: expect.stringContaining('has no open run'),
  });
});

test('with no terminal and no --yes, a filter is counted and nothing is touched', async () => {
  expect(await cli(['cancel', '--error', 'Unreachable'])).toEqual({
    stdout: expect.stringContaining('This will cancel 3 objects'),
    stderr: '',
    failure: expect.stringContaining('Add --yes'),
  });
  expect(await stateOf(down)).toBe('Retrying');
});

test('labels that cannot be read select nothing', async () => {
  expect(await cli(['cancel', '-l', '!region', '--yes', '--kubeconfig', 'absent'])).toMatchObject({
    failure: expect.stringContaining('cannot tell what matches'),
  });
});

test('on a terminal, any answer but yes touches nothing', async () => {
  const session = converse(world, ['cancel', '--error', 'Unreachable'], { terminal: true });
  await session.shows('[y/N]');
  session.type('\n');
  expect(await session.ended).toBe(1);
  expect(await stateOf(down)).toBe('Retrying');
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
  const results = [
    await cli(['retry', down, '--reason', 'the VPN is back', '--kubeconfig', 'absent']),
    await cli(['retry', healthy]),
  ];
  expect(results).toMatchObject([
    { failure: undefined, stdout: expect.stringContaining('to retry now') },
    { failure: undefined, stdout: expect.stringContaining('Started a run') },
  ]);
  await eventually(async () => expect((await failing()).attempts).toBeGreaterThan(attempts));
  expect((await runOf(healthy)).runId).not.toBe(runId);
});

const reason = 'INC-7 "quoted" \u001b[2J [link](x)';

test('cancel returns once the object is held, and who and why show wherever the hold does', async () => {
  const colleague = converse(world, ['retry', '-l', 'region=us'], { terminal: true });
  await colleague.shows('[y/N]');
  expect(await cli(['cancel', down, '--reason', reason])).toMatchObject({
    failure: undefined,
    stdout: expect.stringContaining('Cancelled'),
  });
  expect(holdOf(await world.controlPlane.client.get(downKyma))).toMatchObject({ by: 'pawl', reason });
  await soon(async () =>
    expect(await world.progress(down)).toMatchObject({ state: 'Held', cancelled: { reason } }),
  );
  expect((await cli(['status', down])).stdout).toMatch(/^Cancelled by: +pawl: INC-7 "quoted" \\u001b/m);

  // What the Temporal UI shows as the run's current details.
  const { queryResult } = await world.temporal.client.workflowService.queryWorkflow({
    namespace: world.temporal.namespace,
    execution: { workflowId: down },
    query: { queryType: '__temporal_workflow_metadata' },
  });
  expect(Buffer.from(queryResult.payloads[0].data).toString()).toMatch(/Cancelled by.*pawl.*INC/s);

  // A retry that was listed before the hold leaves it in place.
  await soon(async () => expect(await stateOf(down)).toBe('Held'));
  colleague.type('y\n');
  expect(await colleague.ended).toBe(1);
  expect(colleague.output()).toContain(`${down} was not listed as held`);
});

test('a confirmed cancel holds what it can, reports the rest, and shows in a watch', async () => {
  await listed({ [down]: 'Held', [east]: 'Retrying', [west]: 'Retrying', [orphan]: 'Blocked' });
  const piped = converse(world, ['status', '--watch', '--state', 'Retrying,Blocked']);
  const screen = converse(world, ['status', '--watch', '--kind', 'kyma'], { terminal: true });
  const session = converse(world, ['cancel', '-l', 'region', '--reason', 'network work'], { terminal: true });
  await Promise.all([piped.shows(west), screen.shows('Unreachable: 2 objects'), session.shows('[y/N]')]);
  expect(session.output()).toMatch(/Leaving out 2 objects.*This will cancel 2 objects/s);

  await world.setAccess('west', world.simulated[1].kubeconfig);
  await soon(async () => expect((await runOf(west)).status.name).toBe('COMPLETED'));
  session.type('y\n');
  expect(await session.ended).toBe(1);
  expect(session.output()).toMatch(/1 cancelled and held.*could not cancel 1 of 2 objects: \S+west/s);

  await Promise.all([piped.shows(`Z  ${east}  `), screen.shows('cancelled by pawl: network work')]);
  screen.type('\x03');
  await Promise.all([piped.stop(), screen.ended]);
  expect(piped.output()).not.toContain('\x1b');
  expect(piped.output().match(/orphan/g)).toHaveLength(1);
});

test('a retry by filter releases holds', async () => {
  // The list may still show the cancelled run as open and held, before another has parked the object.
  await soon(async () => expect((await runOf(east)).status.name).toBe('RUNNING'));
  await listed({ [down]: 'Held', [east]: 'Held', [orphan]: 'Blocked' });
  expect(await cli(['retry', '--state', 'Held', '--yes', '--reason', 'work is over'])).toMatchObject({
    failure: undefined,
    stdout: expect.stringMatching(/retry 2 objects.*releases 2 holds.*2 told to retry now/s),
  });
  await listed({ [down]: 'Retrying', [east]: 'Retrying', [orphan]: 'Blocked' });
  expect(holdOf(await world.controlPlane.client.get(downKyma))).toBeUndefined();
});

describe('with no worker', () => {
  beforeAll(() => pawl.stop('SIGKILL'));

  test('status falls back on what Temporal has recorded', async () => {
    expect(await json(down)).toMatchObject({
      ...{ state: 'Retrying', errorClass: 'Unreachable', steps: [] },
      nextAction: expect.stringContaining('No worker answered'),
    });
  });

  test('failures are still grouped by cause, and a cause is a filter', async () => {
    const causes = await json('--by-cause');
    expect(causes).toMatchObject([
      {
        errorClass: 'Unreachable',
        count: 2,
        objects: [down, east],
        example: expect.stringContaining('reach'),
      },
      { errorClass: 'AccessSecretMissing', count: 1, objects: [orphan] },
    ]);
    expect(await json('--cause', causes[1].cause)).toMatchObject([{ object: orphan }]);
  });

  test('history lists each operation with its trigger, duration, outcome, and who asked for what', async () => {
    const { stdout } = await cli(['history', down, '-o', 'json']);
    expect(JSON.parse(stdout)).toMatchObject([
      {
        trigger: expect.any(String),
        open: true,
        outcome: 'Retrying',
        requests: [{ by: 'pawl', reason: 'work is over' }],
      },
      {
        ...{ trigger: expect.any(String), open: false, outcome: 'Cancelled', durationMs: expect.any(Number) },
        lastError: { errorClass: 'Unreachable' },
        requests: [
          { action: 'retry', by: expect.stringContaining('(local user)'), reason: 'the VPN is back' },
          { action: 'cancel', by: 'pawl', reason },
        ],
      },
    ]);
  });

  test('a freeze records the same name as a retry does', async () => {
    expect((await cli(['freeze'])).stdout).toMatch(/^Frozen by pawl since/);
    expect((await cli(['unfreeze'])).failure).toBeUndefined();
  });

  test('history shows a run that a retry began', async () => {
    const { stdout } = await cli(['history', healthy]);
    expect(stdout).toMatch(/ retry +pawl +[\d.]+m?s +Succeeded\n +retry at \S+ by pawl\n/);
  });
});
