import { pause } from '../../timing.js';

const patienceMs = 1_000;

/** A circuit breaker: once a cluster is known to hang, callers fail fast instead of each timing out. */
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

  /** Resolves within about a second. Concurrent callers share one probe. */
  async admits(): Promise<boolean> {
    if (!this.open) return true;
    this.round ??= Promise.race([this.runProbe(), pause(patienceMs)]).finally(() => (this.round = undefined));
    await this.round;
    return !this.open;
  }

  /**
   * One probe gets the full timeout, so that a merely slow cluster can recover. That probe may be stuck on a
   * dead socket, so short probes run alongside it and notice a recovered cluster at once.
   */
  private async runProbe(): Promise<void> {
    const slow = !this.slowProbeRunning;
    this.slowProbeRunning = true;
    try {
      await this.probe(slow ? this.timeoutMs : patienceMs);
      this.open = false;
    } catch {
      // The breaker stays open, and the callers report the failure.
    } finally {
      if (slow) this.slowProbeRunning = false;
    }
  }
}
