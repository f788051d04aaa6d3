/** How many signalled objects may be waiting for their run to plan. */
const places = 16;
/** A run that has not planned by then, as for an unreachable cluster, gives up its place. */
const longestHoldMs = 5000;

/**
 * Holds the signals of a change that reaches the whole fleet, and releases them as fast as workers take them
 * up. In Temporal's queues, which are first come, first served, they would be ahead of every later edit.
 */
export class Backlog {
  private readonly waiting = new Map<string, string>();
  private readonly released = new Map<string, NodeJS.Timeout>();

  constructor(private readonly send: (key: string, reason: string) => void) {}

  has(key: string): boolean {
    return this.waiting.has(key);
  }

  add(key: string, reason: string): void {
    this.waiting.set(key, reason);
    this.release();
  }

  /** It is being signalled for another reason, and one signal serves both. */
  withdraw(key: string): void {
    this.waiting.delete(key);
  }

  /** Its run has planned. */
  takenUp(key: string): void {
    clearTimeout(this.released.get(key));
    if (this.released.delete(key)) this.release();
  }

  private release(): void {
    for (const [key, reason] of this.waiting) {
      if (this.released.size >= places) return;
      this.waiting.delete(key);
      clearTimeout(this.released.get(key));
      this.released.set(key, setTimeout(() => this.takenUp(key), longestHoldMs).unref());
      this.send(key, reason);
    }
  }
}
