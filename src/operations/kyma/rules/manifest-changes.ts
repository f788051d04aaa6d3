// Tells other people's changes to a Manifest from Pawl's own, which must not start another run.
import { recordOf } from './inventory.js';
import { isSkipped } from './manifest.js';
import { finalizers, managers } from './names.js';
import { type Installation, runningOf } from './running.js';
import type { Manifest } from './types.js';
import { hasFinalizer, isDeleting } from '../../../lib/kube/objects.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';

const ownManagers: (string | undefined)[] = [...Object.values(managers), 'pawl'];

/** All that is kept of a Manifest: a fleet has tens of thousands. */
export function slimManifest(manifest: KubeObject): Installation {
  const { apiVersion, kind, metadata, status } = manifest;
  const record = recordOf(manifest);
  const foreign = metadata.managedFields?.filter(({ manager }) => !ownManagers.includes(manager)) ?? [];
  const writesStatus = foreign.some(({ subresource }) => subresource === 'status');
  return {
    apiVersion,
    kind,
    metadata: { ...metadata, annotations: undefined, managedFields: undefined, ownerReferences: undefined },
    // An entry's time has whole seconds, so a second edit of the status shows only in the status itself.
    foreignWrites: foreign.length > 0 ? digestOf([foreign, writesStatus && status]) : undefined,
    removing: record?.removing ?? false,
    running: runningOf(manifest as Manifest, record),
  };
}

/** `settled` says that no run is writing, so that whatever changed is someone else's doing. */
export function isForeignManifestChange(
  manifest: KubeObject,
  previous: KubeObject | undefined,
  settled: boolean,
): boolean {
  if (manifest.foreignWrites !== previous?.foreignWrites) return true;
  if (!previous) return settled;
  if (isDeleting(manifest) !== isDeleting(previous)) return !manifest.removing;
  if (isSkipped(manifest) !== isSkipped(previous)) return true;
  return settled && manifest.metadata.generation !== previous.metadata.generation;
}

/** Pawl's own removal ends with the release of its finalizer, unless someone else's outlasted it. */
export const isForeignManifestDeletion = (manifest: KubeObject): boolean =>
  !manifest.removing ||
  (!hasFinalizer(manifest, finalizers.manifest) && !!manifest.metadata.finalizers?.length);
