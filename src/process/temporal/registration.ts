import { sleepUnlessAborted } from '../../lib/timing.js';
import type { Host } from '../host.js';
import { onceTemporalIsUp, temporalMessageOf } from '../../engine/temporal/connection.js';
import { registerSweeps, restoreSweeps, type Sweeps } from '../../engine/temporal/schedules.js';
import { registerSearchAttributes } from '../../engine/temporal/search-attributes.js';

const recheckMs = 30_000;

/** Registers the sweeps, then puts back whatever a Temporal that has lost its data lacks. */
export async function keepRegistered(
  { temporal, log }: Host,
  sweeps: Sweeps,
  until: AbortSignal,
): Promise<void> {
  try {
    await onceTemporalIsUp({ temporal, log, signal: until }, () => registerSweeps(sweeps));
  } catch (error) {
    if (!until.aborted) throw error;
  }
  for (
    await sleepUnlessAborted(recheckMs, until);
    !until.aborted;
    await sleepUnlessAborted(recheckMs, until)
  ) {
    void registerSearchAttributes(temporal)
      .then(() => restoreSweeps(sweeps))
      .catch((error: unknown) =>
        log.warn({ error: temporalMessageOf(error) }, "cannot check Pawl's schedules and search attributes"),
      );
  }
}
