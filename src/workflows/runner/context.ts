import { CancellationScope, condition } from '@temporalio/workflow';
import type { WaitResult } from '../../engine/operation.js';
import { PawlError } from '../../lib/errors.js';
import { waitActivities, workActivities } from './activities.js';
import { now, startWaiting, type StepRecord, stopWaiting } from './step-records.js';
import type { Inbox } from './inbox.js';
import type { StepContext } from './step.js';

/** A signal ended a wait. The step has not failed: the next plan decides what becomes of it. */
export class Interruption extends Error {}

/** The first round is short so that the reason shows soon; later ones are long to keep history small. */
const lingerMs = (round: number): number => Math.min(2000 * 4 ** round, 120_000);
const crowdedPauseMs = (round: number): number => Math.min(500 * 2 ** round, 30_000);
const advancePauseMs = (round: number): number => Math.min(250 * 1.5 ** round, 10_000);

const timedOut = (timeoutMs: number, waitingFor: string): PawlError =>
  new PawlError('TimedOut', `gave up after ${timeoutMs / 1000} s: ${waitingFor}`);

export function contextFor<A, W>(
  record: StepRecord,
  inbox: Inbox,
  stalled: () => void,
  again: boolean,
): StepContext<A, W> {
  async function pause(ms: number | undefined): Promise<void> {
    if (ms === undefined) await condition(inbox.interrupted);
    else if (ms > 0) await condition(inbox.interrupted, ms);
    if (inbox.interrupted()) throw new Interruption();
  }

  async function interruptibly<T>(call: () => Promise<T>): Promise<T> {
    await pause(0);
    const scope = new CancellationScope();
    let settled = false;
    const result = scope.run(call);
    void result.catch(() => undefined).then(() => (settled = true));
    await condition(() => settled || inbox.interrupted());
    if (settled) return result;
    scope.cancel();
    throw new Interruption();
  }

  return {
    work: workActivities<A>(record.name),
    again,
    replan: () => inbox.replan(record.id),
    advise: ({ nextAction, links }) => void Object.assign(record, { nextAction, links }),

    async until<T>(wait: (waits: W) => Promise<WaitResult<T>>, { timeoutMs = Infinity } = {}): Promise<T> {
      // A failing step keeps its state until the wait has an answer, or its error would flicker.
      if (record.state === 'Running') startWaiting(record, undefined);
      const deadline = Date.parse((record.waitingSince ??= now())) + timeoutMs;
      for (let round = 0; ; round++) {
        const linger = Math.max(0, Math.min(lingerMs(round), deadline - Date.now()));
        const result = await interruptibly(() => wait(waitActivities<W>(record.name, linger)));
        if (result.done) {
          stopWaiting(record);
          return result.value;
        }
        if (Date.now() >= deadline) throw timedOut(timeoutMs, result.waitingFor);
        startWaiting(record, result.waitingFor);
        stalled();
        if (result.crowded) await pause(crowdedPauseMs(round));
      }
    },

    async advance(attempt, { timeoutMs = Infinity } = {}): Promise<void> {
      const deadline = Date.parse(record.waitingSince ?? now()) + timeoutMs;
      for (let round = 1, pauseMs = 0; ; round++) {
        // Otherwise signals that come faster than a plan is made would keep the first attempt from ever starting.
        if (round > 1) await pause(pauseMs);
        const result = await attempt(workActivities<A>(record.name));
        if (result.done) return stopWaiting(record);
        if (Date.now() >= deadline) throw timedOut(timeoutMs, result.waitingFor);
        startWaiting(record, result.waitingFor);
        stalled();
        pauseMs = result.pauseMs ?? advancePauseMs(round);
      }
    },

    async sleepUntil(time, waitingFor): Promise<void> {
      const remaining = time === undefined ? undefined : Date.parse(time) - Date.now();
      if (remaining !== undefined && remaining <= 0) return;
      startWaiting(record, waitingFor);
      stalled();
      await pause(remaining);
      stopWaiting(record);
    },
  };
}
