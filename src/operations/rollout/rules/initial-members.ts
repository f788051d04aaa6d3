// Creates a rollout's record when nothing is known about the fleet. It goes by what the clusters run, and by
// the admissions that a lost record left on their Kymas.
import semver from 'semver';
import { namesInvalidRelease } from '../../kyma/rules/module-status.js';
import { isDowngrade } from '../../kyma/rules/resolve.js';
import { versionIn } from '../../kyma/rules/revision.js';
import { type Admission, lastAdmission } from './admission.js';
import type { Member } from './members.js';
import { begin, type News } from './record.js';
import { hasPassedAWave, isUnproven } from './states.js';
import type { RolloutStatus } from './types.js';

/** Returns the most common revision. In a tie, the lower one wins. */
function commonest(revisions: string[]): string | undefined {
  const counts = new Map<string, number>();
  for (const revision of revisions) counts.set(revision, (counts.get(revision) ?? 0) + 1);
  const order = (version: string): semver.SemVer | string =>
    semver.parse(version) ?? semver.coerce(version) ?? '0.0.0';
  return [...counts].sort(([a, m], [b, n]) => n - m || semver.compare(order(a), order(b)))[0]?.[0];
}

const isAhead = (
  { running }: Member,
  { offered, mayDowngrade }: Pick<News, 'offered' | 'mayDowngrade'>,
): boolean => !mayDowngrade && isDowngrade(running, offered);

const isRefused = ({ running, named, manifest }: Member): boolean =>
  running === named && !!manifest && namesInvalidRelease(manifest);

/** Returns the revision that most Ready clusters run or, with none Ready, most that no rollout changed. */
export function prevailingVersion(
  members: Member[],
  news: News,
  rejected: string[] = [],
): string | undefined {
  const candidates = members.filter(
    (each) => each.running && !rejected.includes(each.running) && !isAhead(each, news) && !isRefused(each),
  );
  const ready = candidates.filter(({ state }) => state === 'Ready');
  const untried = candidates.filter(({ kyma, running }) => {
    const admission = lastAdmission(kyma, news.track.module);
    return !admission || admission.from === running || admission.rollback;
  });
  return commonest((ready.length > 0 ? ready : untried).map(({ running }) => running));
}

const behindAmong = (members: Member[], news: News): Member[] =>
  members.filter((member) => member.running !== news.offered && !isAhead(member, news));

const lostNote = 'the record of this rollout was lost';

export const wasLost = ({ message }: RolloutStatus): boolean => message.startsWith(lostNote);

/** Halts a rebuilt record, because the lost one may have been stopped and only a person can tell. */
function halted(status: RolloutStatus, lastGood: string | undefined): RolloutStatus {
  const message = `${lostNote}, and ${status.target} may have been stopped before; resume to roll it out`;
  return { ...status, state: 'Halted', message, lastGood, previous: lastGood };
}

export function found(members: Member[], news: News, before?: RolloutStatus): RolloutStatus {
  const { track, offered, at } = news;
  const earlier = (before ? [] : members).flatMap(({ kyma }) => {
    const admission = lastAdmission(kyma, track.module);
    return admission?.channel === track.channel ? admission : [];
  });
  const rejected = [
    ...new Set([...(before?.rejected ?? []), ...earlier.flatMap(({ rejects }) => rejects ?? [])]),
  ];
  // Other revisions of the offered version are skipped, because the catalog no longer has their content.
  const originOf = (admissions: Admission[]): string | undefined =>
    commonest(
      admissions
        .map(({ from }) => from)
        .filter((from) => from && versionIn(from) !== versionIn(offered) && !rejected.includes(from)),
    );
  const behind = behindAmong(members, news);
  const prevailing = prevailingVersion(members, news, rejected);
  const unused =
    members.every((member) => isAhead(member, news) || isRefused(member)) &&
    ![...rejected, ...news.stoppedElsewhere].includes(offered);
  const status = begin(news, unused ? offered : (prevailing ?? originOf(earlier)), { ...before, rejected });
  if (prevailing === offered && before?.target === offered) status.previous = before.previous ?? offered;

  const traces = earlier.filter(({ rejects, version }) => (rejects ?? version) === offered);
  const previous = prevailingVersion(behind, news, rejected) ?? originOf(traces);
  const startedAt = traces
    .map(({ rollout }) => rollout)
    .sort()
    .at(-1);
  if (!startedAt) {
    if (behind.some(({ recovered }) => recovered)) return halted(status, previous);
    // Succeed now, so that `reconsider` applies even if no round can run, as under an invalid policy.
    const idle = behind.length === 0 && status.lastGood === offered;
    return idle ? { ...status, state: 'Succeeded', endedAt: at } : status;
  }
  if (status.state === 'Aborted') return { ...status, startedAt, lastGood: previous, previous };
  const finished = behind.length === 0 && members.some(({ state }) => state === 'Ready');
  return finished
    ? { ...status, startedAt, state: 'Succeeded', endedAt: at, previous: previous ?? offered }
    : halted({ ...status, startedAt }, previous);
}

/** Whether a cluster is behind the target without being admitted to it, as after a switch of channel. */
export const isStray = (member: Member, { target }: RolloutStatus, { mayDowngrade }: News): boolean =>
  ![member.running, member.named].includes(target) &&
  !member.admission &&
  !isAhead(member, { offered: target, mayDowngrade });

/** Revises a record that was created before its clusters were known, as after a rebuild or a takeover. */
export function reconsider(status: RolloutStatus, members: Member[], news: News): RolloutStatus {
  if (!members.some((member) => isStray(member, status, news))) return status;
  // Keep `startedAt`, so that a rollback finds the clusters that were given the target in the meantime.
  if (isUnproven(status)) return { ...found(members, news, status), startedAt: status.startedAt };
  const young = status.state === 'Progressing' && !hasPassedAWave(status) && !status.lastOrder;
  if (!young || !members.some(({ recovered }) => recovered)) return status;
  // The last good revision was chosen before any cluster was known, and none of them has it.
  if (status.lastGood && !members.some(({ running, admission }) => admission ?? running === status.lastGood))
    return { ...found(members, news, status), startedAt: status.startedAt };
  // A recovered cluster that runs the target shows that an earlier record of this rollout was lost.
  const known = members.some(({ recovered, running }) => recovered && running === status.target);
  return known && status.previous !== status.target ? halted(status, status.lastGood) : status;
}
