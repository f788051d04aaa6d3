// Advances a rollout by one round: finds the current wave, checks if it passes, and admits more clusters.
import { versionIn } from '../../kyma/rules/revision.js';
import { type Review, reviewChecks } from './checks/review.js';
import { delayed, delayOf } from './delay.js';
import type { Member } from './members.js';
import type { Wave } from './policy.js';
import { pausedBy, withoutSoak } from './record.js';
import { rollBack } from './rollback.js';
import {
  admissionsFor,
  among,
  budgetFor,
  clusters,
  judge,
  type Judged,
  noteLength,
  notesKept,
  type Outcome,
  type Situation,
  summaryOf,
  tally,
} from './round.js';
import { invalidRelease, isPinned } from './standing.js';
import { isRollback, isStopped } from './states.js';
import type { RolloutStatus, WaveStatus } from './types.js';
import { splitIntoWaves } from './waves.js';

interface Stage {
  wave: Wave;
  members: Judged[];
  status: WaveStatus;
}

type Verdict = Pick<RolloutStatus, 'message' | 'awaiting' | 'waitsFor'> &
  Pick<Outcome, 'unverified' | 'soaking' | 'busy' | 'dueChecks'> & {
    admits?: boolean;
    soakingSince?: string;
    /** A check has failed, and `message` says how. */
    halts?: boolean;
  };

const failuresNamed = 5;
/** While a wave fills, this many of its most recently updated Ready clusters get a health check. */
const latestWatched = 10;
const noWave = { is: 'Deferred', reason: 'NoWave', message: 'no wave of the policy includes it' } as const;

/** A cluster that already runs a higher version is listed, but takes no part in the rollout. */
const takesPart = ({ standing }: Judged): boolean => !('reason' in standing && standing.reason === 'Ahead');

/** A pinned cluster neither proves a version nor is waited for. */
const canMove = (member: Judged): boolean => takesPart(member) && !isPinned(member.standing);

const passingReasons = ['Unreachable', 'Held', 'OutOfWindow', 'Hibernated', 'Moving'];

const isStillToCome = ({ standing }: Judged): boolean =>
  standing.is === 'Waiting' || (standing.is === 'Deferred' && passingReasons.includes(standing.reason));

const hasTarget = ({ running, goal }: Judged): boolean => running === goal.version;

const admittedAfter = ({ admission }: Judged, time: string): boolean => !!admission && admission.at > time;

/** Drops a cluster's admission once the rollout has succeeded, so later faults don't blame the version. */
function unlessVouchedFor(member: Member, { state, target, failed, deferred }: RolloutStatus): Member {
  const over = state === 'Succeeded' && member.running === target && !member.admission?.late;
  return over && ![...failed, ...deferred].some(({ cluster }) => cluster === member.cluster)
    ? { ...member, admission: undefined }
    : member;
}

function stagesOf(status: RolloutStatus, situation: Situation): { stages: Stage[]; all: Judged[] } {
  const { policy, members } = situation;
  const groups = splitIntoWaves(members, policy.waves).map((group, index) =>
    group.map((member) =>
      judge(
        unlessVouchedFor(member, status),
        policy.waves[index]?.name ?? '',
        { version: status.target },
        status,
        situation,
      ),
    ),
  );
  const stages = policy.waves.map((wave, index) => {
    const group = groups[index] ?? [];
    const stored = status.waves.find(({ name }) => name === wave.name);
    return { wave, members: group, status: { ...stored, name: wave.name, ...tally(group) } };
  });
  const outside = (groups.at(-1) ?? []).map((member) =>
    member.standing.is === 'Waiting' ? { ...member, standing: noWave } : member,
  );
  return { stages, all: [...stages.flatMap((stage) => stage.members), ...outside] };
}

function summaryOfFailures(failed: Judged[], budget?: number): string {
  const named = summaryOf(failed)
    .failed.slice(0, failuresNamed)
    .map(({ cluster, reason, message }) => `${cluster} (${message ?? reason})`);
  const more = failed.length > named.length ? `, and ${failed.length - named.length} more` : '';
  const allowed = budget === undefined ? '' : `, with ${budget} allowed`;
  return `failed on ${clusters(failed.length)}${allowed}: ${named.join(', ')}${more}`;
}

/** Keeps a new wave closed until earlier ones pass a health check, as their Manifests may be out of date. */
function relapse({ wave, members }: Stage, begun: Judged[], spare: number): Verdict | undefined {
  if (members.some(({ admission }) => admission) || among(members, 'Waiting').length === 0) return undefined;
  const earlier = begun.filter((member) => member.wave !== wave.name);
  const unready = among(earlier, 'Waiting', 'Updating').filter(hasTarget).length;
  if (unready > spare) {
    const message = `wave ${wave.name} waits for ${clusters(unready)} of earlier waves to be Ready`;
    return { message, busy: true };
  }
  const unverified = among(earlier, 'Ready').filter(({ healthCheck }) => !healthCheck);
  if (unverified.length === 0) return undefined;
  return { message: `wave ${wave.name} waits for a look at earlier waves`, unverified, busy: true };
}

/** Notes the results of the wave's checks in its status. */
function checksOf(
  { wave, members, status }: Stage,
  { now, track: { module, channel }, measurements }: Situation,
  soakEndedAt?: Date,
): Pick<Review, 'failure' | 'wait'> & Pick<Outcome, 'dueChecks'> {
  const { results, due, ...rest } = reviewChecks(wave, status.checks, measurements, { now, soakEndedAt });
  status.checks = results.length > 0 ? results : undefined;
  const dueChecks = due.map((check) => {
    const proof = among(members, 'Ready');
    const version = versionIn(proof[0]?.goal.version ?? '');
    const names = proof.map(({ kyma }) => kyma.metadata.name).sort();
    return { check, subject: { module, channel, version, wave: wave.name, clusters: names } };
  });
  return { ...rest, dueChecks };
}

/** Why the wave has not passed, or undefined if it has. `begun` includes the clusters of earlier waves. */
function obstacle(stage: Stage, begun: Judged[], later: Judged[], situation: Situation): Verdict | undefined {
  const { wave, members, status } = stage;
  const { now, policy } = situation;
  if (wave.approval === 'manual' && !status.approved)
    return { awaiting: 'Approval', message: `wave ${wave.name} needs "pawl rollout approve"` };

  // A soak covers the clusters that it began with. The budget allows for some being briefly not Ready.
  const since = status.soakingSince;
  const soaked = since ? members.filter((member) => hasTarget(member) && !admittedAfter(member, since)) : [];
  const goesOn = among(soaked, 'Ready').length > 0;
  const unsettled = among(goesOn ? soaked : begun, 'Waiting', 'Updating').length;
  const spare = budgetFor(policy, begun) - among(begun, 'Failed').length;
  if (unsettled > (goesOn ? spare : 0)) {
    const [cause] = begun.flatMap(({ cluster, standing }) =>
      standing.is === 'Updating' && standing.cause
        ? `; ${cluster}: ${standing.cause.slice(0, noteLength)}`
        : [],
    );
    const message = `wave ${wave.name}: ${status.ready} of ${clusters(status.total)} Ready${cause ?? ''}`;
    const soaking = among(members, 'Ready')
      .filter(({ admission }) => admission)
      .sort((a, b) => (b.since ?? 0) - (a.since ?? 0))
      .slice(0, latestWatched);
    return relapse(stage, begun, spare) ?? { message, soaking, admits: true, busy: true };
  }

  const proof = among(members, 'Ready');
  if (policy.slowStart && status.failed > proof.length && !status.waived) {
    const message = `it ${summaryOfFailures(among(members, 'Failed'))}; it is not taken for good until most are Ready`;
    return { awaiting: 'Proof', message };
  }
  if (proof.length === 0) {
    // Ready clusters of earlier waves suffice if this wave is empty, or no later cluster is waiting.
    const idle = !members.some(canMove) || !later.some(isStillToCome);
    if (status.waived || (idle && among(begun, 'Ready').length > 0)) return undefined;
    const why = members.length === 0 ? 'has no clusters' : 'has no cluster that can prove the version';
    const message = `wave ${wave.name} ${why}; wait for one, or pass it with "pawl rollout approve"`;
    return { awaiting: 'Proof', message };
  }

  const soakingSince = goesOn && since ? since : now.toISOString();
  const endsAt = new Date(Date.parse(soakingSince) + wave.soak);
  // Wait for clusters that joined during the soak, but not for later ones, or the wait might never end.
  const joining = among(begun, 'Updating').some(
    (member) => admittedAfter(member, soakingSince) && !admittedAfter(member, endsAt.toISOString()),
  );
  const over = now >= endsAt && !joining;
  const { failure, wait, dueChecks } = checksOf(stage, situation, over ? endsAt : undefined);
  if (failure) return { halts: true, message: failure };
  const goingOn = { dueChecks, soakingSince, soaking: proof, admits: true, busy: true };
  if (over && wait) return { ...goingOn, waitsFor: 'Check', message: `wave ${wave.name} waits for ${wait}` };
  const unverified = over ? proof.filter(({ healthCheck }) => !healthCheck) : [];
  if (over && unverified.length === 0) return undefined;
  const rest = joining ? ', and until the clusters that joined it are Ready' : '';
  const doubt = wait ? `, and then waits for ${wait}` : '';
  const message = `wave ${wave.name} is soaking until ${endsAt.toISOString()}${rest}${doubt}`;
  return { ...goingOn, message, unverified };
}

function rollForward(before: RolloutStatus, situation: Situation): Outcome {
  const { policy, frozen, now } = situation;
  const { stages, all } = stagesOf(before, situation);
  // A failed cluster that is retried stays listed as failed until it is Ready or fails again.
  const notes = new Map(before.failed.map((note) => [note.cluster, note]));
  const onTrial = among(all, 'Waiting', 'Updating').filter(({ cluster }) => notes.has(cluster));
  const listed = all.map((member): Judged => {
    const note = onTrial.includes(member) && notes.get(member.cluster);
    return note
      ? { ...member, standing: { is: 'Failed', reason: note.reason, message: note.message } }
      : member;
  });
  const summary = summaryOf(listed);
  /** Admits only retried clusters while they could exceed the budget. A full list counts as exceeding it. */
  const admissible = (open: Judged[], begun: Judged[]): Judged[] => {
    const inDoubt = onTrial.some((member) => member.standing.is === 'Updating' || open.includes(member));
    const allowed = Math.min(budgetFor(policy, begun), notesKept - 1);
    const atRisk = inDoubt && among(listed, 'Failed').length > allowed;
    return atRisk ? open.filter((member) => onTrial.includes(member)) : open;
  };
  const conclude = (change: Partial<RolloutStatus>, open?: Judged[], more?: Partial<Outcome>): Outcome => {
    const waves = stages.map((stage) => stage.status);
    const status = { ...before, ...summary, waves, awaiting: undefined, waitsFor: undefined, ...change };
    // Admitting a cluster that has the target changes nothing on it, and starts its deadline.
    const changes = among(open ?? [], 'Waiting').some((member) => !hasTarget(member));
    const delay =
      changes && delayOf(policy, now, status.state === 'Succeeded' ? undefined : situation.predecessor);
    const admissions = open
      ? admissionsFor(all, delay ? open.filter(hasTarget) : open, status, situation)
      : [];
    // When admissions are closed, only a cluster that has begun to apply the target can make progress.
    const moving = among(all, 'Updating').filter(({ running }) => open ?? running === before.target);
    const busy = admissions.length + moving.length > 0;
    if (!delay) return { status, admissions, busy, ...more };
    const soaks = waves.some(({ soakingSince }) => soakingSince);
    return { status: delayed(status, delay), admissions, ...more, busy: busy || soaks };
  };
  const halt = (failed: Judged[], begun: Judged[]): Outcome | undefined => {
    // The budget is for faults of single clusters. An invalid release would fail everywhere, so it gets none.
    const invalid = failed.some(({ standing }) => 'reason' in standing && standing.reason === invalidRelease);
    const budget = invalid && !policy.slowStart ? 0 : budgetFor(policy, begun);
    if (failed.length <= budget) return undefined;
    const message = `${before.target} ${summaryOfFailures(failed, budget)}`;
    return conclude({ state: 'Halted', message }, undefined, { busy: false });
  };
  const catchUp = (): Outcome => {
    const { ready, total } = tally(all);
    const message = `${ready} of ${clusters(total)} Ready on ${before.target}`;
    const endedAt = before.endedAt ?? now.toISOString();
    const done = { state: 'Succeeded', lastGood: before.target, wave: undefined, endedAt, message } as const;
    const late = among(all, 'Failed').filter(({ admission }) => admission?.late);
    // A new cluster that is already installing the target needs no admission.
    const behind = among(all, 'Waiting').filter((member) => !hasTarget(member) || onTrial.includes(member));
    const halted = behind.length > 0 && halt(late, all);
    return halted || conclude(done, frozen ? undefined : admissible(behind, all));
  };

  if (before.state === 'Succeeded') return catchUp();
  // If no cluster has to change there is nothing to prove, as when a policy is first applied to a fleet.
  const untouched = ({ running, admission }: Judged): boolean => running === before.target && !admission;
  const settled = all.filter(canMove).every(untouched);
  if (settled && before.target === before.lastGood) return catchUp();
  if (before.state === 'Paused') return conclude({ message: pausedBy(before.lastOrder) });
  if (frozen) return conclude({ message: 'the fleet is frozen; "pawl unfreeze" resumes' });
  if (!all.some(takesPart)) return catchUp();

  for (const [index, stage] of stages.entries()) {
    if (stage.status.passedAt) continue;
    const begun = stages.slice(0, index + 1).flatMap(({ members }) => members);
    const later = stages.slice(index + 1).flatMap(({ members }) => members);
    const halted = halt(among(all, 'Failed'), begun);
    if (halted) return { ...halted, status: { ...halted.status, wave: stage.wave.name } };

    const verdict = obstacle(stage, begun, later, situation);
    stage.status.soakingSince = verdict?.soakingSince;
    if (!verdict) {
      stage.status.passedAt = now.toISOString();
      continue;
    }
    const { message, awaiting, waitsFor, admits, halts, soakingSince: _, ...more } = verdict;
    if (halts) {
      const change = {
        state: 'Halted',
        wave: stage.wave.name,
        message: `${before.target} ${message}`,
      } as const;
      return conclude(change, undefined, { busy: false });
    }
    const open = admits ? begun : stages.slice(0, index).flatMap(({ members }) => members);
    return conclude({ wave: stage.wave.name, message, awaiting, waitsFor }, admissible(open, begun), more);
  }
  return catchUp();
}

export function advance(stored: RolloutStatus, situation: Situation): Outcome {
  const thawed = stored.frozen && !situation.frozen;
  const kept = situation.frozen ? withoutSoak(stored) : stored;
  const status = { ...kept, frozen: situation.frozen || undefined, epoch: stored.epoch + (thawed ? 1 : 0) };
  if (isRollback(status.state)) return rollBack(status, situation);
  // A halted or aborted rollout keeps its status as it was when it stopped.
  if (isStopped(status.state)) return { status, admissions: [] };
  return rollForward(status, situation);
}
