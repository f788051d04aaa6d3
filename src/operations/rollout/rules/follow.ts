// Updates a rollout's record when the catalog offers another revision.
import { isDowngrade } from '../../kyma/rules/resolve.js';
import { found, isStray, reconsider } from './initial-members.js';
import type { Member } from './members.js';
import { begin, type News, stop } from './record.js';
import { hasBaseline, isUnderWay, isUnproven } from './states.js';
import type { RolloutStatus } from './types.js';

/** Whether the target succeeded untested, with no cluster to change, and another channel then stopped it. */
export const isDiscredited = (status: RolloutStatus, news: Pick<News, 'stoppedElsewhere'>): boolean =>
  isUnproven(status) && !status.lastOrder && news.stoppedElsewhere.includes(status.target);

const proves =
  (revision: string) =>
  ({ running, state }: Member): boolean =>
    running === revision && state === 'Ready';

export function follow(status: RolloutStatus | undefined, members: Member[], news: News): RolloutStatus {
  const { offered, at, mayDowngrade } = news;
  if (!status || !hasBaseline(status)) return found(members, news, status);
  if (status.target === offered && isDiscredited(status, news) && !members.some(proves(offered))) {
    const lastGood = status.previous === offered ? undefined : status.previous;
    return { ...begin(news, lastGood, status), startedAt: status.startedAt };
  }
  if (status.target === offered) return reconsider(status, members, news);
  // Clusters turn out not to run the untested last good revision, so rebuild the record from them.
  if (isUnproven(status) && members.some((member) => isStray(member, status, news)))
    return found(members, news, status);

  // No cluster will take a lower version, so the record keeps the withdrawn one, which can be rolled back.
  const lower = !mayDowngrade && isDowngrade(status.target, offered);
  const wentBack = `the catalog went back to ${offered}`;
  if (lower && offered === status.lastGood)
    return isUnderWay(status.state) ? stop(status, at, wentBack) : status;
  if (lower && offered === status.previous) return stop({ ...status, lastGood: offered }, at, wentBack);
  const before = status.state === 'Halted' ? stop(status, at, '') : status;
  return reconsider(begin(news, status.lastGood, before), members, news);
}
