// The people around the fleet: users who keep changing their objects, and whoever is on call.
import { messageOf } from '../../src/lib/errors.js';
import { sleepUnlessAborted } from '../../src/lib/timing.js';
import type { World } from '../support/index.js';
import type { Dice } from './dice.js';
import type { Subject } from './subjects/subject.js';

const pollMs = 1000;

interface Circumstances {
  dice: Dice;
  /** How many at most. */
  lives: number;
  /** Throws unless the subject has converged and left nothing behind. */
  check(subject: Subject): Promise<void>;
  done(change: string): void;
  /** Told what is in the way after each attempt, and nothing after one that succeeds. */
  waits?(why?: string): void;
  /** Aborts when the last fault has hit. */
  calm: AbortSignal;
  /** Aborts when time is up. */
  deadline: AbortSignal;
}

/** Repeats `attempt` until it succeeds. If the signal aborts first, answers its last error. */
export async function persist(
  attempt: () => Promise<unknown>,
  signal: AbortSignal,
  waits?: Circumstances['waits'],
) {
  for (;;) {
    const error = await attempt().then(() => undefined, messageOf);
    waits?.(error);
    if (error === undefined || signal.aborted) return error;
    await sleepUnlessAborted(pollMs, signal);
  }
}

/**
 * Goes through the subject's life at least once, and on for as long as faults come. Half of the changes
 * are overtaken by the next. Answers what stood in the way, if time ran out.
 */
export async function live(subject: Subject, circumstances: Circumstances) {
  const { dice, lives, check, done, waits, calm, deadline } = circumstances;
  const converged = (signal: AbortSignal) => persist(() => check(subject), signal, waits);
  const rest = () => sleepUnlessAborted(subject.restMs ?? 0, calm);
  for (
    let count = 0, canStop = false;
    count < lives * subject.life.length && !(canStop && calm.aborted);
    count++
  ) {
    const { name, make, next, neverLast } = subject.life[count % subject.life.length];
    const obstacle = await persist(make, deadline, waits);
    if (obstacle) return `"${name}" could not be done: ${obstacle}`;
    done(name);
    canStop = next !== 'at once' && !neverLast && count + 1 >= subject.life.length;
    if (next === 'at once') {
      await rest();
      continue;
    }

    const [impatient, patienceMs] = [dice.chance(0.5), dice.between(500, 8000)];
    const hurry = new AbortController();
    if (impatient) setTimeout(() => hurry.abort(), patienceMs);
    const difference = await converged(next ? deadline : AbortSignal.any([calm, hurry.signal]));
    if (next && difference) return `after "${name}": ${difference}`;
    if (!difference) await rest();
  }
  return converged(deadline);
}

/** Finds held objects as a person would in the Temporal UI, and retries them. It helps no other. */
export async function beOnCall({ temporal: { client } }: World, retried: () => void, until: AbortSignal) {
  const query = 'ExecutionStatus = "Running" AND PawlState = "Held"';
  while (!until.aborted) {
    await client
      .withDeadline(Date.now() + 5000, async () => {
        for await (const { workflowId } of client.workflow.list({ query })) {
          await client.workflow.getHandle(workflowId).signal('retry');
          retried();
        }
      })
      .catch(() => {});
    await sleepUnlessAborted(3000, until);
  }
}
