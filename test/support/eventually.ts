import { vi } from 'vitest';

/** Calls `check` until it stops throwing, and answers its result. Assert inside it: `false` is a result. */
export const eventually = <T>(check: () => T | Promise<T>, { timeoutMs = 90_000, intervalMs = 200 } = {}) =>
  vi.waitFor(check, { timeout: timeoutMs, interval: intervalMs });
