// No worker polls here, so a run that has been started holds its slot until the test ends it.
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { FleetDispatcher } from '../../../src/engine/dispatcher/dispatcher.js';
import { openRunOf } from '../../../src/engine/dispatcher/delivery.js';
import { untilIdle } from '../../../src/engine/temporal/idle.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { decode } from '../../support/histories.js';

let world: World;
beforeAll(async () => void (world = await startWorld({ runtimes: 0, crds: 'none', controllers: false })));
afterAll(() => world?.stop());

function startDispatcher() {
  const { client } = world.temporal;
  const namespace = crypto.randomUUID();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const dispatcher = new FleetDispatcher({
    ...{ client, taskQueue: namespace, slots: 2, signal: stop.signal },
    ...{ backoff: { baseMs: 100, maxMs: 100 }, log: pino({ enabled: false }) },
  });
  dispatcher.lead();
  const refOf = (name) => ({ kind: 'thing', namespace, name });
  const idOf = (name) => `thing/${namespace}/${name}`;
  const openAmong = async (names) =>
    (
      await Promise.all(names.map(async (name) => ((await openRunOf(client, idOf(name))) ? name : [])))
    ).flat();
  let edits = 0;
  return {
    dispatcher,
    refOf,
    observe(name, inputs, { converged = undefined, ...options } = {}) {
      const annotations = converged && { 'pawl.dev/converged': JSON.stringify(converged) };
      dispatcher.observe(refOf(name), { metadata: { name, annotations } }, inputs, options);
    },
    /** An edit is sent after them, so by the time it has a run, any other signal that was released has one too. */
    async expectOpen(names, wanted) {
      await eventually(async () => expect(await openAmong(wanted)).toEqual(wanted));
      const edit = `edit-${++edits}`;
      dispatcher.notify(refOf(edit), 'edited');
      await eventually(async () => expect(await openAmong([edit])).toEqual([edit]));
      expect(await openAmong(names)).toEqual(wanted);
    },
    end: (name) => client.workflow.getHandle(idOf(name)).terminate(),
    async signalsOf(name) {
      const { events } = await client.workflow.getHandle(idOf(name)).fetchHistory();
      return decode(events).flatMap(
        (event) => event.workflowExecutionSignaledEventAttributes?.input.payloads ?? [],
      );
    },
  };
}

const names = ['a', 'b', 'c', 'd', 'e'];

test('bulk signals take turns however often they are repeated, and an edit waits for none', async () => {
  const { dispatcher, refOf, expectOpen, end } = startDispatcher();
  for (let round = 0; round < 3; round++)
    for (const name of names) dispatcher.notify(refOf(name), 'the gate moved', { fleetWide: true });
  await expectOpen(names, ['a', 'b']);
  await end('a');
  await expectOpen(names, ['b', 'c']);
});

test('objects that are seen for the first time take turns, and one that has converged frees its slot', async () => {
  const { observe, expectOpen } = startDispatcher();
  observe('a', '1', { converged: { inputs: '1' } });
  for (const name of names.slice(1)) observe(name, '1');
  await expectOpen(names, ['b', 'c']);
  observe('b', '1', { converged: { inputs: '1' } });
  await expectOpen(names, ['b', 'c', 'd']);
});

test('what falls due, and what converged on older inputs, is signalled', async () => {
  const { observe, expectOpen } = startDispatcher();
  observe('a', '1', { converged: { inputs: '1', dueAt: new Date(Date.now() + 500).toISOString() } });
  observe('b', '1', { converged: { inputs: '1' } });
  observe('b', '1', { converged: { inputs: '0' } });
  observe('c', '1', { converged: { inputs: '1' } });
  await expectOpen(names, ['a', 'b']);
});

test('a signal vouches for a cache only if a change of inputs is its sole reason', async () => {
  const { dispatcher, refOf, observe, expectOpen, signalsOf } = startDispatcher();
  const converged = { inputs: '1' };
  for (const name of ['a', 'b']) observe(name, '1', { converged });
  dispatcher.notify(refOf('b'), 'watcher event');
  for (const inputs of ['2', '3']) for (const name of ['a', 'b']) observe(name, inputs, { converged });
  await expectOpen(names, ['a', 'b']);
  expect([await signalsOf('a'), await signalsOf('b')]).toEqual([
    [{ reason: 'changed', inputs: '3' }],
    [{ reason: 'watcher event' }],
  ]);
});

test('a run that Temporal has lost frees its slot, but not before its signal was taken', async () => {
  let asked = 0;
  await untilIdle(
    world.temporal.client,
    'thing/never/started',
    new AbortController().signal,
    () => ++asked > 1,
  );
  expect(asked).toBe(2);
});
