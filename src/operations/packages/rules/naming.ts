// Revisions' names. Crossplane up to 2.3 derives them from the digest, and later ones from the generation too.
import { createHash } from 'node:crypto';
import { annotations, revisionName } from './names.js';
import { isMoved } from './serving.js';
import type { Package, Revision } from './types.js';

/** Bounds the search for the generation that named a revision. */
const generationsSearched = 1000;

export function generationName(name: string, digest: string, generation = 0): string {
  const text = `${digest.replace(/^\w+:/, '')}|${generation}`;
  return revisionName(name, createHash('sha256').update(text).digest('hex'));
}

/** Crossplane records no digest on a revision, so its name has to tell. */
export function hasDigest({ metadata: pkg }: Package, { metadata }: Revision, digest: string): boolean {
  const recorded = metadata.annotations?.[annotations.digest];
  if (recorded) return recorded === digest;
  const { name, generation = 0 } = pkg;
  const earlier = Array.from({ length: Math.min(generation, generationsSearched) }, (_, age) =>
    generationName(name, digest, generation - age),
  );
  return [revisionName(name, digest), ...earlier].includes(metadata.name);
}

/**
 * A package that Crossplane may get back is named as Crossplane would, in the way of its latest revision.
 * Any other reuses the revision that has this digest. `revisions` has the lowest number first.
 */
export function revisionFor(pkg: Package, revisions: Revision[], digest: string): string {
  const { name, generation } = pkg.metadata;
  const same = revisions.filter((each) => hasDigest(pkg, each, digest));
  const active = same.findLast(({ spec }) => spec.desiredState === 'Active');
  const latest = revisions.at(-1)?.metadata;
  const isByDigest = latest?.name === revisionName(name, latest?.annotations?.[annotations.digest] ?? digest);
  // Under Manual a new name would stop the provider until someone activates it again.
  const mustStay = pkg.spec.revisionActivationPolicy === 'Manual' && !!active;
  if (isMoved(pkg) && !isByDigest && !mustStay) return generationName(name, digest, generation);
  return (active ?? same.at(-1))?.metadata.name ?? revisionName(name, digest);
}
