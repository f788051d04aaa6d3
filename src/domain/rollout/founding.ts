// How a record begins when it knows nothing of the fleet: from what the clusters run, and from what they still
// say of a record that was lost.
import semver from 'semver';
import { namesInvalidRelease } from '../kyma/module-status.js';
import { isDowngrade } from '../kyma/resolve.js';
import { lastAdmission } from './admission.js';
import type { Member } from './members.js';
import { begin, type News } from './record.js';
import { hasPassedAWave, isUnproven } from './states.js';
import type { RolloutStatus } from './types.js';

/** A tie goes to the lower. */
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

/** The revision that most clusters run, with Ready ones counting first. */
export function prevailingVersion(
  members: Member[],
  news: News,
  rejected: string[] = [],
): string | undefined {
  const refused = ({ running, named, manifest }: Member): boolean =>
    running === named && !!manifest && namesInvalidRelease(manifest);
  const candidates = members.filter(
    (each) => each.running && !rejected.includes(each.running) && !isAhead(each, news) && !refused(each),
  );
  const ready = candidates.filter(({ state }) => state === 'Ready');
  return commonest((ready.length > 0 ? ready : candidates).map(({ running }) => running));
}

const behindAmong = (members: Member[], news: News): Member[] =>
  members.filter((member) => member.running !== news.offered && !isAhead(member, news));

/** The offer may have been halted or rejected, and only a person can say. */
function halted(status: RolloutStatus, lastGood: string | undefined): RolloutStatus {
  const message = `the record of this rollout was lost, and ${status.target} may have been stopped before; resume to roll it out`;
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
  const behind = behindAmong(members, news);
  const lacking = behind.some(({ running }) => !running);
  const prevailing = prevailingVersion(members, news, rejected);
  const unused = !prevailing && !lacking && ![...rejected, ...news.stoppedElsewhere].includes(offered);
  const status = begin(news, unused ? offered : prevailing, { ...before, rejected });
  if (prevailing === offered && before?.target === offered) status.previous = before.previous ?? offered;

  const traces = earlier.filter(({ rejects, version }) => (rejects ?? version) === offered);
  const origins = traces.map(({ from }) => from).filter((from) => from && from !== offered);
  const previous = prevailingVersion(behind, news, rejected) ?? commonest(origins);
  const startedAt = traces
    .map(({ rollout }) => rollout)
    .sort()
    .at(-1);
  if (!startedAt) return behind.some(({ recovered }) => recovered) ? halted(status, previous) : status;
  if (status.state === 'Aborted') return { ...status, startedAt, lastGood: previous, previous };
  const finished = behind.length === 0 && members.some(({ state }) => state === 'Ready');
  return finished
    ? { ...status, startedAt, state: 'Succeeded', endedAt: at, previous: previous ?? offered }
    : halted({ ...status, startedAt }, previous);
}

/** A record may begin before its clusters are known, as when the control plane is rebuilt or they are taken over. */
export function reconsider(status: RolloutStatus, members: Member[], news: News): RolloutStatus {
  const behind = behindAmong(members, news).filter(({ admission }) => !admission);
  if (behind.length === 0) return status;
  if (isUnproven(status)) return found(members, news, status);
  const young = status.state === 'Progressing' && !hasPassedAWave(status) && !status.lastOrder;
  // Then some cluster ran this revision before the record knew of it.
  const known = members.some(({ recovered, running }) => recovered && running === status.target);
  return young && known && status.previous !== status.target ? halted(status, status.lastGood) : status;
}
