export interface BacklogOptions {
  /** How many of the runs that it starts may be at work at once. */
  slots: number;
  /** Signals an object, and resolves once its run is at rest or `finished` has aborted. */
  run(key: string, reason: string, finished: AbortSignal): Promise<void>;
}

/** In the order in which they are served. */
const ranks = ['deadline', 'urgent', 'routine'] as const;
type Rank = (typeof ranks)[number];

/**
 * Holds signals that come by the thousand, and releases them as runs finish. Sent at once, they would slow
 * every run until its requests missed their deadlines, and stand ahead of each later edit.
 */
export class Backlog {
  private readonly queues = ranks.map((rank) => ({ rank, reasons: new Map<string, string>() }));
  private readonly working = new Map<AbortController, string>();

  constructor(private readonly options: BacklogOptions) {}

  /** Whether it waits for its turn, or is having it. */
  has(key: string): boolean {
    return this.queues.some(({ reasons }) => reasons.has(key)) || this.isWorking(key);
  }

  isWorking(key: string): boolean {
    return [...this.working.values()].includes(key);
  }

  /** An object that is waiting already can only move up. */
  add(key: string, reason: string, rank: Rank = 'routine'): void {
    const { reasons } = this.queues.find((queue) => queue.rank === rank || queue.reasons.has(key))!;
    if (!reasons.has(key)) this.withdraw(key);
    reasons.set(key, reason);
    this.release();
  }

  /** It is being signalled for another reason, and one signal serves both. */
  withdraw(key: string): void {
    for (const { reasons } of this.queues) reasons.delete(key);
  }

  finished(key: string): void {
    for (const [slot, holder] of this.working) if (holder === key) slot.abort();
  }

  private release(): void {
    while (this.working.size < this.options.slots) {
      const [next] = this.queues.find(({ reasons }) => reasons.size > 0)?.reasons ?? [];
      if (!next) return;
      const [key, reason] = next;
      const slot = new AbortController();
      this.withdraw(key);
      this.working.set(slot, key);
      void this.options.run(key, reason, slot.signal).finally(() => {
        this.working.delete(slot);
        this.release();
      });
    }
  }
}
