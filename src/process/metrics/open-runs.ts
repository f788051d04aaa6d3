// Read from Temporal and not counted by workers, so no restart, and no number of workers, changes them.
import { taskQueueOf } from '../../engine/shards.js';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';
import type { Registry } from 'prom-client';
import { longestTimerMs, sleepUnlessAborted } from '../../lib/timing.js';
import type { Host } from '../host.js';
import { temporalMessageOf } from '../../engine/temporal/connection.js';
import { gauge } from '../../lib/metrics.js';
import { attributesOf, isOperation, openRuns } from '../../engine/temporal/runs.js';

export interface OpenRun {
  labels: { kind: string; state: string; error_class: string };
  step?: string;
  since: Date;
  /** Its hold ends by itself, so nobody can have forgotten it. */
  expires?: boolean;
}

const deadlineMs = 60_000;

/** How the names of a CA rotation's timed steps begin. Temporal's list has a step's name, and not its ID. */
export const timedSteps = ['Reissue certificates', 'Wait out the grace period'];

/**
 * A person asked for a hold, a rollout waits out soaks and approvals under deadlines of its own, and a CA
 * rotation's timed steps wait for nothing but the clock.
 */
function isMeantToLast({ labels: { kind, state }, step = '' }: OpenRun): boolean {
  if (state !== 'Waiting') return state === 'Held';
  return kind === 'rollout' || (kind === 'ca' && timedSteps.some((name) => step.startsWith(name)));
}

function openRunOf(run: WorkflowExecutionInfo): OpenRun {
  // A run has no state until a worker has taken it.
  const { state = 'Pending', errorClass = '', step, since = run.startTime } = attributesOf(run);
  return { labels: { kind: run.type, state, error_class: errorClass }, step, since };
}

type Expires = (workflowId: string) => boolean;

async function readOpenRuns(client: Client, taskQueue: string, expires: Expires): Promise<OpenRun[]> {
  const runs = new Map<string, OpenRun>();
  for await (const info of openRuns(client))
    if (info.taskQueue === taskQueue && isOperation(info))
      runs.set(info.workflowId, { ...openRunOf(info), expires: expires(info.workflowId) });
  return [...runs.values()];
}

/** Returns a function that replaces the gauges with what one reading of Temporal found. */
export function openRunGauges(
  registry: Registry,
  stuckAfterMs: number,
): (runs: OpenRun[], now: number) => void {
  const labelNames = ['kind', 'state', 'error_class'];
  const open = gauge(registry, 'pawl_operations_open', 'Open runs', labelNames);
  const stuck = gauge(
    registry,
    'pawl_operations_stuck',
    'Open runs that have been in one state for --stuck-after, but for holds, waiting rollouts and paced reissuing',
    labelNames,
  );
  const longest = gauge(
    registry,
    'pawl_operations_longest_in_state_seconds',
    'The longest that one of these runs has been in its state, but for holds with an expiry',
    labelNames,
  );
  const readAt = gauge(
    registry,
    'pawl_operations_read_timestamp_seconds',
    'When the open runs were last read from Temporal',
  );

  return (runs, now) => {
    for (const each of [open, stuck, longest]) each.reset();
    // The oldest of each group comes last.
    for (const run of runs.toSorted((a, b) => b.since.getTime() - a.since.getTime())) {
      const { labels, since } = run;
      const ageMs = Math.max(0, now - since.getTime());
      open.inc(labels);
      stuck.inc(labels, Number(ageMs >= stuckAfterMs && !isMeantToLast(run)));
      if (!run.expires) longest.set(labels, ageMs / 1000);
    }
    readAt.set(now / 1000);
  };
}

/** Runs until the process stops. A failed reading keeps the last figures, whose timestamp then ages. */
export async function measureOpenRuns(
  { flags, metrics, temporal, log, signal }: Host,
  expires: Expires,
): Promise<void> {
  const { client } = temporal;
  const show = openRunGauges(metrics, flags['stuck-after']);
  while (!signal.aborted) {
    try {
      const read = (): Promise<OpenRun[]> => readOpenRuns(client, taskQueueOf(flags), expires);
      show(await client.withDeadline(Date.now() + deadlineMs, read), Date.now());
    } catch (error) {
      log.warn({ error: temporalMessageOf(error) }, 'cannot read the open runs for metrics');
    }
    await sleepUnlessAborted(Math.min(flags['open-runs-interval'], longestTimerMs), signal);
  }
}
