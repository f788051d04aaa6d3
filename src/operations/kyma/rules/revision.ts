// A revision names a version together with its content. It is the version itself for the content first seen
// under that version, and `<version>@<digest>` for any other, as after a tag was pushed again.
import { digestOf } from '../../../lib/digest.js';
import type { Manifest, Pin, Release } from './types.js';

/** Set on a Manifest whose revision differs from its version. */
export const revisionAnnotation = 'pawl.dev/revision';

export const versionIn = (revision: string): string => revision.replace(/@[0-9a-f]{8}$/, '');

export const revisionOf = ({ revision, version }: Pick<Release, 'revision' | 'version'>): string =>
  revision ?? version;

export const atRevision = <R extends Release>(release: R, revision: string): R => ({
  ...release,
  revision: revision === release.version ? undefined : revision,
});

/** Returns the Manifest's revision. An annotation for another version is stale after an edit, and ignored. */
export function namedRevision({ metadata, spec: { version = '' } }: Manifest): string {
  const revision = metadata.annotations?.[revisionAnnotation];
  return revision && versionIn(revision) === version ? revision : version;
}

export const pinOf = ({ spec: { install, config, localizedImages } }: Manifest): Pin => ({
  source: install.source,
  config,
  localizedImages,
});

/** Digests everything in a release that reaches a runtime, but not the registry it is pulled from. */
export const contentDigest = ({ pin, template: { spec } }: Release): string =>
  digestOf([pin?.source.ref, pin?.localizedImages ?? [], spec.data, spec.manager], 8);
