import { setTimeout as sleep } from 'node:timers/promises';
import { UnreachableError } from '../../kube/errors.js';

const promptMs = 3000;

/**
 * Caps the slots that clusters can hold by not answering. A client's circuit breaker does that once its
 * cluster has missed a deadline; this covers the time before, when a whole region has just gone silent.
 */
export class SlowLane {
  private waiting = 0;

  constructor(private readonly places: number) {}

  /** A request that is given up on runs on to its deadline, and so still opens the breaker. */
  async admit<T>(request: Promise<T>): Promise<T> {
    const settled = request.then(
      () => true,
      () => true,
    );
    if (await Promise.race([settled, sleep(promptMs, false, { ref: false })])) return request;
    if (this.waiting >= this.places) {
      throw new UnreachableError(
        `no answer within ${promptMs / 1000} s, and too many clusters are slow to wait longer`,
      );
    }
    this.waiting += 1;
    return request.finally(() => (this.waiting -= 1));
  }
}
