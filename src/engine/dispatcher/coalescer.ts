import pLimit from 'p-limit';

export interface CoalescerOptions {
  /** Delivers one key. Until it resolves true, the key stays dirty. */
  send(key: string, reason: string): Promise<boolean>;
  signal: AbortSignal;
}

/** Lets the events of one edit, or of one `kubectl apply`, arrive together. */
const gatherMs = 20;
/** A key sent less than this long ago is busy, and waits for a lull. */
const busyMs = 2000;
const lullMs = 300;
const longestHoldMs = 10_000;
const retryMs = 1000;

interface Entry {
  /** Set while the key is dirty. */
  reason?: string;
  dirtySince: number;
  /** Sends in a row that each came while the key was busy. */
  streak: number;
  sending: boolean;
  timer?: NodeJS.Timeout;
}

/** Turns any number of events for a key into a few sends, the last of which follows the last event. */
export function createCoalescer({ send, signal }: CoalescerOptions): (key: string, reason: string) => void {
  const entries = new Map<string, Entry>();
  const limited = pLimit(16);

  function schedule(entry: Entry, ms: number, then: () => void): void {
    clearTimeout(entry.timer);
    entry.timer = setTimeout(() => signal.aborted || then(), ms).unref();
  }

  function scheduleSend(key: string, entry: Entry): void {
    // A key that never goes quiet is still sent, at growing intervals.
    const holdMs = entry.streak === 0 ? gatherMs : Math.min(1000 * 2 ** (entry.streak - 1), longestHoldMs);
    const ms = Math.max(0, Math.min(lullMs, entry.dirtySince + holdMs - Date.now()));
    schedule(entry, ms, () => void flush(key, entry));
  }

  async function flush(key: string, entry: Entry): Promise<void> {
    entry.sending = true;
    const accepted = await limited(async () => {
      const reason = entry.reason ?? '';
      entry.reason = undefined;
      const accepted = !signal.aborted && (await send(key, reason));
      if (!accepted) entry.reason ??= reason;
      return accepted;
    });
    if (!accepted) return schedule(entry, retryMs, () => void flush(key, entry));
    entry.sending = false;
    entry.streak += 1;
    if (entry.reason === undefined) schedule(entry, busyMs, () => entries.delete(key));
    else scheduleSend(key, entry);
  }

  return (key, reason) => {
    const entry = entries.get(key) ?? { dirtySince: 0, streak: 0, sending: false };
    entries.set(key, entry);
    if (entry.reason === undefined) entry.dirtySince = Date.now();
    entry.reason = reason;
    if (!entry.sending) scheduleSend(key, entry);
  };
}
