// One round of a rollout: the clusters as they stand, and what is to be written about them.
import { digestOf } from '../../../lib/digest.js';
import type { Release } from '../../kyma/rules/types.js';
import { type Admission, lastAdmission } from './admission.js';
import type { DueCheck, Measurements } from './checks/review.js';
import { isApplied, type Member } from './members.js';
import { failureBudget, type Policy } from './policy.js';
import { absence, type Goal, type Standing, standingOf, type Surroundings } from './standing.js';
import { isRollback } from './states.js';
import type { ClusterNote, RolloutStatus, Tally, Track } from './types.js';

export interface Situation extends Surroundings {
  track: Track;
  policy: Policy;
  frozen: boolean;
  members: Member[];
  mayDowngrade?: boolean;
  /** Upgrades of Ready clusters are spread over this long. */
  spreadMs?: number;
  /** Describes the unfinished rollouts that this one must come after. */
  predecessor?: string;
  measurements?: Measurements;
  release(version: string): Release | undefined;
}

export interface Outcome {
  status: RolloutStatus;
  admissions: { member: Member; admission: Admission }[];
  /** Clusters that need a health check before a wave can open or pass. */
  unverified?: Member[];
  /** The current wave's Ready clusters, of which each round checks a sample. */
  soaking?: Member[];
  /** The checks that the current wave needs measured. */
  dueChecks?: DueCheck[];
  /** Whether anything will change by itself soon. */
  busy?: boolean;
  /** Every cluster that a rollback takes back, or has taken back. */
  returning?: Judged[];
}

export interface Judged extends Member {
  standing: Standing;
  wave: string;
  goal: Goal;
}

export const notesKept = 50;
export const noteLength = 600;

export const among = (members: Judged[], ...states: Standing['is'][]): Judged[] =>
  members.filter(({ standing }) => states.includes(standing.is));

export const clusters = (count: number): string => `${count} cluster${count === 1 ? '' : 's'}`;

export function judge(
  member: Member,
  wave: string,
  { version, rollback }: Pick<Goal, 'version' | 'rollback'>,
  { epoch, rejected }: RolloutStatus,
  situation: Situation,
): Judged {
  const { track, policy, mayDowngrade } = situation;
  const release = situation.release(version);
  const goal = {
    ...track,
    version,
    rollback,
    release,
    epoch,
    rejected,
    mayDowngrade,
    deadlineMs: policy.deadline,
  };
  return { ...member, wave, goal, standing: standingOf(member, goal, situation) };
}

/** How many of a soaking wave's runtimes are checked in each round. All are checked before it passes. */
const soakSample = 50;

/** Whether an admitted, reachable cluster is not Ready, or was failing at its last health check. */
function isInDoubt(member: Member): boolean {
  const { admission, state } = member;
  if (!admission || absence(member)) return false;
  return !!admission.doubtedAt || !isApplied(member, admission.version) || state !== 'Ready';
}

/** Picks the clusters to check first, given the round's outcome without checks. `chance` is in [0, 1). */
export function firstChecks(members: Member[], outcome: Outcome, chance: number): Member[] {
  const { soaking = [], unverified = [] } = outcome;
  const start = Math.floor(chance * soaking.length);
  const sample = [...soaking.slice(start), ...soaking.slice(0, start)].slice(0, soakSample);
  return [...members.filter(isInDoubt), ...sample, ...unverified];
}

export const tally = (members: Judged[]): Tally => ({
  total: members.length,
  ready: among(members, 'Ready').length,
  updating: among(members, 'Updating').length,
  failed: among(members, 'Failed').length,
  deferred: among(members, 'Deferred').length,
});

/** How many of the clusters in the waves that have begun may fail. */
export const budgetFor = (policy: Policy, begun: Judged[]): number =>
  Math.max(
    failureBudget(policy, begun.length),
    policy.slowStart ? Math.floor(among(begun, 'Ready', 'Updating', 'Failed').length / 2) : 0,
  );

const notesOn = (members: Judged[]): ClusterNote[] =>
  members
    .flatMap(({ cluster, standing }) =>
      'reason' in standing
        ? { cluster, reason: standing.reason, message: standing.message?.slice(0, noteLength) }
        : [],
    )
    .sort((a, b) => (a.cluster < b.cluster ? -1 : 1))
    .slice(0, notesKept);

type Summary = Pick<RolloutStatus, 'progress' | 'failed' | 'deferred' | 'dueAt'>;

export const summaryOf = (members: Judged[]): Summary => ({
  dueAt: members
    .flatMap(({ standing }) => ('until' in standing && standing.until?.toISOString()) || [])
    .sort()[0],
  progress: `${among(members, 'Ready').length}/${members.length}`,
  failed: notesOn(among(members, 'Failed')),
  deferred: notesOn(among(members, 'Deferred')),
});

/** Whether the last soak has ended, after which no wave waits for a newly admitted cluster. */
function isLate({ state, waves }: RolloutStatus, { policy, now }: Situation): boolean {
  const [since, soak = 0] = [waves.at(-1)?.soakingSince, policy.waves.at(-1)?.soak];
  return state === 'Succeeded' || (!!since && now.getTime() >= Date.parse(since) + soak);
}

function admit(member: Judged, status: RolloutStatus, situation: Situation): Admission {
  const { kyma, running, goal, wave } = member;
  const last = lastAdmission(kyma, goal.module);
  // A version left by an unfinished rollout is not safe to go back to, so keep the earlier `from`.
  const leftBehind =
    !!last && running !== status.previous && (last.version === running || running !== goal.version);
  return {
    channel: goal.channel,
    rollout: status.startedAt,
    epoch: status.epoch,
    wave,
    version: goal.version,
    from: member.admission?.from ?? (leftBehind ? last.from : running),
    at: situation.now.toISOString(),
    rollback: goal.rollback,
    rejects: goal.rollback ? status.target : undefined,
    late: isLate(status, situation) || undefined,
  };
}

const initialSlots = 5;

/** In a slow start, each Ready cluster adds two slots, and a failed one keeps its slot. */
function freeSlots(all: Judged[], { state }: RolloutStatus, { maxConcurrent, slowStart }: Policy): number {
  const { ready, updating, failed } = tally(all);
  const earned = slowStart && !isRollback(state) ? initialSlots + 2 * ready - failed : Infinity;
  return Math.max(0, Math.min(maxConcurrent, earned) - updating);
}

/** Whether a cluster's delay is over. One that is not Ready has none, as it may need this release. */
function hasItsTurn(
  { cluster, state }: Judged,
  status: RolloutStatus,
  { spreadMs, now }: Situation,
): boolean {
  if (!spreadMs || state !== 'Ready' || status.state !== 'Progressing') return true;
  const share = parseInt(digestOf([cluster, status.target], 4), 16) / 0x10000;
  return now.getTime() >= Date.parse(status.startedAt) + share * spreadMs;
}

/** Fills free slots from `open`, and updates the admissions of deferred, failing and stalled clusters. */
export function admissionsFor(
  all: Judged[],
  open: Judged[],
  status: RolloutStatus,
  situation: Situation,
): Outcome['admissions'] {
  const free = freeSlots(all, status, situation.policy);
  const waiting = among(open, 'Waiting')
    .filter((member) => hasItsTurn(member, status, situation))
    .sort((a, b) => Number(!a.admission) - Number(!b.admission));
  const amended = all.flatMap((member): Outcome['admissions'] => {
    const { admission, standing } = member;
    if (!admission || admission.suspended) return [];
    if (standing.is === 'Deferred') return [{ member, admission: { ...admission, suspended: true } }];
    if (standing.is === 'Ready' && admission.doubtedAt && member.healthCheck)
      return [{ member, admission: { ...admission, doubtedAt: undefined } }];
    if (standing.is !== 'Updating') return [];
    if (standing.failing && !admission.doubtedAt)
      return [{ member, admission: { ...admission, doubtedAt: situation.now.toISOString() } }];
    if (!standing.stalled) return [];
    const late = admission.late ?? (isLate(status, situation) || undefined);
    return [{ member, admission: { ...admission, at: situation.now.toISOString(), extended: true, late } }];
  });
  return [
    ...amended,
    ...waiting.slice(0, free).map((member) => ({ member, admission: admit(member, status, situation) })),
  ];
}
