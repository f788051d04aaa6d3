// Each case catches a run at one write, and cancels it there. The API servers are make-believe.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { holdOf } from '../../../src/engine/annotations.js';
import { requestsOf } from '../../../src/operations/shoot/rules/requests.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { cancelAt, startGate, staysHeld } from '../../support/gate.js';
import { startWorld, type World } from '../../support/index.js';
import { shootIn, type TestShoot } from '../../support/shoots.js';

let world: World;
let gate: Awaited<ReturnType<typeof startGate>>;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['shoots'] });
  gate = await startGate(world.controlPlane);
  const pawl = await world.startPawl({ flags: { 'enable-kcp-watcher': false } });
  await pawl.ready;
});
afterAll(async () => {
  await gate?.stop();
  await world?.stop();
});

/** The first step writes this Event once it has changed the Shoot, and does so even if it is cancelled. */
const atStartEvent = ({ name }: TestShoot) =>
  gate.hold(({ object }) => object?.regarding?.name === name && object.reason === 'Reconciling');

const atRemovalOf = (annotation: string, { name }: TestShoot) =>
  gate.hold(
    (request) =>
      request.name === name &&
      !!request.oldObject?.metadata.annotations?.[annotation] &&
      !request.object?.metadata.annotations?.[annotation],
  );

/** A shoot that never finishes, cancelled just after Pawl has written its defaults into the spec. */
async function cancelledAtOnce(name: string, meanwhile?: (shoot: TestShoot) => Promise<unknown>) {
  const shoot = shootIn(world, name);
  const write = atStartEvent(shoot);
  await shoot.create({ extensions: [{ type: 'audit' }] }, { [shootFaults.slow]: 'Extension' });
  const runId = await cancelAt(world, shoot.workflowId, write, async () => {
    expect((await shoot.get()).metadata.generation).toBe(2);
    await meanwhile?.(shoot);
  });
  return { shoot, runId };
}

test.concurrent.for([
  {
    name: 'seen',
    when: 'before it has released the hold',
    at: (shoot) => atRemovalOf('pawl.dev/hold', shoot),
  },
  {
    name: 'planned',
    when: 'once it is planned from',
    at: (shoot) => atRemovalOf('gardener.cloud/operation', shoot),
  },
  { name: 'consumed', when: 'once it is consumed', at: atStartEvent },
])('a cancel that follows a retry annotation holds, $when', async ({ name, at }) => {
  const { shoot, runId } = await cancelledAtOnce(name);
  await staysHeld(world, shoot.workflowId, runId);

  const write = at(shoot);
  await shoot.request('retry');
  await staysHeld(world, shoot.workflowId, await cancelAt(world, shoot.workflowId, write));
  expect(requestsOf(await shoot.inState('Aborted'))).toEqual([]);

  await shoot.request('retry');
  expect(holdOf(await shoot.inState('Processing'))).toBeUndefined();
});

test.concurrent('a retry by filter leaves a hold that is about to be recorded', async () => {
  const { shoot, runId } = await cancelledAtOnce('bulk', async (shoot) => {
    await shoot.patch({ metadata: { labels: { bulk: 'yes' } } });
    const { stdout } = await world.pawl(['retry', '-l', 'bulk', '--yes']);
    expect(stdout).toContain('1 told to retry now');
  });
  await staysHeld(world, shoot.workflowId, runId);
});

test.concurrent.for([
  { name: 'edited', by: 'a new spec', act: (shoot) => shoot.patch({ spec: { purpose: 'development' } }) },
  { name: 'named', by: 'a retry of the one shoot', act: (shoot) => world.pawl(['retry', shoot.workflowId]) },
])('$by during the cancellation releases the hold', async ({ name, act }) => {
  const { shoot, runId } = await cancelledAtOnce(name, act);
  await expect(world.temporal.client.workflow.result(shoot.workflowId, runId)).rejects.toThrow(/cancel/i);
  expect(holdOf(await shoot.inState('Processing'))).toBeUndefined();
});

test.concurrent('an explicit hold outlasts a new spec, and the operation goes on at its expiry', async () => {
  const { shoot, runId } = await cancelledAtOnce('timed');
  await staysHeld(world, shoot.workflowId, runId);
  expect(await world.pawl(['hold', shoot.workflowId, '--for', '5s'])).toMatchObject({ code: 0 });
  await shoot.patch({ spec: { purpose: 'development' } });
  const until = Date.parse(holdOf(await shoot.get())?.until ?? '');
  expect(holdOf(await shoot.inState('Processing'))).toBeUndefined();
  expect(Date.now()).toBeGreaterThanOrEqual(until);
});
