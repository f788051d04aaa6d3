import { shardOf } from '../../engine/shards.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { hasOwnSkip } from '../../operations/kyma/rules/serving.js';
import { aFewOf, counted, printable } from '../terminal.js';
import { type Choice, isInTransit, type Move } from './choose.js';

export const namesOf = (kymas: KubeObject[]): string =>
  aFewOf(
    kymas.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
    5,
  );

export const placeOf = (shard: string, { besideLifecycleManager }: Move): string =>
  shard ? `the shard ${shard}` : besideLifecycleManager ? 'Lifecycle Manager' : "Pawl's default shard";

/** What the move will do, and what to know before saying yes. */
export function previewOf({ moving, arrived, leftOut }: Choice, move: Move, targetRuns: boolean): string {
  const target = placeOf(move.shard, move);
  const originOf = (kyma: KubeObject): string =>
    isInTransit(kyma, move) || shardOf(kyma) === move.shard
      ? 'whose move is not finished'
      : `from ${placeOf(shardOf(kyma), move)}`;
  const groups = [...new Set(moving.map(originOf))].map((origin) => {
    const kymas = moving.filter((kyma) => originOf(kyma) === origin);
    return `  ${kymas.length} ${origin}: ${namesOf(kymas)}`;
  });
  const skipped = moving.filter(hasOwnSkip);
  const already =
    arrived > 0 ? ` ${counted(arrived, 'matching Kyma')} ${arrived === 1 ? 'is' : 'are'} there already.` : '';
  const cautions = [
    skipped.length > 0 && `These keep their own skip label, and stay skipped: ${namesOf(skipped)}`,
    !targetRuns &&
      `Warning: ${target} holds no Lease. Unless it runs without one, nobody serves these Kymas until it starts.`,
    !move.shard &&
      move.besideLifecycleManager &&
      'Lifecycle Manager obeys no rollout and no freeze: it sends these whatever their channels name.',
  ];
  const lines = [
    ...leftOut.map(({ why, kymas }) => `Leaving out ${namesOf(kymas)}: ${why}.`),
    moving.length > 0
      ? `This will move ${counted(moving.length, 'Kyma')} to ${target}.${already}`
      : `No Kyma to move to ${target}.${already}`,
    ...groups,
    ...(moving.length > 0 ? cautions.filter((line) => line !== false) : []),
  ];
  return lines.map(printable).join('\n');
}
