// What a run of chaos leaves to be judged, and the judgements. Each answers a list of findings.

export interface Writer {
  workflowId: string;
  runId: string;
  activityId: string;
  attempt: number;
}

/** A write that a server accepted, timed by its arrival. */
export interface Write {
  at: number;
  server: string;
  method: string;
  object: string;
  writer?: Writer;
  /** The annotations that it names, if it is a patch of nothing but metadata. */
  annotations?: string[];
}

export interface Run {
  workflowId: string;
  runId: string;
  /** Decoded. */
  events: object[];
  /** When Temporal lost it. */
  lostAt?: number;
}

/** One of a user's objects as they made it, and as they found it later. */
export interface Belonging {
  name: string;
  made: { uid?: string; content?: unknown };
  found?: { uid?: string; content?: unknown; deleting?: boolean };
}

const keyOf = ({ server, object }: Write) => `${server}${object}`;
const nameOf = ({ workflowId, runId, activityId, attempt }: Writer) =>
  `${workflowId} (run ${runId}, activity ${activityId}, attempt ${attempt})`;
export const timeOf = ({ eventTime }) => (eventTime.seconds ?? 0) * 1000 + (eventTime.nanos ?? 0) / 1e6;
const attributesOf = (event, type: RegExp) =>
  Object.entries(event).find(([key, value]) => value && type.test(key))?.[1];

const runClosed = /^workflowExecution(Completed|Failed|TimedOut|Canceled|Terminated|ContinuedAsNew)Event/;
const activityClosed = /^activityTask(Completed|Failed|TimedOut|Canceled)Event/;

/** When Temporal stopped counting on each of a run's activities. */
function endsOf({ events, lostAt = Infinity }: Run): (activityId: string) => number {
  const [ids, ends] = [new Map(), new Map<string, number>()];
  let closedAt = lostAt;
  for (const event of events) {
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled) ids.set(event.eventId, scheduled.activityId);
    const closed = attributesOf(event, activityClosed);
    if (closed) ends.set(ids.get(closed.scheduledEventId), timeOf(event));
    if (attributesOf(event, runClosed)) closedAt = Math.min(closedAt, timeOf(event));
  }
  return (activityId) => Math.min(closedAt, ends.get(activityId) ?? Infinity);
}

function withEnds(writes: Write[], runs: Run[]) {
  const ends = new Map(runs.map((run) => [run.runId, endsOf(run)]));
  return writes
    .map((write) => ({ ...write, endedAt: ends.get(write.writer?.runId)?.(write.writer.activityId) }))
    .sort((a, b) => a.at - b.at);
}

/** By how many milliseconds each write that came after its activity's end was late. */
export const lateness = (writes: Write[], runs: Run[]) =>
  withEnds(writes, runs).flatMap(({ at, endedAt = Infinity }) => (at > endedAt ? [at - endedAt] : []));

/**
 * An object had two writers if an activity wrote it after a successor had, or if two workflows wrote it.
 * `mayShare` names the writes of a second workflow that are meant.
 */
export function twoWriters(writes: Write[], runs: Run[], mayShare: (write: Write) => boolean): string[] {
  const findings = new Set<string>();
  const byObject = new Map<string, (Write & { endedAt?: number })[]>();
  for (const write of withEnds(writes, runs)) {
    if (mayShare(write)) continue;
    const { writer, endedAt } = write;
    const key = keyOf(write);
    if (!writer || endedAt === undefined) {
      findings.add(`${key} was written by ${writer ? `${nameOf(writer)}, which has no history` : 'no run'}`);
      continue;
    }
    const earlier = byObject.get(key) ?? [];
    const rival = earlier.find((other) => other.writer.workflowId !== writer.workflowId);
    if (rival) findings.add(`${key} was written by ${rival.writer.workflowId} and ${writer.workflowId}`);
    const successor = earlier.find(({ at, writer: other, endedAt: otherEndedAt }) => {
      if (other.runId !== writer.runId) return at > endedAt;
      if (other.activityId === writer.activityId) return other.attempt > writer.attempt;
      // Steps that ran side by side, and ended together with their run, do not succeed each other.
      return at > endedAt && otherEndedAt !== endedAt;
    });
    if (successor) findings.add(`${key} was written by ${nameOf(writer)} after ${nameOf(successor.writer)}`);
    earlier.push(write);
    byObject.set(key, earlier);
  }
  return [...findings];
}

/** Whatever a workflow has ever written, is no longer wanted, and is still there. */
export async function orphans(
  writes: Write[],
  subject: { workflowId: string; mayRemain(object: string): boolean },
  exists: (write: Write) => Promise<boolean>,
): Promise<string[]> {
  const unwanted = writes.filter(
    ({ writer, object }) => writer?.workflowId === subject.workflowId && !subject.mayRemain(object),
  );
  const findings = [];
  for (const [key, write] of new Map(unwanted.map((each) => [keyOf(each), each])))
    if (await exists(write)) findings.push(`${subject.workflowId} left ${key}`);
  return findings;
}

export const losses = (belongings: Belonging[]): string[] =>
  belongings.flatMap(({ name, made, found }) => {
    if (!found || found.deleting) return `${name} was deleted`;
    if (found.uid !== made.uid) return `${name} was made anew`;
    return JSON.stringify(found.content) === JSON.stringify(made.content) ? [] : `${name} was changed`;
  });

const needleLength = 24;

/** A piece of a secret from past any heading, as it is and in the three ways that base64 can cut it. */
function needlesOf(secret: string): string[] {
  if (/^(-----BEGIN (CERTIFICATE|PUBLIC KEY)|ssh-)/.test(secret) && !secret.includes('PRIVATE')) return [];
  const [, inner] =
    /PRIVATE KEY-----\n.*\n(.*)/.exec(secret) ?? /(?:key-data|token)"?: "?(.*)/.exec(secret) ?? [];
  const piece = (inner ?? secret).match(/[\w+/=-]{24,}/)?.[0];
  if (!piece) return [];
  const middle = piece.slice(piece.length > 200 ? 140 : 0);
  const encoded = [0, 1, 2].map((shift) => Buffer.from(middle.slice(shift)).toString('base64'));
  return [middle, ...encoded].map((text) => text.slice(0, needleLength));
}

/** `texts` is by where each is from. A finding does not repeat the secret. */
export function leaks(secrets: Iterable<string>, texts: Iterable<[string, string]>): string[] {
  const needles = new Set([...secrets].flatMap(needlesOf));
  const clean = new Set<string>();
  const hasNeedle = (word: string) => {
    if (clean.has(word)) return false;
    for (let start = 0; start + needleLength <= word.length; start++)
      if (needles.has(word.slice(start, start + needleLength))) return true;
    clean.add(word);
    return false;
  };
  return [...texts].flatMap(([place, text]) => {
    if (text.includes('PRIVATE KEY-----')) return `${place} holds a private key`;
    return text.match(/[\w+/=-]{24,}/g)?.some(hasNeedle) ? `${place} holds a secret` : [];
  });
}

const causes = { 14: 'threw', 24: 'was not deterministic' };

/** Faults of Pawl's own that a retry can hide: workflow code that broke, and a run that failed. */
export const workflowFaults = (runs: Run[]): string[] =>
  runs.flatMap(({ workflowId, runId, events }) =>
    events.flatMap((event) => {
      const task = event.workflowTaskFailedEventAttributes;
      if (task?.cause in causes)
        return `${workflowId} ${runId} ${causes[task.cause]}: ${task.failure?.message}`;
      // A sweep that cannot list fails, and the next one makes up for it.
      const failed = !workflowId.startsWith('pawl-sweep-') && event.workflowExecutionFailedEventAttributes;
      return failed ? `${workflowId} ${runId} failed: ${failed.failure?.message}` : [];
    }),
  );
