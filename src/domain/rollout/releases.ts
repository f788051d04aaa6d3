// The releases that a record keeps, and which revision the catalog's version stands for. A version is pinned to
// the content that it was first seen with, and is read again only when there is a reason to think it has changed.
import { groupsOf } from '../../support/groups.js';
import { releaseDigest } from '../kyma/manifest.js';
import type { Release } from '../kyma/resolve.js';
import { atRevision, contentDigest, type Pin, pinOf, revisionOf, versionIn } from '../kyma/revision.js';
import type { Catalog } from '../kyma/catalog.js';
import type { Manifest } from '../kyma/types.js';
import { isApplied, type Member } from './members.js';
import { type Offer, releaseAt, slimRelease } from './offers.js';
import type { KeptRelease, RolloutStatus } from './types.js';

/** For each revision that clusters run whole, a Manifest with the layer that most of them have. */
function examplesIn(members: Member[]): Map<string, Manifest> {
  const whole = members.filter((member) => member.manifest && isApplied(member, member.running));
  const groups = groupsOf(whole, ({ running, manifest }) => [running, manifest?.spec.install.source.ref]);
  const rarestFirst = groups.sort((a, b) => a.length - b.length);
  return new Map(rarestFirst.map(([{ running, manifest }]) => [running, manifest as Manifest]));
}

/** A release whose template is gone, from a Manifest that was written from it and another's template. */
function rebuilt(
  other: Release,
  version: string,
  { metadata, spec: { resource, manager } }: Manifest,
): Release {
  // A default CR with no name of its own is named after each Manifest.
  const name = resource?.metadata.name === metadata.name ? '' : (resource?.metadata.name ?? '');
  const data = resource && { ...resource, metadata: { ...resource.metadata, name } };
  return {
    ...other,
    version,
    template: { ...other.template, spec: { ...other.template.spec, data, manager } },
  };
}

/** Those that are kept, and those that only clusters know, each pinned if anything says to what. */
export function knownReleases(
  kept: KeptRelease[],
  members: Member[],
  offer: Offer,
  catalog: Catalog,
): KeptRelease[] {
  const examples = examplesIn(members);
  const pinned = kept.map((release) => {
    const example = examples.get(revisionOf(release));
    return release.pin || !example ? release : { ...release, pin: pinOf(example) };
  });
  const offered = releaseAt(offer, offer.version, catalog);
  const others = [...examples].flatMap(([revision, example]): KeptRelease | [] => {
    if (kept.some((release) => revisionOf(release) === revision)) return [];
    const version = versionIn(revision);
    const found = releaseAt(offer, revision, catalog);
    const release =
      'release' in found ? found.release : 'release' in offered && rebuilt(offered.release, version, example);
    const rivalled = [...examples.keys()].some((other) => other !== version && versionIn(other) === version);
    return release
      ? {
          ...slimRelease(atRevision(release, revision)),
          pin: pinOf(example),
          superseded: rivalled || undefined,
        }
      : [];
  });
  return [...pinned, ...others];
}

const templateDigest = (release: Release): string => releaseDigest({ ...release, revision: undefined });

/** The known release that the catalog's stands for, if its template is as it was when the tag was last read. */
export const unchangedAmong = (known: KeptRelease[], offered: Release): KeptRelease | undefined =>
  known.find((each) => each.pin && !each.superseded && templateDigest(each) === templateDigest(offered));

/** The catalog's release, given what its tag stands for now. Without a pin it could not be read. */
export function asRead(
  offered: Release,
  pin: Pin | undefined,
  known: KeptRelease[],
  rejected: string[],
): KeptRelease {
  const read = { ...slimRelease(offered), pin };
  const { version } = read;
  const rivals = known.filter((each) => each.version === version && each.pin);
  // With nothing to compare it with, it may be the content that was rejected.
  if (rivals.length === 0)
    return atRevision(read, rejected.findLast((each) => versionIn(each) === version) ?? version);
  const twin = rivals.find((each) => contentDigest(each) === contentDigest(read));
  return atRevision(read, twin ? revisionOf(twin) : `${version}@${contentDigest(read)}`);
}

/** Nobody has been able to apply the target, so its tag may have been pushed again to mend it. */
export const mayBeMended = ({ state, target }: RolloutStatus, members: Member[]): boolean =>
  !members.some((member) => isApplied(member, target)) &&
  (state === 'Halted' || members.some((member) => member.named === target && member.state === 'Error'));

/** Those of `known` that the record needs. The first is the one that the catalog offers. */
export function releasesFor<R extends { version: string; revision?: string }>(
  status: RolloutStatus,
  known: R[],
): R[] {
  const [offered] = known;
  return [...new Set([status.previous, status.lastGood, status.target])].flatMap((revision) => {
    const release = known.find((each) => revisionOf(each) === revision);
    if (!release) return [];
    return release !== offered && release.version === offered?.version
      ? { ...release, superseded: true }
      : release;
  });
}
