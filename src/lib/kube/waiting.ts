import { setMaxListeners } from 'node:events';

/** Stops waiting when the signal aborts, throwing its reason. The work itself carries on. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  let unsubscribe = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    unsubscribe = onAbort(signal, reject);
  });
  try {
    return await Promise.race([aborted, work]);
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
