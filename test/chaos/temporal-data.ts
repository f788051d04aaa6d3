import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { mapLimited } from '../../src/lib/concurrency.js';
import { decode } from '../support/histories.js';
import { eventually, type World } from '../support/index.js';
import type { Run, Write } from './evidence.js';

export type TemporalData = ReturnType<typeof temporalDataOf>;

/** Takes Temporal's database away, and keeps it, so that the lost histories can be judged too. */
export function temporalDataOf({ dir, temporal }: World) {
  const [live, lost] = [join(dir, 'temporal'), join(dir, 'temporal-lost')];
  const { workflow } = temporal.client;
  let lostAt: number | undefined;

  /** The list lags, so the runs that wrote are asked for by name as well. */
  async function fetchRuns(writes: Write[]): Promise<Run[]> {
    const ids = new Map(writes.flatMap(({ writer }) => (writer ? [[writer.runId, writer.workflowId]] : [])));
    await eventually(async () => {
      for await (const { runId, workflowId } of workflow.list()) ids.set(runId, workflowId);
    });
    const runs = await mapLimited([...ids], 8, async ([runId, workflowId]) => {
      const history = await workflow
        .getHandle(workflowId, runId)
        .fetchHistory()
        .catch(() => undefined);
      return history ? [{ workflowId, runId, events: decode(history.events) }] : [];
    });
    return runs.flat();
  }

  return {
    async lose() {
      await temporal.stop('SIGKILL');
      lostAt = Date.now();
      await rename(live, lost);
      await mkdir(live);
      await temporal.start();
    },

    /** Call it last, with Pawl stopped: it leaves Temporal on the lost database. */
    async everyRun(writes: Write[]): Promise<Run[]> {
      const runs = await fetchRuns(writes);
      if (!lostAt) return runs;
      await temporal.stop('SIGKILL');
      await rename(live, `${live}-last`);
      await rename(lost, live);
      await temporal.start();
      return [...runs, ...(await fetchRuns(writes)).map((run) => ({ ...run, lostAt }))];
    },
  };
}
