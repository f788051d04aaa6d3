import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { type ObjectRef, signals, workflowIdOf } from '../../engine/operation.js';
import { hasPollers } from '../../engine/temporal/pollers.js';
import { mapLimited } from '../../lib/concurrency.js';
import { latestRun, type Run } from '../fleet/runs.js';
import { withFreshDeadline } from '../temporal.js';

/** Longer than a cancelled write may run on. */
const patienceMs = 45_000;

const unlessClosed = (error: unknown): void => {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
};

/** Ends the runs of objects that have left Pawl. False if one had to be terminated, which awaits no writer. */
export async function endRuns(client: Client, refs: ObjectRef[]): Promise<boolean> {
  const ended = await mapLimited(refs, refs.length, async (ref) => {
    const handle = client.workflow.getHandle(workflowIdOf(ref));
    const look = (): Promise<Run | undefined> => withFreshDeadline(client, () => latestRun(client, ref));
    const run = await look();
    if (!run?.open) return true;
    // Its next plan finds that the object is not its own, and so would any later run's.
    await withFreshDeadline(client, () => handle.signal(signals.changed, { reason: 'moved back' })).catch(
      unlessClosed,
    );
    const deadline =
      Date.now() +
      ((await withFreshDeadline(client, () => hasPollers(client, run.taskQueue))) ? patienceMs : 0);
    while (Date.now() < deadline) {
      await sleep(500);
      if (!(await look())?.open) return true;
    }
    await withFreshDeadline(client, () => handle.terminate('moved back')).catch(unlessClosed);
    return false;
  });
  return ended.every(Boolean);
}
