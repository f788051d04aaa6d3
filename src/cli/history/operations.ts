// Groups an object's runs and their events into operations, as a person would count them.
import type { Author, Failure } from '../../engine/operation.js';
import type { Run } from '../fleet/runs.js';

export interface Request extends Author {
  action: 'retry' | 'cancel' | 'terminate';
  at: string;
}

/** What a run's events say that its description does not. */
export interface RunEvents {
  /** The reason of the signal that started it. */
  trigger?: string;
  requests: Request[];
}

export interface PastOperation extends RunEvents {
  /** The ID of the operation's last run. */
  runId: string;
  operation?: string;
  startedAt: string;
  endedAt?: string;
  /** For an open operation, the time so far. */
  durationMs: number;
  open: boolean;
  /** How it ended, or else its present state. */
  outcome: string;
  lastError?: Failure;
}

const endings: Record<string, string> = {
  COMPLETED: 'Succeeded',
  CANCELLED: 'Cancelled',
  TERMINATED: 'Terminated',
  FAILED: 'Failed',
  TIMED_OUT: 'TimedOut',
};

/** Groups the runs that continue-as-new links into one operation. Chains and their runs are newest first. */
export function chainsOf(runs: Run[]): Run[][] {
  const chains: Run[][] = [];
  for (const run of runs.toSorted((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt))) {
    const later = chains.at(-1);
    if (later && run.status === 'CONTINUED_AS_NEW') later.push(run);
    else chains.push([run]);
  }
  return chains;
}

/** `events` are those of the chain's runs, in the same order. */
export function operationOf(chain: Run[], events: RunEvents[], now: number): PastOperation {
  const [last, first] = [chain[0]!, chain.at(-1)!];
  return {
    runId: last.runId,
    operation: last.operation,
    trigger: events.at(-1)?.trigger,
    startedAt: first.startedAt,
    endedAt: last.closedAt,
    durationMs: Math.max(0, (last.closedAt ? Date.parse(last.closedAt) : now) - Date.parse(first.startedAt)),
    open: last.open,
    outcome: last.open ? (last.state ?? 'Pending') : (endings[last.status] ?? last.status),
    lastError: chain.find(({ lastError }) => lastError)?.lastError,
    requests: events.toReversed().flatMap(({ requests }) => requests),
  };
}
