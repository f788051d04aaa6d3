// Who serves a Kyma while a fleet is split among shards and Lifecycle Manager.
import { lifecycleManager, shardLabel, shardOf } from '../../../engine/shards.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { labelIsTrue } from './catalog.js';
import { labels } from './names.js';

/** Says that the skip label beside it is there to keep Lifecycle Manager away, and means nothing to Pawl. */
export const movedLabel = 'pawl.dev/moved';

/** On a Kyma: the shard that its Manifests are labelled for, `-` while that changes, or `lifecycle-manager` after a move back. */
export const manifestsShardAnnotation = 'pawl.dev/manifests-shard';

export const isMoved = ({ metadata }: KubeObject): boolean => metadata.labels?.[movedLabel] !== undefined;

/** A person's skip label. */
export const hasOwnSkip = (object: KubeObject): boolean =>
  labelIsTrue(object, labels.skip) && !isMoved(object);

/** The patch of labels that keeps Lifecycle Manager away from an object, or lets it back. A person's skip stays. */
export function skipLabelsFor(object: KubeObject, keepAway: boolean): Record<string, string | null> {
  if (!keepAway) return isMoved(object) ? { [labels.skip]: null, [movedLabel]: null } : {};
  return labelIsTrue(object, labels.skip) ? {} : { [labels.skip]: 'true', [movedLabel]: 'true' };
}

/** What a shard adds to the labels of a Manifest that it writes. */
export function servingLabelsOf(
  kyma: KubeObject,
  live: KubeObject | undefined,
  shard: string,
): Record<string, string> {
  const keepAway = isMoved(kyma) && !(live && hasOwnSkip(live));
  return {
    ...(shard && { [shardLabel]: shard }),
    ...(keepAway && { [labels.skip]: 'true', [movedLabel]: 'true' }),
  };
}

/**
 * What a running Lifecycle Manager does with a Kyma of a named shard. Without the skip label it serves the Kyma.
 * With it, it still carries out a deletion, but for the Manifests.
 */
export function lifecycleManagersShare(kyma: KubeObject): 'all' | 'deletion' | undefined {
  if (!shardOf(kyma)) return undefined;
  if (!labelIsTrue(kyma, labels.skip)) return 'all';
  return isDeleting(kyma) ? 'deletion' : undefined;
}

/** Whether the default shard has served a Kyma that is in no other, and has not given it back. */
export function defaultShardHasServed({ metadata: { annotations = {} } }: KubeObject): boolean {
  const returned = annotations[manifestsShardAnnotation] === lifecycleManager;
  return !returned && Object.keys(annotations).some((key) => key.startsWith('pawl.dev/'));
}
