// A watcher reports during admission: the change is not stored yet, and another webhook may hold it up
// for as long as the API server allows. A pass that starts at once could see the old spec and end.
import { setTimeout as sleep } from 'node:timers/promises';
import { workflowIdOf, type ObjectRef } from '../../domain/operation.js';
import type { Notifier } from '../types.js';

export interface FollowUpOptions {
  notifier: Pick<Notifier, 'notify'>;
  /**
   * Something that changes whenever a pass would find a change on the runtime. With it an event costs one
   * pass and some reads; without it, or while it fails, a few passes that mostly find nothing.
   */
  look?(ref: ObjectRef): Promise<string>;
  signal: AbortSignal;
  /** The longest that admission can take. */
  windowMs?: number;
}

/** Most changes are stored this soon after the answer. */
const settleMs = 30;
/** The first pass waits no longer than this for the look before it. */
const firstLookMs = 500;
const longestPauseMs = 3000;

/** Returns what to call for each event. However many come, a Kyma has one follow-up under way. */
export function createFollowUp({
  notifier,
  look,
  signal,
  windowMs = 31_000,
}: FollowUpOptions): (ref: ObjectRef) => void {
  const following = new Map<string, AbortController>();

  const glance = async (ref: ObjectRef, limitMs: number): Promise<string | undefined> =>
    Promise.race([look?.(ref).catch(() => undefined), sleep(limitMs, undefined, { ref: false })]);

  async function watchForChange(
    ref: ObjectRef,
    seenFirst: string | undefined,
    until: AbortSignal,
  ): Promise<void> {
    const startedAt = Date.now();
    let [seen, blindUntil, elapsed] = [seenFirst, 0, 0];
    while (elapsed < windowMs) {
      await sleep(Math.min(250 + elapsed / 2, longestPauseMs, windowMs - elapsed), undefined, {
        signal: until,
        ref: false,
      });
      elapsed = Date.now() - startedAt;
      const current = await glance(ref, longestPauseMs);
      const isDue = current === undefined ? elapsed >= Math.min(blindUntil, windowMs) : current !== seen;
      if (!isDue || signal.aborted) continue;
      notifier.notify(ref, 'watcher event, once stored');
      [seen, blindUntil] = [current, 2 * elapsed + 1000];
    }
  }

  const pending = new Set<string>();

  async function follow(ref: ObjectRef, id: string): Promise<void> {
    await sleep(settleMs);
    pending.delete(id);
    following.get(id)?.abort();
    const own = new AbortController();
    following.set(id, own);
    // The look comes first, so the pass sees at least what it saw.
    const seen = await glance(ref, firstLookMs);
    notifier.notify(ref, 'watcher event');
    await watchForChange(ref, seen, own.signal).catch(() => undefined);
    if (following.get(id) === own) following.delete(id);
  }

  return (ref) => {
    const id = workflowIdOf(ref);
    if (pending.has(id)) return;
    pending.add(id);
    void follow(ref, id);
  };
}
