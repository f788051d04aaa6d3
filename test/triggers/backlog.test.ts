import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Backlog } from '../../src/triggers/backlog.js';

let sent;
let backlog;
beforeEach(() => {
  vi.useFakeTimers();
  sent = [];
  backlog = new Backlog((key) => sent.push(key));
  for (let index = 0; index < 100; index++) backlog.add(`k${index}`, 'changed');
});
afterEach(() => vi.useRealTimers());

test('a signal is released for each run that plans', () => {
  expect(sent).toHaveLength(16);
  for (const key of ['k3', 'k3', 'k50']) backlog.takenUp(key);
  expect(sent.slice(16)).toEqual(['k16']);
});

test('runs that never plan delay the rest, and lose none of it', () => {
  vi.advanceTimersByTime(5000);
  expect(sent).toHaveLength(32);
  vi.runAllTimers();
  expect(new Set(sent).size).toBe(100);
});

test('an object is signalled once for two changes, and not at all if an edit has overtaken them', () => {
  backlog.add('k40', 'changed again');
  backlog.withdraw('k41');
  vi.runAllTimers();
  expect(sent.filter((key) => ['k40', 'k41'].includes(key))).toEqual(['k40']);
});
