// Which revision a track is offered, which may take a look at the registry.
import { revisionOf, versionIn } from '../../operations/kyma/rules/revision.js';
import { keptReleases, keptWatchers } from '../../operations/rollout/rules/gate.js';
import type { RolloutInputs } from '../../operations/rollout/rules/inputs.js';
import type { Member } from '../../operations/rollout/rules/members.js';
import {
  type Offer,
  releaseAt,
  slimRelease,
  type WatcherOffer,
} from '../../operations/rollout/rules/offers.js';
import {
  asRead,
  knownReleases,
  mayBeRepaired,
  unchangedAmong,
  unlessContradicted,
} from '../../operations/rollout/rules/releases.js';
import { isRollback } from '../../operations/rollout/rules/states.js';
import type { RolloutStatus } from '../../operations/rollout/rules/types.js';
import { deliveredWatcher } from '../../operations/watcher/rules/release.js';
import { messageOf } from '../../lib/errors.js';
import type { FleetReader } from './fleet.js';

export interface Offering {
  revision: string;
  /** Every release of the track that is known, the offered one first. */
  known: RolloutStatus['releases'];
  /** Why it is not known yet whether an edit of the template has changed anything. */
  unread?: string;
}

function watcherOffering(
  { record }: RolloutInputs,
  { version, watcher }: WatcherOffer,
  members: Member[],
): Offering {
  const delivered = new Map(members.map(({ running, kyma }) => [running, deliveredWatcher(kyma)]));
  const running = [...delivered.values()].flatMap((each) =>
    each ? { version: each.version, image: each.image, limits: each.limits } : [],
  );
  return { revision: version, known: [watcher, ...keptWatchers(record?.status), ...running] };
}

/** `again` reads the tag although its template is as it was. */
export async function offeringOf(
  rollout: RolloutInputs,
  offer: Offer | WatcherOffer,
  members: Member[],
  fleet: FleetReader,
  again = false,
): Promise<Offering> {
  if ('watcher' in offer) return watcherOffering(rollout, offer, members);
  const { gate, catalog, record } = rollout;
  const stored = record?.status;
  const kept = unlessContradicted(keptReleases(gate, offer), members, stored);
  const known = knownReleases(kept, members, offer, catalog);
  const same = known.filter(({ version }) => version === offer.version);
  const last = same.find(({ superseded }) => !superseded) ?? same[0];
  const asBefore = {
    revision: last ? revisionOf(last) : offer.version,
    known: last ? [last, ...known] : known,
  };
  const found = releaseAt(offer, offer.version, catalog);
  // A registry that is down must not hold up a rollback.
  const returning = !!stored && isRollback(stored.state) && versionIn(stored.target) === offer.version;
  if ('problem' in found || (returning && stored.state === 'RollingBack')) return asBefore;

  const unchanged = unchangedAmong(known, found.release);
  const offering = (release = unchanged): Offering =>
    release ? { revision: revisionOf(release), known: [release, ...known] } : asBefore;
  if (unchanged && !again && !(stored && mayBeRepaired(stored, members))) return offering();
  const rejected = stored?.rejected ?? [];
  try {
    return offering(asRead(found.release, await fleet.pinOf(found.release), known, rejected));
  } catch (error) {
    // Clusters will meet the same failure and show it, and the first to succeed pins the version.
    if (!same.some(({ pin }) => pin))
      return offering(asRead(slimRelease(found.release), undefined, known, rejected));
    return { ...offering(), unread: unchanged ? undefined : messageOf(error) };
  }
}
