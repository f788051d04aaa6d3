// Reads from a simulated round which clusters a rollout would admit or roll back.
import { isDowngrade } from '../../../kyma/rules/resolve.js';
import { versionIn } from '../../../kyma/rules/revision.js';
import { holdOf } from '../../../../engine/annotations.js';
import { type Gate, withStatus } from '../gate.js';
import type { RolloutInputs } from '../inputs.js';
import { isApplied, type Member } from '../members.js';
import { permit } from '../permit.js';
import type { Judged, Outcome } from '../round.js';
import { absence } from '../standing.js';
import { isRollback } from '../states.js';
import type { RolloutStatus, Track } from '../types.js';
import { clusterNameOf } from './affected.js';
import { governanceOf } from './governance.js';
import type { Affected, Forecast, Move } from './types.js';

/** `members` are those of the record that the round would write. */
export interface Round extends Partial<Outcome> {
  members: Member[];
  now: Date;
  problem?: { errorClass: string; message: string };
}

function moveTo(to: string, { running, named }: Member): Move {
  // A cluster that already runs `to` is moving away from the revision that its Manifest names.
  const from = running === to ? named : running;
  if (!from) return { action: 'install', to };
  if (versionIn(from) === versionIn(to)) return { action: from === to ? 'repair' : 'update', from, to };
  return { action: isDowngrade(from, to) ? 'downgrade' : 'upgrade', from, to };
}

const changeOf = ({ module, channel }: Track, member: Member, to: string, wave: string): Affected => ({
  ...{ cluster: clusterNameOf(member.kyma), module, channel },
  ...{ ...moveTo(to, member), wave },
});

/** Lists the clusters that this round admits, and those admitted earlier whose writes have not begun. */
function letThrough({ track, offer, gate }: RolloutInputs, status: RolloutStatus, round: Round): Affected[] {
  const { members, admissions = [], now } = round;
  const fresh = admissions.filter(
    ({ admission }) => admission.at === now.toISOString() && !admission.extended,
  );
  const after = withStatus(gate, track, status);
  const earlier = members.flatMap((member) => {
    const { admission, cluster, running } = member;
    if (!offer || !admission || running === admission.version || absence(member)) return [];
    if (fresh.some((each) => each.member.cluster === cluster)) return [];
    return permit(after, offer, member).revision === admission.version ? { member, admission } : [];
  });
  return [...earlier, ...fresh].map(({ member, admission: { version, wave } }) =>
    changeOf(track, member, version, wave),
  );
}

function obstacleOf(
  { gate }: RolloutInputs,
  status: RolloutStatus,
  { problem }: Round,
): Forecast['obstacle'] {
  const { state, message, awaiting = status.waitsFor } = status;
  if (state === 'Halted' || state === 'Paused') return { reason: state, message };
  if (state === 'Aborted' || state === 'RolledBack')
    return { reason: 'Rejected', message: `it is ${state}, and waits for "pawl rollout resume"` };
  if (problem) return { reason: problem.errorClass, message: problem.message };
  if (gate.frozen) return { reason: 'Frozen', message: 'it waits for "pawl unfreeze"' };
  return { reason: awaiting ? `Awaiting${awaiting}` : 'Waiting', message };
}

/** `rollout` holds the proposed state, and `present` is the gate as it is now. */
export function forecastOf(rollout: RolloutInputs, present: Gate, round: Round): Forecast {
  const { track, gate, record } = rollout;
  const { status, members, returning } = round;
  const rules = { ...track, before: governanceOf(present, track), after: governanceOf(gate, track, status) };
  if (!status) return { ...rules, behind: 0, admitted: [] };
  const { state, target, startedAt } = status;
  const pending = isRollback(state)
    ? (returning ?? []).filter(({ standing }) => standing.is !== 'Ready')
    : members.filter((member) => !isApplied(member, target));
  // A new version releases a cancel's hold, but a policy change does not.
  const hold = record && holdOf(record);
  const held = !!hold && (!!hold.explicit || record.status?.startedAt === startedAt);
  const admitted = held ? [] : letThrough(rollout, status, round);
  const stands = admitted.length === 0 && (pending.length > 0 || state !== 'Succeeded');
  const obstacle = held
    ? { reason: 'Held', message: 'it waits for "pawl retry"' }
    : obstacleOf(rollout, status, round);
  return {
    ...rules,
    state,
    target,
    behind: pending.length,
    admitted,
    obstacle: stands ? obstacle : undefined,
  };
}

/** Lists the clusters that a rollback has yet to take back, with the deferred and failed ones last. */
export const goingBack = (track: Track, returning: Judged[]): Affected[] =>
  returning
    .filter(({ standing }) => standing.is !== 'Ready')
    .map((member): Affected => {
      const { standing, goal, wave } = member;
      const obstacle =
        'reason' in standing ? { reason: standing.reason, message: standing.message } : undefined;
      return { ...changeOf(track, member, goal.version, wave), obstacle };
    })
    .sort((a, b) => Number(!!a.obstacle) - Number(!!b.obstacle));
