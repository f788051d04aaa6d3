// What a rollout's run depends on. The starter works it out from its watches, and a run from live reads.
import { digestOf } from '../../support/digest.js';
import type { Catalog } from '../kyma/catalog.js';
import { releaseDigest } from '../kyma/manifest.js';
import { type Gate, recordFor, ruleFor } from './gate.js';
import { type Offer, offersIn, releaseAt } from './offers.js';
import type { Rule } from './policy.js';
import { type Rollout, sameTrack, type Track, trackOfRecord } from './types.js';

export interface Brief {
  track: Track;
  catalog: Catalog;
  frozen: boolean;
  offer?: Offer;
  rule?: Rule;
  record?: Rollout;
}

/** One for each track that a policy governs or that has a record. */
export function briefsIn(gate: Gate, catalog: Catalog): Brief[] {
  const offers = offersIn(catalog);
  const tracks = [...offers.filter((offer) => ruleFor(gate, offer)), ...gate.rollouts.map(trackOfRecord)];
  return tracks
    .filter((track, index) => tracks.findIndex((other) => sameTrack(other, track)) === index)
    .map((track) => briefOf(track, gate, catalog, offers));
}

export const briefOf = (
  { namespace, module, channel }: Track,
  gate: Gate,
  catalog: Catalog,
  offers = offersIn(catalog),
): Brief => {
  const track = { namespace, module, channel };
  const offer = offers.find((candidate) => sameTrack(candidate, track));
  return {
    track,
    catalog,
    offer,
    frozen: gate.frozen,
    rule: ruleFor(gate, track),
    record: recordFor(gate, track),
  };
};

export function rolloutInputs({ offer, rule, record, frozen, catalog }: Brief): string {
  const found = offer && releaseAt(offer, offer.version, catalog);
  const release = found && 'release' in found && releaseDigest(found.release);
  return digestOf([offer?.version, release, rule, frozen, record?.status?.lastOrder]);
}
