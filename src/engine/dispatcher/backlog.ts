export interface BacklogOptions {
  /** How many of the runs that it starts may be working at once. */
  slots: number;
  send(key: string): void;
  /** Resolves once the object's run is idle, or `finished` has aborted. */
  untilIdle(key: string, finished: AbortSignal): Promise<void>;
}

/** In the order in which they are served. */
const priorities = ['deadline', 'urgent', 'routine'] as const;
export type Priority = (typeof priorities)[number];

/**
 * Holds signals that come by the thousand, and releases them as runs finish. Sent at once, they would slow
 * every run until its requests missed their deadlines, and stand ahead of each later edit. However many changes
 * come, an object has one entry and no timer.
 */
export class Backlog {
  private readonly queues = priorities.map((priority) => ({ priority, keys: new Set<string>() }));
  private readonly delayed = new Map<string, number>();
  private readonly working = new Map<string, AbortController>();

  constructor(private readonly options: BacklogOptions) {}

  /** Whether its signal is waiting, or its run holds a slot. */
  has(key: string): boolean {
    return this.isQueued(key) || this.delayed.has(key) || this.working.has(key);
  }

  /** An object that is queued already can only move up. One that holds a slot needs no other. */
  add(key: string, priority: Priority = 'routine'): void {
    this.delayed.delete(key);
    if (this.working.has(key)) return this.options.send(key);
    const { keys } = this.queues.find((queue) => queue.priority === priority || queue.keys.has(key))!;
    if (!keys.has(key)) this.withdraw(key);
    keys.add(key);
    this.release();
  }

  /** Of two times the earlier counts, and the one signal serves both changes. */
  addAt(key: string, until: number): void {
    if (!this.isQueued(key) && until < (this.delayed.get(key) ?? Infinity)) this.delayed.set(key, until);
  }

  /** Queues the delayed signals whose time has come. */
  advanceTo(now: number): void {
    for (const [key, until] of this.delayed) if (until <= now) this.add(key);
  }

  /** It is being signalled for another reason, and one signal serves both. */
  withdraw(key: string): void {
    this.delayed.delete(key);
    for (const { keys } of this.queues) keys.delete(key);
  }

  finished(key: string): void {
    this.working.get(key)?.abort();
    if (this.working.delete(key)) this.release();
  }

  private isQueued(key: string): boolean {
    return this.queues.some(({ keys }) => keys.has(key));
  }

  private release(): void {
    while (this.working.size < this.options.slots) {
      const [key] = this.queues.find(({ keys }) => keys.size > 0)?.keys ?? [];
      if (!key) return;
      const slot = new AbortController();
      this.withdraw(key);
      this.working.set(key, slot);
      this.options.send(key);
      void this.options.untilIdle(key, slot.signal).finally(() => slot.signal.aborted || this.finished(key));
    }
  }
}
