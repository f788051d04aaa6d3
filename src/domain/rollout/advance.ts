// Takes a rollout one round forward: which wave it is in, whether that passes, and who goes next.
import { failureBudget, type Wave } from './policy.js';
import { rollBack } from './rollback.js';
import {
  admissionsFor,
  among,
  clusters,
  judge,
  type Judged,
  type Outcome,
  type Situation,
  summaryOf,
  tally,
} from './round.js';
import { isRollback, type RolloutStatus, type WaveStatus } from './types.js';
import { splitIntoWaves } from './waves.js';

interface Stage {
  wave: Wave;
  members: Judged[];
  status: WaveStatus;
}

type Verdict = Pick<RolloutStatus, 'message' | 'awaiting'> &
  Pick<Outcome, 'unverified' | 'soaking' | 'busy'> & { admits?: boolean; soakingSince?: string };

const failuresNamed = 5;
const noWave = { is: 'Deferred', reason: 'NoWave', message: 'no wave of the policy includes it' } as const;

/** One that already has a higher version has no part in the rollout, beyond being listed. */
const takesPart = ({ standing }: Judged): boolean => !('reason' in standing && standing.reason === 'Ahead');

function stagesOf(status: RolloutStatus, situation: Situation): { stages: Stage[]; all: Judged[] } {
  const { policy, members } = situation;
  const groups = splitIntoWaves(members, policy.waves).map((group, index) =>
    group.map((member) =>
      judge(member, policy.waves[index]?.name ?? '', { version: status.target }, status, situation),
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

function haltMessage(failed: Judged[], budget: number, target: string): string {
  const named = summaryOf(failed)
    .failed.slice(0, failuresNamed)
    .map(({ cluster, reason, message }) => `${cluster} (${message ?? reason})`);
  const more = failed.length > named.length ? `, and ${failed.length - named.length} more` : '';
  return `${target} failed on ${clusters(failed.length)}, with ${budget} allowed: ${named.join(', ')}${more}`;
}

/** Why the wave has not passed, or undefined if it has. `begun` includes the clusters of earlier waves. */
function obstacle(stage: Stage, begun: Judged[], later: Judged[], situation: Situation): Verdict | undefined {
  const { wave, members, status } = stage;
  const { now, policy } = situation;
  if (wave.approval === 'manual' && !status.approved)
    return { awaiting: 'Approval', message: `wave ${wave.name} needs "pawl rollout approve"` };

  // Once a soak has begun, the budget also covers clusters that are briefly not Ready.
  const unsettled = among(begun, 'Waiting', 'Updating').length;
  const spare = failureBudget(policy, begun.length) - among(begun, 'Failed').length;
  const own = among(members, 'Waiting', 'Updating').length;
  if (status.soakingSince ? own > spare : unsettled > 0) {
    const message = `wave ${wave.name}: ${status.ready} of ${clusters(status.total)} Ready`;
    return { message, admits: true, busy: true };
  }

  const proof = among(members, 'Ready');
  if (proof.length === 0) {
    // An earlier wave's proof serves a wave that is empty, or that opens the way for nobody.
    const idle = !members.some(takesPart) || among(later, 'Waiting').length === 0;
    if (status.waived || (idle && among(begun, 'Ready').length > 0)) return undefined;
    const why = members.length === 0 ? 'has no clusters' : 'has no cluster that can prove the version';
    const message = `wave ${wave.name} ${why}; wait for one, or pass it with "pawl rollout approve"`;
    return { awaiting: 'Proof', message };
  }

  const soakingSince = status.soakingSince ?? now.toISOString();
  const endsAt = new Date(Date.parse(soakingSince) + wave.soak);
  const unverified = now < endsAt ? [] : proof.filter(({ look }) => !look);
  if (now >= endsAt && unverified.length === 0) return undefined;
  const message = `wave ${wave.name} is soaking until ${endsAt.toISOString()}`;
  return { message, soakingSince, soaking: proof, unverified, admits: true, busy: true };
}

function rollForward(before: RolloutStatus, situation: Situation): Outcome {
  const { policy, frozen, now } = situation;
  const { stages, all } = stagesOf(before, situation);
  const conclude = (change: Partial<RolloutStatus>, open?: Judged[], more?: Partial<Outcome>): Outcome => {
    const waves = stages.map((stage) => stage.status);
    const status = { ...before, ...summaryOf(all), waves, awaiting: undefined, ...change };
    const admissions = open ? admissionsFor(all, open, status, situation) : [];
    // Behind a closed gate, only a cluster that has begun goes anywhere.
    const moving = among(all, 'Updating').filter(({ running }) => open ?? running === before.target);
    const busy = admissions.length + moving.length > 0;
    return { status, admissions, busy, ...more };
  };
  const halt = (failed: Judged[], begun: number): Outcome | undefined => {
    const budget = failureBudget(policy, begun);
    if (failed.length <= budget) return undefined;
    const message = haltMessage(failed, budget, before.target);
    return conclude({ state: 'Halted', message }, undefined, { busy: false });
  };
  const catchUp = (): Outcome => {
    const { ready, total } = tally(all);
    const message = `${ready} of ${clusters(total)} Ready on ${before.target}`;
    const endedAt = before.endedAt ?? now.toISOString();
    const done = { state: 'Succeeded', lastGood: before.target, wave: undefined, endedAt, message } as const;
    // What goes wrong long after a cluster's upgrade says nothing about the version.
    const late = among(all, 'Failed').filter(({ admission }) => admission?.late);
    // A new cluster that is still installing the version needs no leave to.
    const behind = among(all, 'Waiting').filter(({ running }) => running !== before.target);
    const halted = behind.length > 0 && halt(late, all.length);
    return halted || conclude(done, frozen ? undefined : behind);
  };

  if (before.state === 'Succeeded') return catchUp();
  // With nobody to change there is nothing to prove, as when a policy is first applied to a fleet.
  const untouched = ({ running, admission }: Judged): boolean => running === before.target && !admission;
  const settled = all.filter(takesPart).every(untouched);
  if (settled && (before.target === before.lastGood || !all.some(takesPart))) return catchUp();
  if (before.state === 'Paused') return conclude({ message: `paused by ${before.lastOrder?.by}` });
  if (frozen) return conclude({ message: 'the fleet is frozen; "pawl unfreeze" resumes' });

  for (const [index, stage] of stages.entries()) {
    if (stage.status.passedAt) continue;
    const begun = stages.slice(0, index + 1).flatMap(({ members }) => members);
    const later = stages.slice(index + 1).flatMap(({ members }) => members);
    const halted = halt(among(all, 'Failed'), begun.length);
    if (halted) return { ...halted, status: { ...halted.status, wave: stage.wave.name } };

    const verdict = obstacle(stage, begun, later, situation);
    stage.status.soakingSince = verdict?.soakingSince;
    if (!verdict) {
      stage.status.passedAt = now.toISOString();
      continue;
    }
    const { message, awaiting, admits, soakingSince: _, ...more } = verdict;
    const open = admits ? begun : stages.slice(0, index).flatMap(({ members }) => members);
    return conclude({ wave: stage.wave.name, message, awaiting }, open, more);
  }
  return catchUp();
}

export function advance(stored: RolloutStatus, situation: Situation): Outcome {
  const thawed = stored.frozen && !situation.frozen;
  const status = { ...stored, frozen: situation.frozen || undefined, epoch: stored.epoch + (thawed ? 1 : 0) };
  if (isRollback(status.state)) return rollBack(status, situation);
  // These keep the picture of the moment that they stopped.
  if (status.state === 'Halted' || status.state === 'Aborted') return { status, admissions: [] };
  return rollForward(status, situation);
}
