/** A token bucket that hands out turns in order. */
export class RateLimit {
  private tokens: number;
  private countedAt = performance.now();

  constructor(
    private readonly qps: number,
    private readonly burst: number,
  ) {
    this.tokens = burst;
  }

  /** Reserves a token and returns the wait for it. If that would exceed `maxWaitMs`, it reserves nothing. */
  reserve(maxWaitMs: number, now = performance.now()): number | undefined {
    this.tokens = Math.min(this.burst, this.tokens + (Math.max(0, now - this.countedAt) * this.qps) / 1000);
    this.countedAt = now;
    const waitMs = Math.max(0, ((1 - this.tokens) * 1000) / this.qps);
    if (waitMs > maxWaitMs) return undefined;
    this.tokens -= 1;
    return waitMs;
  }
}
