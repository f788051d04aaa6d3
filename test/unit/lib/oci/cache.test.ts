import { expect, test } from 'vitest';
import { PullCache } from '../../../../src/lib/oci/cache.js';

const pulled = (value, bytes) => async () => ({ value, bytes });

test('the least recently used content goes once the bytes are used up', async () => {
  const cache = new PullCache({ maxBytes: 10 });
  for (const key of ['a', 'b', 'a', 'c']) await cache.get(key, pulled(key, 4));
  expect(await cache.get('huge', pulled('huge', 11))).toBe('huge');
  expect(['a', 'b', 'c', 'huge'].map((key) => cache.peek(key))).toEqual(['a', undefined, 'c', undefined]);
});

test('a failure is not kept', async () => {
  const cache = new PullCache({ maxBytes: 10 });
  await expect(cache.get('a', () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  expect(await cache.get('a', pulled('up', 1))).toBe('up');
});

test('a cancelled caller stops waiting, and the pull goes on for the others', async () => {
  const cancellation = new AbortController();
  const signals = [cancellation.signal];
  const cache = new PullCache({ maxBytes: 10, signal: () => signals.pop() });
  let finish;
  const first = cache.get('a', () => new Promise((resolve) => (finish = resolve)));
  const second = cache.get('a', pulled('pulled again', 1));
  cancellation.abort(new Error('cancelled'));
  await expect(first).rejects.toThrow('cancelled');
  finish({ value: 'shared', bytes: 1 });
  expect(await second).toBe('shared');
});
