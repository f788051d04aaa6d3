import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps, and wakes early without failing when the signal aborts. */
export const sleepUnlessAborted = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => undefined);

export const aborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });

/** The longest delay that Node supports. A longer timer fires immediately. */
export const longestTimerMs = 2 ** 31 - 1;

/** The work's result, or `late()` if it takes longer than `ms`. The work itself is not stopped. */
export async function within<T>(ms: number, work: Promise<T>, late: () => T): Promise<T> {
  const finished = new AbortController();
  const timer = sleep(Math.min(ms, longestTimerMs), undefined, { signal: finished.signal }).then(late);
  try {
    return await Promise.race([work, timer]);
  } finally {
    finished.abort();
  }
}
