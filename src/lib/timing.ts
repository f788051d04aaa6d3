import { setMaxListeners } from 'node:events';

/** An abort with no reason makes an exception with a stack, which is costly for every request. */
export const noLongerNeeded = new Error('no longer needed');

/** Stops waiting when the signal aborts, throwing its reason. The work itself carries on. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  let unsubscribe = (): void => {};
  const stopped = new Promise<never>((_, reject) => {
    unsubscribe = onAbort(signal, reject);
  });
  try {
    return await Promise.race([stopped, work]);
  } finally {
    unsubscribe();
  }
}

/** Calls back on abort, or at once if the signal has already aborted. Returns an unsubscribe function. */
export function onAbort(signal: AbortSignal | undefined, callback: (reason: unknown) => void): () => void {
  if (!signal) return () => {};
  const listener = (): void => callback(signal.reason);
  // All of an activity's requests share one signal, so Node's warning about a listener leak would be wrong.
  setMaxListeners(0, signal);
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

/** Sleeps. Unlike Node's own sleep, it throws the signal's reason on abort, not an AbortError. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const elapsed = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  await unlessAborted(elapsed, signal).finally(() => clearTimeout(timer));
}

/** Sleeps, and wakes early without failing when the signal aborts. */
export const sleepUnlessAborted = (ms: number, signal: AbortSignal): Promise<void> =>
  pause(ms, signal).catch(() => undefined);

export const aborted = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => onAbort(signal, () => resolve()));

/** The longest delay that Node supports. A longer timer fires immediately. */
export const longestTimerMs = 2 ** 31 - 1;

/** The work's result, or `late()` if it takes longer than `ms`. The work itself is not stopped. */
export async function within<T>(ms: number, work: Promise<T>, late: () => T): Promise<T> {
  const finished = new AbortController();
  const timer = pause(Math.min(ms, longestTimerMs), finished.signal).then(late);
  try {
    return await Promise.race([work, timer]);
  } finally {
    finished.abort(noLongerNeeded);
  }
}
