// How a rollout's record follows the catalog, and people's orders.
import semver from 'semver';
import { PawlError } from '../../support/errors.js';
import { namesInvalidRelease } from '../kyma/module-status.js';
import { isDowngrade } from '../kyma/resolve.js';
import type { Member } from './members.js';
import { isRollback, type Order, type RolloutState, type RolloutStatus, type Verb } from './types.js';

const rejectedKept = 20;

const withRejected = (rejected: string[], version: string): string[] =>
  [...rejected.filter((other) => other !== version), version].slice(-rejectedKept);

export const isUnderWay = (state: RolloutState): boolean =>
  state === 'Progressing' || state === 'Paused' || state === 'Halted';

/** The version that most clusters run, with Ready ones counting first and a tie going to the lower. */
export function prevailingVersion(members: Member[], offered: string): string {
  const refused = ({ running, manifest }: Member): boolean =>
    running === manifest.spec.version && namesInvalidRelease(manifest);
  const candidates = members.filter(
    (member) => member.running && !isDowngrade(member.running, offered) && !refused(member),
  );
  const ready = candidates.filter(({ manifest }) => manifest.status?.state === 'Ready');
  const counts = new Map<string, number>();
  for (const { running } of ready.length > 0 ? ready : candidates)
    counts.set(running, (counts.get(running) ?? 0) + 1);
  const order = (version: string): semver.SemVer | string =>
    semver.parse(version) ?? semver.coerce(version) ?? '0.0.0';
  const [first] = [...counts].sort(([a, m], [b, n]) => n - m || semver.compare(order(a), order(b)));
  return first?.[0] ?? offered;
}

function begin(target: string, lastGood: string, at: string, before?: RolloutStatus): RolloutStatus {
  const rejected = before?.rejected ?? [];
  const known = rejected.includes(target) && target !== lastGood;
  return {
    state: known ? 'Aborted' : 'Progressing',
    message: known ? `${target} was rejected before; resume to try it again` : 'starting',
    startedAt: at,
    target,
    lastGood,
    previous: lastGood,
    rejected,
    epoch: 0,
    frozen: before?.frozen,
    waves: [],
    failed: [],
    deferred: [],
    releases: before?.releases ?? [],
  };
}

function stop(status: RolloutStatus, at: string, message: string): RolloutStatus {
  const { rejected, target, lastGood } = status;
  return {
    ...status,
    state: 'Aborted',
    message,
    endedAt: at,
    awaiting: undefined,
    dueAt: undefined,
    rejected: target === lastGood ? rejected : withRejected(rejected, target),
  };
}

/** The record once it knows what the catalog offers. `members` matter only to a record that is being begun. */
export function follow(
  status: RolloutStatus | undefined,
  offered: string,
  members: Member[],
  at: string,
): RolloutStatus {
  if (!status?.lastGood) return begin(offered, prevailingVersion(members, offered), at, status);
  if (status.target === offered) return status;
  // The record stays with the withdrawn version, so that it can still be rolled back.
  const wentBack = `the catalog went back to ${offered}`;
  if (offered === status.lastGood) return isUnderWay(status.state) ? stop(status, at, wentBack) : status;
  if (offered === status.previous && isDowngrade(status.target, offered))
    return stop({ ...status, lastGood: offered }, at, wentBack);
  return begin(offered, status.lastGood, at, status.state === 'Halted' ? stop(status, at, '') : status);
}

/** The fleet will move without this record, so a later policy begins it again from the Manifests. */
export const ungoverned = (status: RolloutStatus): RolloutStatus => ({
  ...begin(status.target, '', status.startedAt, status),
  state: 'NoPolicy',
  message: 'no RolloutPolicy covers this module',
  lastGood: undefined,
  previous: undefined,
  releases: [],
});

/** Time in which no round watched a wave is no part of its soak. */
export const withoutSoak = (status: RolloutStatus): RolloutStatus => ({
  ...status,
  waves: status.waves.map((wave) => ({ ...wave, soakingSince: undefined })),
});

/** Nothing is forgiven: a rollout whose failures are still past the budget halts again. */
export function resumed(status: RolloutStatus, at: string): RolloutStatus {
  const { target, lastGood = '', epoch, state } = status;
  const rejected = status.rejected.filter((version) => version !== target);
  if (isRollback(state)) return begin(target, lastGood, at, { ...status, rejected });
  const { waves } = withoutSoak(status);
  const endedAt = undefined;
  return { ...status, state: 'Progressing', message: 'resuming', rejected, epoch: epoch + 1, waves, endedAt };
}

const canBeOrdered: Record<Verb, (status: RolloutStatus) => boolean> = {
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

function carryOut(status: RolloutStatus, { verb, by, at }: Order): RolloutStatus {
  if (verb === 'pause') return { ...status, state: 'Paused', message: `paused by ${by}` };
  if (verb === 'resume') return resumed(status, at);
  // A version that halts while clusters are caught up has become the last good one already.
  if (verb === 'abort')
    return stop({ ...status, lastGood: status.previous ?? status.lastGood }, at, `aborted by ${by}`);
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
  return { ...carryOut(status, order), lastOrder: order };
}
