import { setImmediate as turn } from 'node:timers/promises';
import { beforeEach, expect, test } from 'vitest';
import { aborted } from '../../../src/lib/timing.js';
import { Backlog } from '../../../src/engine/dispatcher/backlog.js';

let sent;
let backlog;
beforeEach(() => {
  sent = [];
  backlog = new Backlog({
    slots: 4,
    send: (key) => sent.push(key),
    untilIdle: (_key, finished) => aborted(finished),
  });
  for (let index = 0; index < 20; index++) backlog.add(`k${index}`);
});

async function finishAll() {
  for (let index = 0; index < sent.length; index++) {
    backlog.finished(sent[index]);
    await turn();
  }
}

test('a signal is released for each run that finishes', async () => {
  expect(sent).toEqual(['k0', 'k1', 'k2', 'k3']);
  for (const key of ['k3', 'k3', 'k15']) backlog.finished(key);
  await turn();
  expect(sent.slice(4)).toEqual(['k4']);
});

test('it answers for an object until its run has finished, so that nobody signals it twice', async () => {
  backlog.finished('k0');
  await turn();
  expect(['k0', 'k1', 'k19'].map((key) => backlog.has(key))).toEqual([false, true, true]);
});

test('a new or stuck object goes ahead of the fleet, and stays there', async () => {
  backlog.add('k12', 'urgent');
  backlog.add('new', 'urgent');
  backlog.add('new');
  await finishAll();
  expect(sent.slice(4, 7)).toEqual(['k12', 'new', 'k4']);
  expect(sent).toHaveLength(21);
});

test('a cluster that a rollout is waiting for goes ahead of new and stuck ones', async () => {
  backlog.add('new', 'urgent');
  backlog.add('k12', 'deadline');
  backlog.add('k12', 'urgent');
  await finishAll();
  expect(sent.slice(4, 7)).toEqual(['k12', 'new', 'k4']);
  expect(sent).toHaveLength(21);
});

test('an object is signalled once for two changes, and not at all if an edit has overtaken them', async () => {
  backlog.add('k10');
  backlog.withdraw('k11');
  await finishAll();
  expect(sent.filter((key) => ['k10', 'k11'].includes(key))).toEqual(['k10']);
});

test('a run that holds a slot is signalled at once, and takes no second slot', () => {
  backlog.add('k0');
  backlog.finished('k1');
  expect(sent.slice(4)).toEqual(['k0', 'k4']);
});

test('of several delayed signals the earliest is sent, once', async () => {
  await finishAll();
  for (const until of [300, 100, 200]) backlog.addAt('k0', until);
  backlog.advanceTo(99);
  expect([sent.length, backlog.has('k0')]).toEqual([20, true]);
  backlog.advanceTo(100);
  backlog.advanceTo(300);
  expect(sent.slice(20)).toEqual(['k0']);
});
