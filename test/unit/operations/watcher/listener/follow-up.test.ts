import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createFollowUp } from '../../../../../src/operations/watcher/listener/follow-up.js';

const ref = { kind: 'kyma', namespace: 'kcp-system', name: 'a' };

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

/** When the Kyma is notified, in milliseconds, if events come at the given times. */
async function notificationsFor(look, eventTimes = [0]) {
  const times = [];
  const dispatcher = { notify: () => times.push(Date.now()) };
  const followUp = createFollowUp({ dispatcher, look, signal: new AbortController().signal });
  for (const time of eventTimes) setTimeout(() => followUp(ref), time);
  await vi.runAllTimersAsync();
  return times;
}

const storedAt = (time) => async () => (Date.now() < time ? 'old' : 'new');

test('a change that is stored at once costs one pass', async () => {
  expect(await notificationsFor(storedAt(10))).toEqual([30]);
});

test.each([100, 2000, 14_000, 30_000])('a change stored after %i ms gets a pass within 3 s', async (time) => {
  const [, second, ...more] = await notificationsFor(storedAt(time));
  expect(second).toBeGreaterThanOrEqual(time);
  expect(second).toBeLessThanOrEqual(time + 3000);
  expect(more).toEqual([]);
});

test.each([
  ['there is no way to look', undefined],
  ['looking fails', () => Promise.reject(new Error('unreachable'))],
  ['looking hangs', () => new Promise(() => {})],
])('when %s, a few passes cover the whole admission limit', async (_, look) => {
  const times = await notificationsFor(look);
  expect(times[0]).toBeLessThan(1000);
  expect(times.at(-1)).toBeGreaterThan(30_000);
  expect(times.length).toBeLessThanOrEqual(7);
});

test('a burst leaves one follow-up, which counts from its last event', async () => {
  const burst = Array.from({ length: 1000 }, (_, index) => index * 5);
  const look = vi.fn(storedAt(34_000));
  const times = await notificationsFor(look, burst);
  expect(times.filter((time) => time > 6000)).toEqual([expect.toSatisfy((time) => time >= 34_000)]);
  expect(look.mock.calls.length).toBeLessThan(200);
});
