// The evidence on leader election, and the judgement that only one starter led at a time.
import { type Run, timeOf } from './evidence.js';

/** Short, but not so short that a busy machine alone deposes a leader. */
export const election = { leaseMs: 8000, renewDeadlineMs: 7000, retryMs: 1000 };
/** How long a deposed leader may take to exit, on a busy machine. */
const exitMs = 5000;

/** A write of the Lease that the control plane accepted, timed by its arrival. */
export interface Claim {
  at: number;
  process: string;
}

/** One process, from its start to its end. */
export interface Starter {
  name: string;
  pid: number;
  /** By its own log. */
  led: boolean;
  /** It exited with `LeadershipLost`. */
  resigned?: boolean;
  thawedAt?: number;
  endedAt: number;
}

/** Each claim that another process's came before. */
export const takeovers = (claims: Claim[]) =>
  claims.flatMap((claim, index) => {
    const before = claims[index - 1];
    return before && before.process !== claim.process ? [{ before, claim }] : [];
  });

/** The signals that only a leader may send. Every starter passes on what a runtime's watcher reports. */
export const leaderSignals = (runs: Run[], starters: Starter[]) =>
  runs.flatMap(({ workflowId, events }) =>
    events.flatMap((event) => {
      const signal = event.workflowExecutionSignaledEventAttributes;
      if (!signal || signal.input?.payloads?.[0]?.reason?.startsWith('watcher event')) return [];
      // A long run may see a process ID twice.
      const senders = starters.filter(({ pid }) => signal.identity?.startsWith(`${pid}@`));
      return senders.length > 0 ? [{ workflowId, at: timeOf(event), senders }] : [];
    }),
  );

export function twoLeaders(claims: Claim[], starters: Starter[], runs: Run[]): string[] {
  const findings = new Set<string>();
  for (const { before, claim } of takeovers(claims)) {
    const ageMs = claim.at - before.at;
    if (ageMs < election.leaseMs)
      findings.add(`${claim.process} took the Lease ${ageMs} ms after ${before.process} had renewed it`);
  }

  const electedAt = new Map(claims.toReversed().map(({ process, at }) => [process, at]));
  for (const { workflowId, at, senders } of leaderSignals(runs, starters)) {
    if (!senders.some(({ name }) => electedAt.get(name) <= at))
      findings.add(`${senders[0].name} signalled ${workflowId} without the Lease`);
  }

  for (const { name, resigned, thawedAt = 0, endedAt } of starters.filter(({ led }) => led)) {
    const own = claims.filter(({ process }) => process === name);
    if (own.length === 0) findings.add(`${name} led without the Lease`);
    const successor = claims.find(({ at }) => at > own.at(-1)?.at);
    if (successor && endedAt > Math.max(successor.at, thawedAt) + exitMs)
      findings.add(`${name} still ran ${endedAt - successor.at} ms after ${successor.process} took over`);
    // A fault may keep the reply to a renewal from it, but not to this many.
    if (resigned && own.filter(({ at }) => at > endedAt - election.renewDeadlineMs).length > 4)
      findings.add(`${name} gave up a Lease that it was renewing`);
  }
  return [...findings];
}
