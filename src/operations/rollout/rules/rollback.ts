import { isDowngrade } from '../../kyma/rules/resolve.js';
import type { Member } from './members.js';
import {
  admissionsFor,
  among,
  clusters,
  judge,
  type Outcome,
  type Situation,
  summaryOf,
  tally,
} from './round.js';
import { isPinned } from './standing.js';
import type { RolloutStatus } from './types.js';

const rollbackWave = 'rollback';

/** Whether a cluster has or is getting a rejected revision. One that had the target beforehand stays. */
function mustGoBack(member: Member, { target, startedAt, rejected, lastGood }: RolloutStatus): boolean {
  const { admission, running, named, since = 0, recovered } = member;
  if (admission?.rollback) return true;
  if (running !== target && named !== target) return running !== lastGood && rejected.includes(running);
  return (!!admission && admission.from !== target) || since >= Date.parse(startedAt) || !!recovered;
}

/** The last good version, unless the cluster had a higher one that nobody has rejected. */
function versionBefore({ admission }: Member, { lastGood = '', rejected }: RolloutStatus): string {
  const from = admission?.from ?? '';
  return isDowngrade(from, lastGood) && !rejected.includes(from) ? from : lastGood;
}

/** Runs one round of a rollback. Failures are listed but never halt it, as the rest must still go back. */
export function rollBack(before: RolloutStatus, situation: Situation): Outcome {
  const changed = situation.members
    .filter((member) => mustGoBack(member, before))
    .map((member) => {
      const goal = { version: versionBefore(member, before), rollback: true };
      return judge(member, rollbackWave, goal, before, situation);
    });
  const counts = tally(changed);
  const left = among(changed, 'Waiting', 'Updating').length;
  const over = before.state === 'RolledBack' || left === 0;
  const pinned = changed.filter(({ standing }) => isPinned(standing)).length;
  const message = [
    `${counts.ready} of ${clusters(counts.total)} back on ${before.lastGood}`,
    pinned > 0 && `${clusters(pinned)} pinned, and not going back until "pawl unpin"`,
    situation.frozen && left > 0 && 'the rest waits for "pawl unfreeze"',
  ];
  const status: RolloutStatus = {
    ...before,
    ...summaryOf(changed),
    state: over ? 'RolledBack' : 'RollingBack',
    endedAt: over ? (before.endedAt ?? situation.now.toISOString()) : undefined,
    message: message.filter(Boolean).join('; '),
    waves: [{ name: rollbackWave, ...counts }],
  };
  const admissions = situation.frozen ? [] : admissionsFor(changed, changed, status, situation);
  return { status, admissions, busy: left > 0 && !situation.frozen, returning: changed };
}
