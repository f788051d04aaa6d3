// What a run tells while it goes: progress on the console, and the whole story in its folder.
import { appendFileSync } from 'node:fs';
import { clip } from '../../src/lib/text.js';
import type { World } from '../support/index.js';
import type { FaultProxy } from './proxy.js';

const progressMs = 20_000;
/** A hung write alone can take 50 s. */
const stuckMs = 90_000;

export type Journal = ReturnType<typeof openJournal>;

const total = (counts: Record<string, number>) => Object.values(counts).reduce((sum, each) => sum + each, 0);
const secondsSince = (time: number) => Math.round((Date.now() - time) / 1000);

export function openJournal(world: World, proxy: FaultProxy, plannedFaults: number) {
  const startedAt = Date.now();
  const counts = { faults: {}, changes: {} };
  const hindered = new Map<string, { since: number; why: string }>();
  const saved = { writes: 0, claims: 0 };

  const log = (line: string) =>
    appendFileSync(world.logFile('chaos'), `${new Date().toISOString()} ${line}\n`);

  function tell(news: string) {
    log(news);
    console.log(`${secondsSince(startedAt)} s: ${news}`);
  }

  function keep(name: string, records: object[]) {
    for (const record of records) appendFileSync(world.logFile(name), `${JSON.stringify(record)}\n`);
  }

  /** As the run goes, so that one that is interrupted leaves its record too. */
  function save() {
    for (const name of Object.keys(saved)) {
      keep(name, proxy[name].slice(saved[name]));
      saved[name] = proxy[name].length;
    }
  }

  const ticking = setInterval(() => {
    save();
    tell(
      `${total(counts.faults)} of ${plannedFaults} faults, ${total(counts.changes)} changes, ${proxy.writes.length} writes`,
    );
    for (const [workflowId, { since, why }] of hindered) {
      if (Date.now() - since > stuckMs)
        tell(`${workflowId} has not converged for ${secondsSince(since)} s: ${clip(why, 300)}`);
    }
  }, progressMs).unref();

  return {
    ...{ counts, log, tell, keep },
    hits: () => total(counts.faults),
    note(what: keyof typeof counts, kind: string, detail = '') {
      counts[what][kind] = (counts[what][kind] ?? 0) + 1;
      log(`${kind} ${detail}`);
    },
    /** What a subject's user is waiting for, or nothing once they have it. */
    waits(workflowId: string, why?: string) {
      if (why === undefined) hindered.delete(workflowId);
      else hindered.set(workflowId, { since: hindered.get(workflowId)?.since ?? Date.now(), why });
    },
    close() {
      clearInterval(ticking);
      save();
    },
  };
}
