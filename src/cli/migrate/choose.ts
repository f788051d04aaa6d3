// Which Kymas a migration moves. The same command chooses the same ones again, so it can be resumed.
import { holdOf } from '../../engine/annotations.js';
import { lifecycleManager, shardOf } from '../../engine/shards.js';
import { digestOf } from '../../lib/digest.js';
import { isDeleting, keyOf } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { modulePinsOn } from '../../operations/kyma/rules/module-pins.js';
import { isMoved, manifestsShardAnnotation, skipLabelsFor } from '../../operations/kyma/rules/serving.js';

export interface Move {
  /** Empty for a move back. */
  shard: string;
  /** False once Pawl holds Lifecycle Manager's Lease. */
  besideLifecycleManager: boolean;
}

export interface Choice {
  moving: KubeObject[];
  /** Those that are where the move leads. */
  arrived: number;
  leftOut: { why: string; kymas: KubeObject[] }[];
}

/** A move has taken it from one side, and has not given it to the other. */
export function isInTransit(kyma: KubeObject, { besideLifecycleManager }: Move): boolean {
  const { [manifestsShardAnnotation]: last = lifecycleManager } = kyma.metadata.annotations ?? {};
  return !shardOf(kyma) && (isMoved(kyma) || (besideLifecycleManager && last !== lifecycleManager));
}

function hasArrived(kyma: KubeObject, move: Move): boolean {
  const keepAway = !!move.shard && move.besideLifecycleManager;
  const labelled = Object.keys(skipLabelsFor(kyma, keepAway)).length === 0;
  return shardOf(kyma) === move.shard && labelled && !isInTransit(kyma, move);
}

export function whyLeftOut(kyma: KubeObject, move: Move): string | undefined {
  if (!move.besideLifecycleManager || isInTransit(kyma, move)) return undefined;
  if (move.shard)
    return isDeleting(kyma) && !shardOf(kyma) ? 'Lifecycle Manager is deleting them' : undefined;
  if (modulePinsOn(kyma).length > 0)
    return 'they have a pinned module, and Lifecycle Manager would ignore that. Release it with "pawl unpin"';
  return (
    holdOf(kyma) && 'they are held, and Lifecycle Manager would ignore that. Release them with "pawl retry"'
  );
}

/** With `percent`, it moves as many as it takes for that share of the Kymas to have arrived, and all in transit. */
export function choose(kymas: KubeObject[], move: Move, percent = 100): Choice {
  const away = kymas.filter((kyma) => !hasArrived(kyma, move));
  const arrived = kymas.length - away.length;
  const isBegun = (kyma: KubeObject): boolean => isInTransit(kyma, move) || shardOf(kyma) === move.shard;
  // A slice is taken from the unsharded first, and by digest, so that it is no run of neighbouring names.
  const order = (kyma: KubeObject): string =>
    `${Number(!isBegun(kyma))}${Number(!!shardOf(kyma))}${digestOf(keyOf(kyma))}`;
  const candidates = away
    .filter((kyma) => !whyLeftOut(kyma, move))
    .map((kyma) => ({ kyma, order: order(kyma) }))
    .sort((a, b) => (a.order < b.order ? -1 : 1));
  // Rounding hides that a product of fractions can come out a little over a whole number.
  const wanted = Math.ceil(Number(((kymas.length * percent) / 100).toFixed(6))) - arrived;
  const moving = candidates
    .map(({ kyma }) => kyma)
    .filter((kyma, index) => index < wanted || isInTransit(kyma, move));
  const reasons = new Set(moving.length < wanted ? away.flatMap((kyma) => whyLeftOut(kyma, move) ?? []) : []);
  const leftOut = [...reasons].map((why) => ({
    why,
    kymas: away.filter((kyma) => whyLeftOut(kyma, move) === why),
  }));
  return { moving, arrived, leftOut };
}
