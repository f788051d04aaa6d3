import { mapLimited } from '../../concurrency.js';
import { isStorage } from '../../retention.js';
import { retryOnConflict } from '../edits.js';
import { groupKindOf, groupOf } from '../objects.js';
import { isInvalidName } from '../paths.js';
import type { Kind, KubeClient, ObjectId } from '../types.js';
import { getAtAnyVersion, hasContents } from './guard-contents.js';
import { orphanProtected } from './guard-dependents.js';
import { DeletionGuard, type GuardOptions, type Kept } from './guard.js';
import { isHook } from './kinds.js';
import { OwnWebhooks } from './own-webhooks.js';
import { editor } from './ownership.js';

/** `departing` defaults to the objects given. A spared object counts as done, and is not listed as kept. */
export interface WaveOptions extends Partial<GuardOptions> {
  /** Awaited before each wave. It throws to stop the round. */
  beforeStage?: () => Promise<void>;
  /** Default 8. */
  concurrency?: number;
  /** The caller's webhook configurations, which are bypassed while they are down. Other kinds are ignored. */
  ownWebhooks?: readonly ObjectId[];
  /** Everything the caller ships. If given, protected dependents are orphaned to outlive their owner. */
  inventory?: readonly ObjectId[];
  /** The caller's field manager. Its writes also bypass those webhooks during the round. */
  manager?: string;
}

export interface Round<T> {
  /** The objects of the current wave that are still deleting, followed by those of all later waves. */
  left: T[];
  /** The objects that the guard keeps, from the waves processed so far. */
  kept: Kept[];
}

/** Built-in groups are listed one by one, because CRDs can also use groups under k8s.io. */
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

/** An operator needs these kinds to keep running, so that it can remove the finalizers of everything else. */
const operatorKinds = new Set([
  'ServiceAccount',
  'Service',
  'Deployment.apps',
  'StatefulSet.apps',
  ...['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'].map(
    (kind) => `${kind}.rbac.authorization.k8s.io`,
  ),
]);

export const isCustomResource = (kind: Kind): boolean => !builtInGroups.has(groupOf(kind));

const operatorWave = 3;

function waveOf(kind: Kind): number {
  // CRDs and namespaces go last, so that the guard sees only what is really left in them.
  if (hasContents(kind)) return 4;
  if (isCustomResource(kind)) return 0;
  // Hooks go before the other built-in kinds, so that a dead webhook cannot block their deletion.
  if (isHook(kind)) return 1;
  // A claim is not released until the pods that mount it have gone.
  return operatorKinds.has(groupKindOf(kind)) || isStorage(kind) ? operatorWave : 2;
}

/** Whether objects of this kind are deleted while their operator still runs. */
export const goesBeforeOperator = (kind: Kind): boolean => waveOf(kind) < operatorWave;

/**
 * Returns the non-empty waves: custom resources, hooks, other kinds, the operator and claims, CRDs and
 * namespaces.
 */
const wavesOf = <T extends Kind>(ids: readonly T[]): T[][] =>
  [0, 1, 2, 3, 4].map((wave) => ids.filter((id) => waveOf(id) === wave)).filter((wave) => wave.length > 0);

/** Runs one round of deleting what the guard allows, without waiting. Call it again until nothing is left. */
export async function deleteInWaves<T extends ObjectId>(
  client: KubeClient,
  ids: readonly T[],
  options: WaveOptions = {},
): Promise<Round<T>> {
  const { ownWebhooks = [], manager = editor, beforeStage } = options;
  const webhooks = await OwnWebhooks.read(client, ownWebhooks, { manager, beforeStage });
  return webhooks.restoringAfter(() => deleteRound(client, ids, options, webhooks));
}

/** Like `deleteInWaves`, for a caller that restores the webhooks itself. */
export async function deleteRound<T extends ObjectId>(
  client: KubeClient,
  ids: readonly T[],
  { beforeStage, concurrency = 8, departing = ids, spare, created, inventory }: WaveOptions,
  webhooks: OwnWebhooks,
): Promise<Round<T>> {
  const guard = new DeletionGuard(client, { departing, spare, created });

  const kept: Kept[] = [];
  let orphaning: Promise<unknown> | undefined;
  // Cluster-scoped built-in objects rarely own data, and searching all namespaces for them is expensive.
  const owners = ids.filter((id) => id.metadata.namespace || isCustomResource(id));
  const orphan = async (all: readonly ObjectId[]): Promise<unknown> =>
    kept.push(...(await orphanProtected(client, guard, owners, all, (write) => webhooks.pass(write))));

  async function deleteOne(id: ObjectId): Promise<Kept | 'gone' | 'deleting'> {
    const live = await getAtAnyVersion(client, id);
    if (!live || spare?.(live)) return 'gone';
    const { uid, resourceVersion, deletionTimestamp } = live.metadata;
    const verdict = await guard.judge(live);
    // The verdict comes first, because someone else's deletion of a kept object may never finish.
    if (verdict) return verdict;
    if (deletionTimestamp) return 'deleting';
    if (inventory) await (orphaning ??= orphan(inventory));
    // The preconditions make the deletion fail if the object has changed since the guard checked it.
    return client.delete(live, { uid, resourceVersion });
  }

  const waves = wavesOf(ids);
  for (const [index, wave] of waves.entries()) {
    await beforeStage?.();
    const outcomes = await mapLimited(wave, concurrency, (id) =>
      retryOnConflict(() => webhooks.pass(() => deleteOne(id))).catch((error: unknown) => {
        if (isInvalidName(error)) return 'gone';
        throw error;
      }),
    );
    kept.push(...outcomes.filter((outcome) => typeof outcome !== 'string'));
    const left = wave.filter((_, position) => outcomes[position] === 'deleting');
    if (left.length > 0) return { left: [...left, ...waves.slice(index + 1).flat()], kept };
  }
  return { left: [], kept };
}
