import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createCoalescer } from '../../../src/engine/dispatcher/coalescer.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function coalescerOver(answer: () => boolean | Promise<boolean> = () => true) {
  const sent: string[] = [];
  const send = async (key, reason) => (sent.push(`${key} ${reason}`), answer());
  return { sent, enqueue: createCoalescer({ send, signal: new AbortController().signal }) };
}

test('1,000 events in ten seconds are a handful of sends, the last after the last event', async () => {
  const { sent, enqueue } = coalescerOver();
  for (let event = 1; event <= 1000; event++) {
    enqueue('a', String(event));
    await vi.advanceTimersByTimeAsync(10);
  }
  await vi.runAllTimersAsync();
  expect(sent.length).toBeLessThanOrEqual(6);
  expect(sent.at(-1)).toBe('a 1000');
});

test('a key stays dirty until it is accepted, and holds up no other', async () => {
  let up = false;
  const { sent, enqueue } = coalescerOver(() => up || sent.at(-1) === 'b edit');
  enqueue('a', 'edit');
  enqueue('b', 'edit');
  await vi.advanceTimersByTimeAsync(2500);
  up = true;
  await vi.runAllTimersAsync();
  expect(sent).toEqual(['a edit', 'b edit', 'a edit', 'a edit', 'a edit']);
});

test('an event during a send is sent after it', async () => {
  const { sent, enqueue } = coalescerOver(() => new Promise((resolve) => setTimeout(resolve, 5000, true)));
  enqueue('a', 'first');
  await vi.advanceTimersByTimeAsync(1000);
  enqueue('a', 'second');
  await vi.runAllTimersAsync();
  expect(sent).toEqual(['a first', 'a second']);
});
