import { Context } from '@temporalio/activity';
import { waitMarginMs, type WaitResult } from '../../engine/operation.js';
import { whileIdle } from './heartbeat.js';

let lingering = 0;
let maxLingering = Infinity;

/** Keeps half of a worker's wait slots for single checks, so that stuck waits cannot starve new ones. */
export function limitLingeringWaits(slots: number): void {
  maxLingering = Math.floor(slots / 2);
}

export const done: WaitResult = { done: true, value: undefined };
export const waitingFor = (reason: string): WaitResult<never> => ({ done: false, waitingFor: reason });

/** The body of a wait activity: repeats a read-only check for as long as this round may take. */
export async function pollUntil<T>(
  check: () => Promise<WaitResult<T>>,
  shortestIntervalMs = 100,
  endsOnNews = false,
): Promise<WaitResult<T>> {
  const context = Context.current();
  const lingerMs = context.info.startToCloseTimeoutMs - waitMarginMs;
  const deadline = Date.now() + lingerMs;
  let result = await check();
  if (result.done) return result;
  if (lingering >= maxLingering) return { ...result, crowded: true };

  const reason = result.waitingFor;
  lingering += 1;
  try {
    // Short rounds come first, when an answer is likeliest and most wanted.
    const intervalMs = Math.min(Math.max(lingerMs / 20, shortestIntervalMs), 2000);
    while (!result.done && Date.now() < deadline && (!endsOnNews || result.waitingFor === reason)) {
      result = await whileIdle(context.sleep(intervalMs).then(check));
    }
    return result;
  } finally {
    lingering -= 1;
  }
}

/** The same, but another reason ends the round, so that it shows at once. For reasons that seldom change. */
export const pollUntilNews = <T>(check: () => Promise<WaitResult<T>>): Promise<WaitResult<T>> =>
  pollUntil(check, undefined, true);
