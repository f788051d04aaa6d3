import { setTimeout as sleep } from 'node:timers/promises';
import { UnreachableError } from '../../lib/kube/errors.js';
import { whileIdle } from './heartbeat.js';

const idleAfterMs = 750;
const promptMs = 3000;

const settlesWithin = (request: Promise<unknown>, ms: number): Promise<boolean> =>
  Promise.race([Promise.allSettled([request]).then(() => true), sleep(ms, false, { ref: false })]);

/**
 * Caps the slots that clusters can hold by not answering. A client's circuit breaker does that once its
 * cluster has missed a deadline; this covers the time before, when a whole region has just gone silent.
 */
export class SlowLane {
  private waiting = 0;

  constructor(private readonly slots: number) {}

  /** A request that is given up on runs on to its deadline, and so still opens the breaker. */
  async admit<T>(request: Promise<T>): Promise<T> {
    return (await settlesWithin(request, idleAfterMs)) ? request : whileIdle(this.outwait(request));
  }

  private async outwait<T>(request: Promise<T>): Promise<T> {
    if (await settlesWithin(request, promptMs - idleAfterMs)) return request;
    if (this.waiting >= this.slots) {
      throw new UnreachableError(
        `no answer within ${promptMs / 1000} s, and too many clusters are slow to wait longer`,
      );
    }
    this.waiting += 1;
    return request.finally(() => (this.waiting -= 1));
  }
}
