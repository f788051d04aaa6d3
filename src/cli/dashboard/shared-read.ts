// One read serves every viewer, and nothing is read while nobody looks.
import { grpcErrorOf, temporalMessageOf } from '../../engine/temporal/connection.js';
import { digestOf } from '../../lib/digest.js';
import { within } from '../../lib/timing.js';
import { pauseAfter } from '../fleet/watch.js';
import type { Reading } from './types.js';

/** How long a viewer waits for a read under way, if there is no recent picture. */
const patienceMs = 500;
const lateAfterMs = 10_000;

/** Answers a viewer who has the picture with the digest `known`. */
export type SharedRead<Picture> = (known?: string) => Promise<Reading<Picture>>;

export function sharedRead<Picture>(read: () => Promise<Picture>): SharedRead<Picture> {
  let last: { picture: Picture; digest: string; at: number } | undefined;
  let problem: string | undefined;
  let dueAt = 0;
  let underWay: Promise<void> | undefined;

  async function refresh(): Promise<void> {
    const [began, isFirst] = [Date.now(), !last];
    try {
      const picture = await read();
      last = { picture, digest: digestOf(JSON.stringify(picture)), at: began };
      problem = undefined;
    } catch (error) {
      problem = `${grpcErrorOf(error) ? 'Temporal: ' : ''}${temporalMessageOf(error)}`;
    }
    // The first read fills the watches, so its time says nothing of the next one's.
    dueAt = Date.now() + pauseAfter(isFirst && last ? 0 : Date.now() - began);
  }

  const isLate = (): boolean => !!last && Date.now() > dueAt + lateAfterMs;

  return async (known) => {
    if (Date.now() >= dueAt) underWay ??= refresh().finally(() => (underWay = undefined));
    if (underWay && (!last || isLate())) await within(patienceMs, underWay, () => undefined);
    return {
      ageMs: last && Date.now() - last.at,
      digest: last?.digest,
      picture: last?.digest === known ? undefined : last?.picture,
      problem,
      late: isLate(),
    };
  };
}
