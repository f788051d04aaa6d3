// Runs that no worker of this build can move on: a later build's, and those whose workflow task keeps failing.
import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startChild } from '../../../src/sandbox/host/child.js';
import { envOf, isolatedEnv, pawlBin } from '../../../src/sandbox/pawl-process.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { buildOf } from '../../../src/engine/temporal/builds.js';
import { kymaIn } from '../../support/kyma.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';

const dist = dirname(dirname(pawlBin));
const flags = { 'enable-kcp-watcher': false, 'kyma-requeue-success-interval': noSweep };
const otherBuild = 'build-other';
const stuck = 'kyma/kcp-system/stuck';
let world: World;
let thisBuild;
let worker;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 1 });
  thisBuild = (await import(join(dist, 'engine/build-id.js'))).buildId;
});
afterAll(() => world?.stop());

const describeRun = (workflowId, runId?) =>
  world.temporal.client.workflow.getHandle(workflowId, runId).describe();
const blockedIn = (build, workflowId = stuck) =>
  eventually(async () => {
    const run = await describeRun(workflowId);
    expect([buildOf(run), run.status.name, run.searchAttributes.PawlState]).toEqual([
      build,
      'RUNNING',
      ['Blocked'],
    ]);
    return run.runId;
  });

/** The same code under another build's name, so that only the name can keep the two apart. */
async function startOtherWorker() {
  const copy = join(world.dir, 'other');
  await cp(dist, join(copy, 'dist'), { recursive: true });
  for (const name of ['node_modules', 'package.json'])
    await symlink(join(dist, '..', name), join(copy, name));
  for (const file of ['engine/build-id.js', 'workflow-bundle.js']) {
    const path = join(copy, 'dist', file);
    await writeFile(path, (await readFile(path, 'utf8')).replaceAll(thisBuild, otherBuild));
  }
  const closed = { 'metrics-bind-address': '0', 'health-probe-bind-address': '0' };
  const child = startChild({
    command: process.execPath,
    args: [join(copy, 'dist/cli/main.js'), 'worker', ...flagsOf({ ...world.runFlags, ...flags, ...closed })],
    env: { ...isolatedEnv(), ...envOf(world) },
    logFile: world.logFile('other-worker'),
  });
  world.onStop(() => child.stop());
  return child;
}

/** An argument that workflow code throws on. The short timeout hastens the attempts. */
const startBroken = (type, workflowId, options) =>
  world.temporal.client.workflow.start(type, {
    workflowId,
    taskQueue: 'pawl',
    workflowTaskTimeout: '2s',
    ...options,
  });
const brokenRecords = () => ({ args: [{ build: thisBuild, stepRecords: {} }] });

test("in a rolling upgrade the old build's run is replaced, once a new worker is there to take over", async () => {
  const other = await startOtherWorker();
  await world.addKyma('stuck');
  await world.startPawl({ command: 'starter', flags });
  const old = await blockedIn(otherBuild);
  // The starter reopens a terminated run in the same check that would replace the other.
  await world.addKyma('witness');
  const witness = await blockedIn(otherBuild, 'kyma/kcp-system/witness');
  await world.temporal.client.workflow.getHandle('kyma/kcp-system/witness').terminate();
  await eventually(async () =>
    expect((await describeRun('kyma/kcp-system/witness')).runId).not.toBe(witness),
  );
  expect(await blockedIn(otherBuild)).toBe(old);

  worker = await world.startPawl({ command: 'worker', flags });
  await eventually(async () => expect((await describeRun(stuck, old)).status.name).toBe('TERMINATED'));
  await other.stop();
  await blockedIn(thisBuild);
  const [{ events }] = await world.histories(stuck);
  const workers = events.flatMap((event) => event.workflowTaskCompletedEventAttributes?.identity ?? []);
  expect(workers.filter((identity) => !identity.endsWith(otherBuild))).toEqual([]);
});

describe.concurrent('after a restart of the same build', () => {
  let kept;
  beforeAll(async () => {
    kept = await blockedIn(thisBuild);
    await worker.stop();
    await world.startPawl({ command: 'worker', flags });
  });

  test('a run whose workflow task keeps failing is replaced, and the others are not', async () => {
    const broken = await startBroken('kyma', 'kyma/kcp-system/gone', brokenRecords());
    await eventually(async () =>
      expect((await describeRun(broken.workflowId)).status.name).toBe('COMPLETED'),
    );
    const history = await world.pawl(['history', broken.workflowId, '-o', 'json']);
    expect(JSON.parse(history.stdout)).toMatchObject([
      { outcome: 'Succeeded', trigger: expect.stringContaining('kept failing') },
      { outcome: 'Terminated', runId: broken.firstExecutionRunId },
    ]);
    expect(await blockedIn(thisBuild)).toBe(kept);
  });

  test('if replacing has not helped before, the next run shows an error and backs off first', async () => {
    const { workflowId } = await startBroken('kyma', 'kyma/kcp-system/again', {
      ...brokenRecords(),
      memo: { taskFailures: 1 },
    });
    await eventually(async () => expect((await describeRun(workflowId)).status.name).toBe('COMPLETED'));
    expect((await describeRun(workflowId)).memo).toMatchObject({
      taskFailures: 2,
      lastError: { errorClass: 'Internal', message: expect.stringContaining('its last 2 runs kept failing') },
    });
    expect((await world.progress(workflowId)).steps[0]).toMatchObject({ id: 'plan', attempts: 2 });
  });

  test("a sweep whose task keeps failing is ended, since it would block its schedule's next", async () => {
    const { workflowId } = await startBroken('sweep', 'a-sweep', { args: [] });
    await eventually(async () => expect((await describeRun(workflowId)).status.name).toBe('TERMINATED'));
  });

  test('names too long for a payload block the run where people see it, and mending them is enough', async () => {
    const kyma = kymaIn(world, 'wordy', world.simulated[0]);
    await world.addKyma('wordy', world.simulated[0]);
    await kyma.converges();
    const names = Array.from({ length: 150 }, (_, index) => `m${index}`.padEnd(6000, 'x'));
    await kyma.enable(...names);
    await world.pawl(['retry', kyma.workflowId]);
    await eventually(async () => expect(await kyma.progress()).toMatchObject({ state: 'Blocked' }));
    await eventually(async () => expect((await kyma.read()).status.state).toMatch(/Error|Warning/));
    await kyma.disable(...names);
    await world.pawl(['retry', kyma.workflowId]);
    await kyma.converges();
  });
});
