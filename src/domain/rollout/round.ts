// One round of a rollout: the clusters as they stand, and what is to be written about them.
import type { Release } from '../kyma/resolve.js';
import { type Admission, lastAdmission } from './admission.js';
import {
  absence,
  type Goal,
  isApplied,
  type Member,
  type Standing,
  standingOf,
  type Surroundings,
} from './members.js';
import type { Policy } from './policy.js';
import type { ClusterNote, RolloutStatus, Tally, Track } from './types.js';

export interface Situation extends Surroundings {
  track: Track;
  policy: Policy;
  frozen: boolean;
  members: Member[];
  release(version: string): Release | undefined;
}

export interface Outcome {
  status: RolloutStatus;
  admissions: { member: Member; admission: Admission }[];
  /** Clusters whose runtimes must be looked at before a wave can open or pass. */
  unverified?: Member[];
  /** Ready clusters of the wave that is soaking. */
  soaking?: Member[];
  /** Whether anything will change by itself soon. */
  busy?: boolean;
}

export interface Judged extends Member {
  standing: Standing;
  wave: string;
  goal: Goal;
}

export const notesKept = 50;
const noteLength = 300;

export const among = (members: Judged[], ...states: Standing['is'][]): Judged[] =>
  members.filter(({ standing }) => states.includes(standing.is));

export const clusters = (count: number): string => `${count} cluster${count === 1 ? '' : 's'}`;

export function judge(
  member: Member,
  wave: string,
  { version, rollback }: Pick<Goal, 'version' | 'rollback'>,
  { epoch }: RolloutStatus,
  situation: Situation,
): Judged {
  const { track, policy } = situation;
  const release = situation.release(version);
  const goal = { ...track, version, rollback, release, epoch, deadlineMs: policy.deadline };
  return { ...member, wave, goal, standing: standingOf(member, goal, situation) };
}

/** How many of a soaking wave's runtimes are looked at in a round. All of them are before it passes. */
const soakSample = 50;

/** Admitted, and by its own account neither Ready nor away. */
const isInDoubt = (member: Member): boolean =>
  !!member.admission &&
  !absence(member) &&
  !(isApplied(member, member.admission.version) && member.manifest.status?.state === 'Ready');

/** The runtimes that a round looks at first, given its outcome with no looks. `chance` is from 0 up to 1. */
export function firstLooks(members: Member[], outcome: Outcome, chance: number): Member[] {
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

/** No wave waits for a cluster that is admitted once the last soak's time is up. */
function isLate({ state, waves }: RolloutStatus, { policy, now }: Situation): boolean {
  const [since, soak = 0] = [waves.at(-1)?.soakingSince, policy.waves.at(-1)?.soak];
  return state === 'Succeeded' || (!!since && now.getTime() >= Date.parse(since) + soak);
}

function admit(member: Judged, status: RolloutStatus, situation: Situation): Admission {
  const { kyma, running, goal, wave } = member;
  const last = lastAdmission(kyma, goal.module);
  // A version that an unfinished rollout left behind is nothing to go back to.
  const leftBehind = last?.version === running && !last.rollback && running !== status.previous;
  return {
    channel: goal.channel,
    rollout: status.startedAt,
    epoch: status.epoch,
    wave,
    version: goal.version,
    from: member.admission?.from ?? (leftBehind ? last.from : running),
    at: situation.now.toISOString(),
    rollback: goal.rollback,
    late: isLate(status, situation) || undefined,
  };
}

/** Fills the free places from `open`, takes them back from clusters that dropped out, and extends stalls. */
export function admissionsFor(
  all: Judged[],
  open: Judged[],
  status: RolloutStatus,
  situation: Situation,
): Outcome['admissions'] {
  const free = Math.max(0, situation.policy.maxConcurrent - among(all, 'Updating').length);
  const waiting = among(open, 'Waiting').sort((a, b) => Number(!a.admission) - Number(!b.admission));
  const amended = all.flatMap((member): Outcome['admissions'] => {
    const { admission, standing } = member;
    if (!admission || admission.suspended) return [];
    if (standing.is === 'Deferred') return [{ member, admission: { ...admission, suspended: true } }];
    if (standing.is !== 'Updating' || !standing.stalled) return [];
    const late = admission.late ?? (isLate(status, situation) || undefined);
    return [{ member, admission: { ...admission, at: situation.now.toISOString(), extended: true, late } }];
  });
  return [
    ...amended,
    ...waiting.slice(0, free).map((member) => ({ member, admission: admit(member, status, situation) })),
  ];
}
