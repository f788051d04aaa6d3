export interface BacklogOptions {
  /** How many of the runs that it starts may be at work at once. */
  places: number;
  /** Signals an object, and resolves once its run is at rest or `finished` has aborted. */
  run(key: string, reason: string, finished: AbortSignal): Promise<void>;
}

/**
 * Holds signals that come by the thousand, and releases them as runs finish. Sent at once, they would slow
 * every run until its requests missed their deadlines, and stand ahead of each later edit.
 */
export class Backlog {
  private readonly first = new Map<string, string>();
  private readonly rest = new Map<string, string>();
  private readonly working = new Map<AbortController, string>();

  constructor(private readonly options: BacklogOptions) {}

  /** Whether it waits for its turn, or is having it. */
  has(key: string): boolean {
    return this.first.has(key) || this.rest.has(key) || [...this.working.values()].includes(key);
  }

  add(key: string, reason: string, { first = false } = {}): void {
    if (first) this.rest.delete(key);
    (first || this.first.has(key) ? this.first : this.rest).set(key, reason);
    this.release();
  }

  /** It is being signalled for another reason, and one signal serves both. */
  withdraw(key: string): void {
    this.first.delete(key);
    this.rest.delete(key);
  }

  finished(key: string): void {
    for (const [place, holder] of this.working) if (holder === key) place.abort();
  }

  private release(): void {
    while (this.working.size < this.options.places) {
      const [next] = this.first.size > 0 ? this.first : this.rest;
      if (!next) return;
      const [key, reason] = next;
      const place = new AbortController();
      this.withdraw(key);
      this.working.set(place, key);
      void this.options.run(key, reason, place.signal).finally(() => {
        this.working.delete(place);
        this.release();
      });
    }
  }
}
