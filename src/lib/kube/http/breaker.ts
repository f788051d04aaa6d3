import { pause } from '../waiting.js';

const patienceMs = 1_000;

/** Keeps callers from each waiting out a whole deadline on a cluster that is known to hang. */
export class Breaker {
  private open = false;
  private round: Promise<void> | undefined;
  private slowProbeRunning = false;

  /** `probe` resolves if the server gives any answer in time. */
  constructor(
    private readonly probe: (timeoutMs: number) => Promise<unknown>,
    private readonly timeoutMs: number,
  ) {}

  trip(): void {
    this.open = true;
  }

  /** Answers within about a second. All who ask meanwhile share one probe. */
  async admits(): Promise<boolean> {
    if (!this.open) return true;
    this.round ??= Promise.race([this.runProbe(), pause(patienceMs)]).finally(() => (this.round = undefined));
    await this.round;
    return !this.open;
  }

  /**
   * One probe gets the whole deadline, so that a merely slow cluster recovers. It may be stuck on a dead
   * socket, so short ones go out beside it and find a revived cluster at once.
   */
  private async runProbe(): Promise<void> {
    const slow = !this.slowProbeRunning;
    this.slowProbeRunning = true;
    try {
      await this.probe(slow ? this.timeoutMs : patienceMs);
      this.open = false;
    } catch {
      // Still open; the callers say so.
    } finally {
      if (slow) this.slowProbeRunning = false;
    }
  }
}
