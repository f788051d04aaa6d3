import pLimit from 'p-limit';
import { mapLimited } from '../../../lib/concurrency.js';

export interface TurnLimits {
  /** The most clusters that are being worked on and answering. */
  active: number;
  /** The most that are begun and not finished, silent ones included. */
  open: number;
  silenceMs: number;
}

const defaultLimits: TurnLimits = { active: 32, open: 256, silenceMs: 2000 };
const busy = 0.9;

/**
 * Works on a few clusters at a time. One that goes silent gives its turn to the next and carries on beside
 * them, so that it costs the rest a moment and not its whole timeout. `each` reports answers with `answered`.
 */
export async function inTurns<T>(
  items: T[],
  each: (item: T, answered: () => void) => Promise<void>,
  { active, open, silenceMs } = defaultLimits,
): Promise<void> {
  const turns = pLimit(active);
  await mapLimited(items, open, async (item) => {
    const endTurn = await new Promise<() => void>((begin) => void turns(() => new Promise<void>(begin)));
    let since = performance.eventLoopUtilization();
    const silence = setTimeout(() => {
      // A busy process hears nobody in time, and more clusters would only make that worse.
      if (performance.eventLoopUtilization(since).utilization < busy) return endTurn();
      since = performance.eventLoopUtilization();
      silence.refresh();
    }, silenceMs);
    try {
      await each(item, () => void silence.refresh());
    } finally {
      clearTimeout(silence);
      endTurn();
    }
  });
}
