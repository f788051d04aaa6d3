import { noLongerNeeded, pause } from '../../timing.js';

export interface Deadline {
  /** Call this when the request leaves the queue. */
  sent(): void;
  clear(): void;
}

type Expire = (why: string) => void;

const noAnswer = (ms: number): string => `no answer within ${ms / 1000} s`;

export function fixedDeadline(ms: number, expire: Expire): Deadline {
  const timer = setTimeout(() => expire(noAnswer(ms)), ms);
  return { sent: () => {}, clear: () => clearTimeout(timer) };
}

/**
 * A write may wait on admission webhooks for longer than a read takes. It is given that time only while the
 * cluster answers probes, so a cluster that hangs holds its callers no longer than it would on a read.
 */
export class WriteDeadlines {
  private answeredAt = -Infinity;
  private probing: Promise<boolean> | undefined;

  /** `probe` resolves if the server gives any answer in time. */
  constructor(
    private readonly probe: (timeoutMs: number) => Promise<unknown>,
    private readonly readTimeoutMs: number,
  ) {}

  noteAnswer(): void {
    this.answeredAt = performance.now();
  }

  start(ms: number, expire: Expire): Deadline {
    const cleared = new AbortController();
    let queued = true;
    const timer = setTimeout(() => {
      // A queued write gets more time as long as the writes ahead of it are being answered.
      if (queued && performance.now() - this.answeredAt < ms) timer.refresh();
      else expire(noAnswer(ms));
    }, ms);
    this.untilSilent(cleared.signal).then(
      () => expire(noAnswer(this.readTimeoutMs)),
      () => {},
    );
    return {
      sent() {
        if (queued && !cleared.signal.aborted) timer.refresh();
        queued = false;
      },
      clear() {
        clearTimeout(timer);
        cleared.abort(noLongerNeeded);
      },
    };
  }

  /** Resolves once the cluster stops answering probes, and rejects when the signal aborts. */
  private async untilSilent(signal: AbortSignal): Promise<void> {
    const halfMs = Math.ceil(this.readTimeoutMs / 2);
    await pause(halfMs, signal);
    for (let alive = true; alive;) [alive] = await Promise.all([this.answers(halfMs), pause(halfMs, signal)]);
    signal.throwIfAborted();
  }

  /** All the writes that are waiting share one probe. */
  private answers(timeoutMs: number): Promise<boolean> {
    return (this.probing ??= this.probe(timeoutMs)
      .then(
        () => true,
        () => false,
      )
      .finally(() => (this.probing = undefined)));
  }
}
