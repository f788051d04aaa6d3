import { isConflict } from './kube/errors.js';
import { messageOf } from './errors.js';
import type { Logger } from './log.js';

export interface ControlLoop {
  /** Asks for a pass over one key, now or after a delay. Keys never have two passes at once. */
  wake(key: string, afterMs?: number): void;
}

/** The loop of a small controller: passes are coalesced by key, and one that fails is tried again. */
export function controlLoop(
  pass: (key: string) => Promise<void>,
  { signal, log, retryMs = 500 }: { signal: AbortSignal; log: Logger; retryMs?: number },
): ControlLoop {
  const running = new Set<string>();
  const wanted = new Set<string>();
  const timers = new Map<string, NodeJS.Timeout>();

  async function drain(key: string): Promise<void> {
    running.add(key);
    while (wanted.delete(key) && !signal.aborted) {
      await pass(key).catch((error: unknown) => {
        if (!isConflict(error)) log.warn({ key, error: messageOf(error) }, 'a pass failed');
        wake(key, retryMs);
      });
    }
    running.delete(key);
  }

  function wake(key: string, afterMs = 0): void {
    // A pass asks again for whatever later one it needs.
    clearTimeout(timers.get(key));
    timers.delete(key);
    if (afterMs > 0) {
      timers.set(key, setTimeout(wake, Math.min(afterMs, 3600_000), key).unref());
      return;
    }
    wanted.add(key);
    if (!running.has(key)) void drain(key);
  }

  return { wake };
}
