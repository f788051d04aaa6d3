// The catalog as it would be with some entries replaced, and some channels pointed at other versions.
import { digestOf } from '../../../../lib/digest.js';
import { PawlError } from '../../../../lib/errors.js';
import {
  type Catalog,
  type CatalogEntry,
  isMeta,
  metaFor,
  withChannels,
} from '../../../kyma/rules/catalog.js';
import { releaseDigest } from '../../../kyma/rules/manifest.js';
import type { ModuleReleaseMeta } from '../../../kyma/rules/types.js';
import { keyOf } from '../../../../lib/kube/objects.js';
import { type Offer, offersIn, releaseAt } from '../offers.js';
import { mandatoryChannel, sameTrack, type Track } from '../types.js';

export interface ProposedVersion {
  namespace: string;
  module: string;
  /** Default: `regular`, or for a mandatory module its only one. */
  channel?: string;
  version: string;
}

export interface ProposedOffer extends Offer {
  withdrawn?: boolean;
  /** The version is unchanged, but its template was edited. */
  edited?: boolean;
  /** The revision that a rollout would use, set once the tag has been read. */
  revision?: string;
  /** Why the tag could not be read. */
  unread?: string;
}

export interface Proposal {
  catalog: Catalog;
  /** The offers of the affected tracks. A withdrawn track is listed with its current offer. */
  offers: ProposedOffer[];
}

function withEntries({ metas, templates }: Catalog, entries: CatalogEntry[]): Catalog {
  const all = [...new Map([...metas, ...templates, ...entries].map((each) => [keyOf(each), each])).values()];
  return { metas: all.filter(isMeta), templates: all.flatMap((each) => (isMeta(each) ? [] : each)) };
}

function pointed(catalog: Catalog, proposed: ProposedVersion): { meta: ModuleReleaseMeta; track: Track } {
  const { namespace, module, version } = proposed;
  const meta = metaFor(catalog, module, namespace);
  if (!meta)
    throw new PawlError('NotInCatalog', `${namespace} has no ModuleReleaseMeta ${module}: give one with -f`);
  const { mandatory, channels } = meta.spec;
  const { channel = mandatory ? mandatoryChannel : 'regular' } = proposed;
  if (!!mandatory !== (channel === mandatoryChannel))
    throw new PawlError(
      'Rejected',
      `${module} is ${mandatory ? '' : 'not '}mandatory: it has no channel ${channel}`,
    );
  const release = mandatory
    ? { mandatory: { version } }
    : { channels: withChannels(channels, [channel], version) };
  return { meta: { ...meta, spec: { ...meta.spec, ...release } }, track: { namespace, module, channel } };
}

/** Digests everything that decides what a track's clusters get. */
function termsOf(offer: Offer | undefined, catalog: Catalog): string {
  const found = offer && releaseAt(offer, offer.version, catalog);
  const release = found && 'release' in found ? found.release : undefined;
  const audience = offer && isMeta(offer.source) ? offer.source.spec.kymaSelector : undefined;
  return digestOf([
    offer?.version,
    audience,
    release && releaseDigest(release),
    release?.template.metadata.labels,
  ]);
}

export function propose(present: Catalog, entries: CatalogEntry[], versions: ProposedVersion[]): Proposal {
  let catalog = withEntries(present, entries);
  const named: Track[] = [];
  for (const version of versions) {
    const { meta, track } = pointed(catalog, version);
    catalog = withEntries(catalog, [meta]);
    named.push(track);
  }

  const [before, after] = [offersIn(present), offersIn(catalog)];
  const on = <T extends Track>(tracks: T[], track: Track): T | undefined =>
    tracks.find((each) => sameTrack(each, track));
  const touched = after.filter(
    (offer) => on(named, offer) ?? termsOf(offer, catalog) !== termsOf(on(before, offer), present),
  );
  const offers = touched.map((offer) => {
    const found = releaseAt(offer, offer.version, catalog);
    if ('problem' in found) throw new PawlError(found.problem.errorClass, found.problem.message);
    const earlier = on(before, offer);
    const was = earlier?.version === offer.version && releaseAt(earlier, offer.version, present);
    const edited = was && 'release' in was && releaseDigest(was.release) !== releaseDigest(found.release);
    return { ...offer, edited };
  });
  const withdrawn = before
    .filter((offer) => !on(after, offer))
    .map((offer) => ({ ...offer, withdrawn: true }));
  return { catalog, offers: [...offers, ...withdrawn] };
}
