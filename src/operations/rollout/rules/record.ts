// The state transitions of a rollout's record, including those that people order.
import { PawlError } from '../../../lib/errors.js';
import { logged } from './order-log.js';
import type { Outcome } from './round.js';
import { isRollback, isStopped, isUnderWay, isUnproven } from './states.js';
import { mandatoryChannel, type Order, type RolloutStatus, type Track, type Verb } from './types.js';

/** What a track is offered now. */
export interface News {
  track: Track;
  /** The offered revision. */
  offered: string;
  at: string;
  mayDowngrade?: boolean;
  /** The revisions that are halted or rejected in the module's other channels. */
  stoppedElsewhere: string[];
}

const rejectedKept = 20;

const withRejected = (rejected: string[], version: string): string[] =>
  [...rejected.filter((other) => other !== version), version].slice(-rejectedKept);

export function begin(
  { offered: target, at, stoppedElsewhere }: Pick<News, 'offered' | 'at' | 'stoppedElsewhere'>,
  lastGood: string | undefined,
  before: Partial<RolloutStatus> = {},
): RolloutStatus {
  const { rejected = [], frozen, policy, releases = [], orders, outbox } = before;
  const why = rejected.includes(target)
    ? 'was rejected before'
    : stoppedElsewhere.includes(target) && 'was stopped in another channel';
  const known = why && target !== lastGood;
  return {
    state: known ? 'Aborted' : 'Progressing',
    message: known ? `${target} ${why}` : 'starting',
    startedAt: at,
    target,
    lastGood,
    previous: lastGood,
    rejected,
    epoch: 0,
    frozen,
    policy,
    waves: [],
    failed: [],
    deferred: [],
    releases,
    orders,
    outbox,
  };
}

/** Whether `begin` aborted it, so that it was never tried in this rollout. */
export const wasNotTried = ({ state, message }: RolloutStatus): boolean =>
  state === 'Aborted' && /^\S+ was (rejected before|stopped in another channel)/.test(message);

export function stop(status: RolloutStatus, at: string, message: string): RolloutStatus {
  const { rejected, target, lastGood } = status;
  return {
    ...status,
    state: 'Aborted',
    message,
    endedAt: at,
    awaiting: undefined,
    waitsFor: undefined,
    dueAt: undefined,
    rejected: target === lastGood ? rejected : withRejected(rejected, target),
  };
}

/** Updates a record whose track left the catalog. A mandatory module is uninstalled, so it starts afresh. */
export function unoffered(status: RolloutStatus, { channel }: Track, at: string): RolloutStatus {
  const mandatory = channel === mandatoryChannel;
  const none = { lastGood: undefined, previous: undefined };
  if (mandatory && status.state === 'Halted') {
    const stopped = stop(status, at, `${status.target} was withdrawn after it had halted`);
    return { ...stopped, ...none, waves: [], failed: [], deferred: [] };
  }
  // A stopped rollout keeps its message, because nothing would restore it when the channel returns.
  const message = isStopped(status.state) ? status.message : 'the catalog no longer has this channel';
  return { ...withoutSoak(status), ...(mandatory && none), dueAt: undefined, message };
}

/** Keeps an idle record under no policy unchanged, so that it is not rewritten as clusters come and go. */
export function whenIdle(before: RolloutStatus, { status, admissions, busy }: Outcome): RolloutStatus {
  const none = { waves: [], failed: [], deferred: [], progress: undefined, dueAt: undefined };
  if (isUnproven(status))
    return { ...status, ...none, message: `no cluster had to change for ${status.target}` };
  const finished = before.state === 'Succeeded' && before.waves.every(({ ready, total }) => ready === total);
  const idle = status.state === 'Succeeded' && admissions.length === 0 && !busy;
  return finished && idle ? { ...before, frozen: status.frozen, epoch: status.epoch } : status;
}

/** Restarts the soaks, because time during which no round checked a wave must not count. */
export const withoutSoak = (status: RolloutStatus): RolloutStatus => ({
  ...status,
  waitsFor: undefined,
  waves: status.waves.map((wave) => ({ ...wave, soakingSince: undefined })),
});

/** Resumes a rollout. Its failures still count, so it halts again if they still exceed the budget. */
export function resumed(status: RolloutStatus, at: string): RolloutStatus {
  const { target, lastGood, epoch, state } = status;
  const rejected = status.rejected.filter((version) => version !== target);
  if (isRollback(state))
    return begin({ offered: target, at, stoppedElsewhere: [] }, lastGood, { ...status, rejected });
  // Unlike a cluster, a check that has failed is judged afresh.
  const waves = withoutSoak(status).waves.map((wave) =>
    wave.passedAt ? wave : { ...wave, checks: undefined },
  );
  const endedAt = undefined;
  return { ...status, state: 'Progressing', message: 'resuming', rejected, epoch: epoch + 1, waves, endedAt };
}

export const canBeOrdered: Record<Verb, (status: RolloutStatus) => boolean> = {
  pause: ({ state }) => state === 'Progressing',
  resume: ({ state }) => ['Paused', 'Halted', 'Aborted', 'RolledBack'].includes(state),
  approve: ({ state, awaiting }) => state === 'Progressing' && !!awaiting,
  abort: ({ state }) => isUnderWay(state),
  rollback: ({ state, previous, target }) => !isRollback(state) && !!previous && previous !== target,
};

const needs: Record<Verb, string> = {
  pause: 'only a progressing rollout can be paused',
  resume: 'only a paused, halted, aborted or rolled back rollout can be resumed',
  approve: 'no wave is waiting for approval',
  abort: 'only a rollout that is under way can be aborted',
  rollback: 'there is no earlier version to go back to',
};

export const pausedBy = ({ by = 'someone', reason }: Partial<Order> = {}): string =>
  `paused by ${by}${reason ? `: ${reason}` : ''}`;

function carryOut(status: RolloutStatus, order: Order): RolloutStatus {
  const { verb, by, at } = order;
  if (verb === 'pause') return { ...status, state: 'Paused', waitsFor: undefined, message: pausedBy(order) };
  if (verb === 'resume') return resumed(status, at);
  // Reset `lastGood`, because a version that halts during catch-up has already become the last good one.
  if (verb === 'abort') return stop({ ...status, lastGood: status.previous }, at, `aborted by ${by}`);
  if (verb === 'rollback') {
    const stopped = stop({ ...status, lastGood: status.previous }, at, `rolling back, at ${by}'s order`);
    const cleared = { wave: undefined, endedAt: undefined, waves: [], failed: [], deferred: [] };
    return { ...stopped, ...cleared, state: 'RollingBack' };
  }
  const leave = status.awaiting === 'Approval' ? { approved: true } : { waived: true };
  const waves = status.waves.map((wave) => (wave.name === status.wave ? { ...wave, ...leave } : wave));
  return { ...status, waves, awaiting: undefined, message: `wave ${status.wave} approved by ${by}` };
}

export function obey(status: RolloutStatus, order: Order): RolloutStatus {
  if (!canBeOrdered[order.verb](status))
    throw new PawlError('Rejected', `it is ${status.state}, and ${needs[order.verb]}`, { retryable: false });
  return { ...carryOut(status, order), lastOrder: order, orders: logged(status, order) };
}
