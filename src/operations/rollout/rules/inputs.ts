// What a rollout's run depends on. The starter works it out from its watches, and a run from live reads.
import type { Change } from '../../../engine/operation.js';
import { digestOf } from '../../../lib/digest.js';
import type { Catalog } from '../../kyma/rules/catalog.js';
import { releaseDigest } from '../../kyma/rules/manifest.js';
import { versionIn } from '../../kyma/rules/revision.js';
import type { WatcherRelease } from '../../watcher/rules/release.js';
import { isDiscredited } from './follow.js';
import { type Gate, mayDowngrade, recordFor, ruleFor, siblingsOf } from './gate.js';
import { type Offer, offersIn, releaseAt, watcherOffer, type WatcherOffer } from './offers.js';
import type { Rule } from './policy.js';
import { awaitedPredecessor } from './predecessors.js';
import type { News } from './record.js';
import { isOpen } from './states.js';
import { recordIdOf, type Rollout, sameTrack, type Track, trackOfRecord } from './types.js';

/** The releases on offer, and the gate that they must pass to reach the fleet. */
export interface Supply {
  gate: Gate;
  catalog: Catalog;
  /** Absent while the watcher is off. */
  watcher?: WatcherRelease;
}

export interface RolloutInputs extends Supply {
  track: Track;
  offer?: Offer | WatcherOffer;
  rule?: Rule;
  record?: Rollout;
}

const offersOf = ({ catalog, watcher }: Supply): (Offer | WatcherOffer)[] => [
  ...(watcher ? [watcherOffer(watcher)] : []),
  ...offersIn(catalog),
];

/** Returns the inputs of each track that has a record or should have one. */
export function inputsIn(supply: Supply): RolloutInputs[] {
  const [{ gate }, offers] = [supply, offersOf(supply)];
  const tracks = [...offers.filter((offer) => ruleFor(gate, offer)), ...gate.rollouts.map(trackOfRecord)];
  const distinct = new Map(tracks.map((track) => [JSON.stringify(recordIdOf(track)), track]));
  return [...distinct.values()].map((track) => inputsFor(track, supply, offers));
}

export function inputsFor(
  { namespace, module, channel }: Track,
  supply: Supply,
  offers = offersOf(supply),
): RolloutInputs {
  const track = { namespace, module, channel };
  const offer = offers.find((candidate) => sameTrack(candidate, track));
  return {
    ...supply,
    track,
    offer,
    rule: ruleFor(supply.gate, track),
    record: recordFor(supply.gate, track),
  };
}

/** Describes the unfinished rollouts that the track must come after, if there are any. */
export const predecessorOf = (rollout: RolloutInputs, rule = rollout.rule): string | undefined =>
  rule && 'policy' in rule && rule.policy.after
    ? awaitedPredecessor(rollout.gate, rollout.track, rule.policy.after, offersOf(rollout))
    : undefined;

const stoppedElsewhere = (gate: Gate, track: Track): string[] =>
  siblingsOf(gate, track).flatMap(({ state, target, lastGood, rejected }) =>
    state === 'Halted' && target !== lastGood ? [...rejected, target] : rejected,
  );

export const newsIn = ({ track, gate, rule }: RolloutInputs, offered: string, now: Date): News => ({
  ...{ track, offered, at: now.toISOString() },
  mayDowngrade: mayDowngrade(track, rule),
  stoppedElsewhere: stoppedElsewhere(gate, track),
});

/** What a run of the rollout sets out to change. Undefined for one that only checks or catches up. */
export function changeIn({ track: { module }, offer, record }: RolloutInputs): Change | undefined {
  if (!record?.status) return undefined;
  const { state, target, previous, lastGood, rejected } = record.status;
  const change = (from: string | undefined, to: string | undefined): Change | undefined => {
    if (from === to) return undefined;
    const [before, after] = [from, to].map((revision) => revision && versionIn(revision));
    return before === after ? { module, from, to } : { module, from: before, to: after };
  };
  if (state === 'RollingBack') return change(target, lastGood);
  if (isOpen(record.status)) return change(previous, target);
  // The record follows the catalog in the next round, which may also end the rollout.
  const known = [target, lastGood ?? target, ...rejected].map((revision) => versionIn(revision));
  return offer && !known.includes(versionIn(offer.version)) ? change(lastGood, offer.version) : undefined;
}

export function rolloutDigest(rollout: RolloutInputs): string {
  const { track, offer, rule, record, gate, catalog } = rollout;
  const found = offer && 'source' in offer && releaseAt(offer, offer.version, catalog);
  const release = found && 'release' in found && releaseDigest(found.release);
  const inputs = [offer?.version, release, rule, gate.frozen, record?.status?.lastOrder];
  // This wakes a rollout that waits for another, even if that one ended before the wait was recorded.
  if (record?.status?.waitsFor === 'Predecessor') inputs.push(predecessorOf(rollout) ?? 'ended');
  const discredited =
    record?.status && isDiscredited(record.status, { stoppedElsewhere: stoppedElsewhere(gate, track) });
  return digestOf(discredited ? [...inputs, 'discredited'] : inputs);
}
