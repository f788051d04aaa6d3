// Tracks the releases that a record keeps, and which revision the catalog's version means. A version is
// pinned to the content it was first seen with, and is read again only if it seems to have changed.
import { digestOf } from '../../../lib/digest.js';
import { groupsOf } from '../../../lib/groups.js';
import { releaseAnnotation, releaseDigest } from '../../kyma/rules/manifest.js';
import { atRevision, contentDigest, pinOf, revisionOf, versionIn } from '../../kyma/rules/revision.js';
import type { Catalog } from '../../kyma/rules/catalog.js';
import type { Manifest, Pin, Release } from '../../kyma/rules/types.js';
import { isApplied, type Member } from './members.js';
import { type Offer, releaseAt, slimRelease } from './offers.js';
import { hasPassedAWave, isUnproven } from './states.js';
import type { KeptRelease, RolloutStatus } from './types.js';

/** Digests what a template gives a Manifest, except the default CR's metadata, which varies by Manifest. */
const shapeOf = (data?: object | null, manager?: unknown): string =>
  digestOf([{ ...data, metadata: undefined }, manager]);

/** The template has been edited since Pawl wrote the Manifest from it. */
const isEdited = ({ template }: Release, { metadata, spec }: Manifest): boolean =>
  !!metadata.annotations?.[releaseAnnotation] &&
  shapeOf(template.spec.data, template.spec.manager) !== shapeOf(spec.resource, spec.manager);

/** For each fully applied revision, picks a Manifest with the content that most of its clusters have. */
function examplesIn(members: Member[]): Map<string, Manifest> {
  const whole = members.filter((member) => member.manifest && isApplied(member, member.running));
  const groups = groupsOf(whole, ({ running, manifest }) => [
    running,
    manifest?.spec.install.source.ref,
    shapeOf(manifest?.spec.resource, manifest?.spec.manager),
  ]);
  const rarestFirst = groups.sort((a, b) => a.length - b.length);
  return new Map(rarestFirst.map(([{ running, manifest }]) => [running, manifest as Manifest]));
}

/** Rebuilds a release whose template is gone or edited, from one of its Manifests and another template. */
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

/** Drops kept releases that recovered runtimes contradict, as the record may have pinned other content. */
export function unlessContradicted(
  kept: KeptRelease[],
  members: Member[],
  status?: RolloutStatus,
): KeptRelease[] {
  if (status && hasPassedAWave(status)) return kept;
  const recovered = examplesIn(members.filter((member) => member.recovered));
  const renames = !status || isUnproven(status);
  return kept.filter(({ version, revision, pin }) => {
    if (revision) return true;
    const example = recovered.get(version);
    if (example) return example.spec.install.source.ref === pin?.source.ref;
    return !renames || ![...recovered.keys()].some((each) => versionIn(each) === version);
  });
}

/** Returns the kept releases plus those that only clusters have, each pinned where its content is known. */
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
    const edited = 'release' in found && isEdited(found.release, example);
    const like = 'release' in found ? found : offered;
    const release =
      'release' in like &&
      (like === found && !edited ? like.release : rebuilt(like.release, version, example));
    const rivalled = [...examples.keys()].some((other) => other !== version && versionIn(other) === version);
    return release
      ? {
          ...slimRelease(atRevision(release, revision)),
          pin: pinOf(example),
          superseded: rivalled || edited || undefined,
        }
      : [];
  });
  return [...pinned, ...others];
}

const templateDigest = (release: Release): string => releaseDigest({ ...release, revision: undefined });

/** Finds the known release for the catalog's offer, if its template is unchanged since the tag was read. */
export const unchangedAmong = (known: KeptRelease[], offered: Release): KeptRelease | undefined =>
  known.find((each) => each.pin && !each.superseded && templateDigest(each) === templateDigest(offered));

/** Gives the catalog's release a revision, by what its tag points to now. `pin` is absent if unreadable. */
export function asRead(
  offered: Release,
  pin: Pin | undefined,
  known: KeptRelease[],
  rejected: string[],
): KeptRelease {
  const read = { ...slimRelease(offered), pin };
  const { version } = read;
  const rivals = known.filter((each) => each.version === version && each.pin);
  // With no pin to compare against, assume that this is the content that was rejected, if any was.
  if (rivals.length === 0)
    return atRevision(read, rejected.findLast((each) => versionIn(each) === version) ?? version);
  const twin = rivals.find((each) => contentDigest(each) === contentDigest(read));
  return atRevision(read, twin ? revisionOf(twin) : `${version}@${contentDigest(read)}`);
}

/** Whether the tag is worth reading again: no cluster could apply the target, so it may have been fixed. */
export const mayBeRepaired = ({ state, target }: RolloutStatus, members: Member[]): boolean =>
  !members.some((member) => isApplied(member, target)) &&
  (state === 'Halted' || members.some((member) => member.named === target && member.state === 'Error'));

/** Picks the releases that the record must keep. The first of `known` is the catalog's current offer. */
export function releasesFor<R extends { version: string; revision?: string }>(
  status: RolloutStatus,
  known: R[],
): R[] {
  const [offered] = known;
  const { previous, lastGood, target, rejected } = status;
  // Keep a rejected plain version too, because only its copy can show that the same content has returned.
  const rejectedVersion = rejected.find((revision) => revision === versionIn(target));
  return [...new Set([previous, lastGood, rejectedVersion, target])].flatMap((revision) => {
    const release = known.find((each) => revisionOf(each) === revision);
    if (!release) return [];
    return release !== offered && release.version === offered?.version
      ? { ...release, superseded: true }
      : release;
  });
}
