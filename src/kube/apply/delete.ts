import { mapLimited } from '../../support/concurrency.js';
import { retryOnConflict } from '../edits.js';
import { groupKindOf, groupOf } from '../identity.js';
import { isInvalidName } from '../paths.js';
import type { Kind, KubeClient, KubeObject, ObjectId } from '../types.js';
import { isHook } from './kinds.js';

export interface WaveOptions {
  /** Awaited before each wave. It throws to stop the round. */
  beforeStage?: () => Promise<void>;
  /** Spares an object, which then counts as done. */
  keep?: (live: KubeObject) => boolean;
  /** Default 8. */
  concurrency?: number;
}

/** Listed, because CRDs also use groups under k8s.io. */
const builtInGroups = new Set([
  ...['', 'apps', 'autoscaling', 'batch', 'extensions', 'policy'],
  ...[
    'admissionregistration',
    'apiextensions',
    'apiregistration',
    'certificates',
    'coordination',
    'discovery',
    'events',
    'flowcontrol.apiserver',
    'networking',
    'node',
    'rbac.authorization',
    'resource',
    'scheduling',
    'storage',
  ].map((name) => `${name}.k8s.io`),
]);

/** What an operator needs in order to release the finalizers of everything else. */
const operatorKinds = new Set([
  'CustomResourceDefinition.apiextensions.k8s.io',
  'Namespace',
  'ServiceAccount',
  'Service',
  'Deployment.apps',
  'StatefulSet.apps',
  ...['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'].map(
    (kind) => `${kind}.rbac.authorization.k8s.io`,
  ),
]);

function waveOf(kind: Kind): number {
  if (!builtInGroups.has(groupOf(kind))) return 0;
  // Ahead of the other kinds, so that a dead webhook cannot veto their deletion.
  if (isHook(kind)) return 1;
  return operatorKinds.has(groupKindOf(kind)) ? 3 : 2;
}

/** Custom resources; webhook configurations and APIServices; other kinds; the operator's kinds. None is empty. */
export const wavesOf = <T extends Kind>(ids: readonly T[]): T[][] =>
  [0, 1, 2, 3].map((wave) => ids.filter((id) => waveOf(id) === wave)).filter((wave) => wave.length > 0);

/**
 * One round, without waiting: call it again until it returns nothing. It returns what holds up the
 * current wave, followed by the later waves, which it has not looked at.
 */
export async function deleteInWaves<T extends ObjectId>(
  client: KubeClient,
  ids: readonly T[],
  { beforeStage, keep, concurrency = 8 }: WaveOptions = {},
): Promise<T[]> {
  const waves = wavesOf(ids);
  for (const [index, wave] of waves.entries()) {
    await beforeStage?.();
    const done = await mapLimited(wave, concurrency, (id) =>
      retryOnConflict(() => deleteOne(client, id, keep)).catch((error: unknown) => {
        if (isInvalidName(error)) return true;
        throw error;
      }),
    );
    const left = wave.filter((_, position) => !done[position]);
    if (left.length > 0) return [...left, ...waves.slice(index + 1).flat()];
  }
  return [];
}

async function deleteOne(client: KubeClient, id: ObjectId, keep: WaveOptions['keep']): Promise<boolean> {
  const live = await readAtAnyVersion(client, id, keep === undefined);
  if (!live || keep?.(live)) return true;
  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  if (deletionTimestamp) return false;
  // The verdict of `keep` holds only for the state that it saw.
  return (await client.delete(live, { uid, resourceVersion: keep && resourceVersion })) === 'gone';
}

/** "Absent" at a version that is no longer served says nothing about the object. */
async function readAtAnyVersion(
  client: KubeClient,
  id: ObjectId,
  metadataOnly: boolean,
): Promise<KubeObject | undefined> {
  const live = await client.get(id, { metadataOnly });
  if (live || (await client.discover(id))) return live;
  const served = await client.discoverAnyVersion(groupOf(id), id.kind);
  return served && client.get({ ...id, apiVersion: served.apiVersion }, { metadataOnly });
}
