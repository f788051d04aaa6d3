// Groups an object's runs and their events into operations, as a person would count them.
import { z } from 'zod';
import {
  type Author,
  type Change,
  type Failure,
  type Trigger,
  workflowIdOf,
} from '../../engine/operation.js';
import { describeReason, memoKeys } from '../../engine/triggers.js';
import type { Run } from '../fleet/runs.js';

export interface Request extends Author {
  action: 'retry' | 'cancel' | 'terminate';
  at: string;
}

/** What a run's events say that its description does not. */
export interface RunEvents {
  /** The signal that started it, for a run of 0.1.0, which has no memo. */
  trigger?: Trigger;
  requests: Request[];
}

export interface PastOperation {
  object: string;
  /** The ID of the operation's last run. */
  runId: string;
  operation?: string;
  trigger?: string;
  author?: string;
  /** What brought it further changes while it was open. */
  laterTriggers: { trigger: string; author?: string }[];
  changes: Change[];
  startedAt: string;
  endedAt?: string;
  /** For an open operation, the time so far. */
  durationMs: number;
  open: boolean;
  /** How it ended, or else its present state. */
  outcome: string;
  lastError?: Failure;
  /** Absent across the fleet, since only a run's events have them. */
  requests?: Request[];
}

const text = z.string().optional();
const triggersSchema = z.array(z.object({ reason: z.string(), by: text }));
const changesSchema = z.array(z.object({ module: z.string(), from: text, to: text }));

/** Each run of a chain carries on the memo of the one before. */
const fromMemo = <T>(chain: Run[], key: string, schema: z.ZodType<T[]>): T[] | undefined =>
  chain.map(({ memo }) => schema.safeParse(memo?.[key]).data).find((list) => list?.length);

export const changesOf = (chain: Run[]): Change[] => fromMemo(chain, memoKeys.changes, changesSchema) ?? [];

const endings: Record<string, string> = {
  COMPLETED: 'Succeeded',
  CANCELLED: 'Cancelled',
  TERMINATED: 'Terminated',
  FAILED: 'Failed',
  TIMED_OUT: 'TimedOut',
  CONTINUED_AS_NEW: 'Continued',
};

/** Groups the runs that continue-as-new links into one operation. Chains and their runs are newest first. */
export function chainsOf(runs: Run[]): Run[][] {
  const chains: Run[][] = [];
  const latest = new Map<string, Run[]>();
  for (const run of runs.toSorted((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt))) {
    const later = run.status === 'CONTINUED_AS_NEW' && latest.get(workflowIdOf(run.ref));
    if (later) later.push(run);
    else {
      chains.push([run]);
      latest.set(workflowIdOf(run.ref), chains.at(-1)!);
    }
  }
  return chains;
}

/** `events` are those of the chain's runs, in the same order. */
export function operationOf(chain: Run[], events: RunEvents[] | undefined, now: number): PastOperation {
  const [last, first] = [chain[0]!, chain.at(-1)!];
  const triggers =
    fromMemo(chain, memoKeys.triggers, triggersSchema) ?? [events?.at(-1)?.trigger ?? []].flat();
  const [started, ...laterTriggers] = triggers.map(({ reason, by }) => ({
    trigger: describeReason(reason),
    author: by,
  }));
  return {
    object: workflowIdOf(last.ref),
    runId: last.runId,
    operation: last.operation,
    ...started,
    laterTriggers,
    changes: changesOf(chain),
    startedAt: first.startedAt,
    endedAt: last.closedAt,
    durationMs: Math.max(0, (last.closedAt ? Date.parse(last.closedAt) : now) - Date.parse(first.startedAt)),
    open: last.open,
    outcome: last.open ? (last.state ?? 'Pending') : (endings[last.status] ?? last.status),
    lastError: chain.find(({ lastError }) => lastError)?.lastError,
    requests: events?.toReversed().flatMap(({ requests }) => requests),
  };
}
