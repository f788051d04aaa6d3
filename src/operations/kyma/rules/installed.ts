import { recordOf } from './inventory.js';
import { releaseAnnotation } from './manifest.js';
import { versionIn } from './revision.js';
import type { Manifest, ModuleStatus } from './types.js';

/** Returns the version that Pawl has begun to write. One that was requested but refused does not count. */
export function installedVersion(
  manifest: Manifest,
  entry?: ModuleStatus,
  record = recordOf(manifest),
): string | undefined {
  // Without the annotation, Lifecycle Manager wrote the spec last, so Pawl's record may be out of date.
  if (record && manifest.metadata.annotations?.[releaseAnnotation]) return record.version;
  return manifest.status?.synced?.length ? (entry?.version ?? manifest.spec?.version) : undefined;
}

export function installedRevision(manifest: Manifest, entry?: ModuleStatus): string | undefined {
  const [version, revision] = [installedVersion(manifest, entry), recordOf(manifest)?.revision];
  return revision && versionIn(revision) === version ? revision : version;
}
