import { sleepUnlessAborted } from '../../lib/timing.js';

/** If this many calls are unanswered, Temporal is overloaded and more would make it worse. */
const mostAtOnce = 200;

/**
 * Begins at most `perSecond` calls a second, and none once `stop` aborts. Resolves, with how many it
 * began, when those have ended. `each` must not reject.
 */
export async function atPace<T>(
  items: T[],
  perSecond: number,
  stop: AbortSignal,
  each: (item: T, index: number) => Promise<void>,
): Promise<number> {
  const underWay = new Set<Promise<unknown>>();
  let begun = 0;
  for (const item of items) {
    if (begun > 0) await sleepUnlessAborted(1000 / perSecond, stop);
    if (underWay.size >= mostAtOnce) await Promise.race(underWay);
    if (stop.aborted) break;
    const call: Promise<unknown> = each(item, begun++).then(() => underWay.delete(call));
    underWay.add(call);
  }
  await Promise.all(underWay);
  return begun;
}
