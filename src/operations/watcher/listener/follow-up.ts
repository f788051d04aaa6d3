// A watcher reports during admission: the change is not stored yet, and another webhook may hold it up
// for as long as the API server allows. A pass that starts at once could see the old spec and end.
import { workflowIdOf, type ObjectRef } from '../../../engine/operation.js';
import type { Dispatcher } from '../../../engine/dispatcher/types.js';

export interface FollowUpOptions {
  dispatcher: Pick<Dispatcher, 'notify'>;
  /**
   * Reads something that changes whenever a pass would find a change on the runtime. With it an event costs
   * one pass and some reads; without it, or while it fails, a few passes that mostly find nothing.
   */
  look?(ref: ObjectRef): Promise<string>;
  signal: AbortSignal;
}

/** An API server gives a webhook at most 30 s. */
const admissionLimitMs = 31_000;
/** Most changes are stored this soon after the answer. */
const settleMs = 30;
/** The first pass waits no longer than this for the look before it. */
const firstLookMs = 500;
const longestPauseMs = 3000;

const sleep = (ms: number): Promise<undefined> =>
  new Promise((resolve) => setTimeout(resolve, ms, undefined).unref());

/** Returns what to call for each event. However many come, a Kyma has one follow-up under way. */
export function createFollowUp({ dispatcher, look, signal }: FollowUpOptions): (ref: ObjectRef) => void {
  const settling = new Set<string>();
  const latest = new Map<string, symbol>();

  const glance = async (ref: ObjectRef, limitMs: number): Promise<string | undefined> =>
    look && Promise.race([look(ref).catch(() => undefined), sleep(limitMs)]);

  async function follow(ref: ObjectRef, isWanted: () => boolean): Promise<void> {
    const startedAt = Date.now();
    // The look comes first, so the pass sees at least what it saw.
    let seen = await glance(ref, firstLookMs);
    dispatcher.notify(ref, 'watcher event');

    for (let elapsed = 0, nextGuessAt = 0; elapsed < admissionLimitMs;) {
      await sleep(Math.min(250 + elapsed / 2, longestPauseMs, admissionLimitMs - elapsed));
      if (!isWanted()) return;
      elapsed = Date.now() - startedAt;
      const current = await glance(ref, longestPauseMs);
      const isDue = current === undefined ? elapsed >= nextGuessAt : current !== seen;
      if (!isDue) continue;
      dispatcher.notify(ref, 'watcher event, once stored');
      seen = current;
      nextGuessAt = Math.min(2 * elapsed + 1000, admissionLimitMs);
    }
  }

  async function takeOver(ref: ObjectRef, id: string): Promise<void> {
    settling.add(id);
    await sleep(settleMs);
    settling.delete(id);
    const own = Symbol(id);
    latest.set(id, own);
    await follow(ref, () => latest.get(id) === own && !signal.aborted);
    if (latest.get(id) === own) latest.delete(id);
  }

  return (ref) => {
    const id = workflowIdOf(ref);
    if (!settling.has(id)) void takeOver(ref, id);
  };
}
