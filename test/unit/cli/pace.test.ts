import { expect, test } from 'vitest';
import { atPace } from '../../../src/cli/fleet/pace.js';

test('calls are spaced out, and one that hangs holds up no other', async () => {
  const began = [];
  let release;
  const lastHasBegun = new Promise((resolve) => (release = resolve));
  const count = await atPace([1, 2, 3], 20, new AbortController().signal, async (item) => {
    began.push(performance.now());
    if (item === 3) release();
    await lastHasBegun;
  });
  expect(count).toBe(3);
  expect(began[2] - began[0]).toBeGreaterThan(90);
});

test('an interruption begins nothing more, and waits for what has begun', async () => {
  const stop = new AbortController();
  const ended = [];
  const count = await atPace([1, 2, 3], 100, stop.signal, async (item) => {
    if (item === 2) stop.abort();
    await new Promise(setImmediate);
    ended.push(item);
  });
  expect([count, ended]).toEqual([2, [1, 2]]);
});
