// Every shard's leader sees all records and exports the same figures, so queries take their `max`.
import type { Registry } from 'prom-client';
import { holdOf } from '../../engine/annotations.js';
import { workflowIdOf } from '../../engine/operation.js';
import type { Watched } from '../../lib/kube/types.js';
import { derivedGauge, type Sample } from '../../lib/metrics.js';
import { refOfTrack, type Rollout, type RolloutStatus, trackOfRecord } from './rules/types.js';

function infoOf({ state, target, wave = '', awaiting, waitsFor }: RolloutStatus, record: Rollout): Sample[] {
  return [
    [
      { version: target, state: holdOf(record) ? 'Held' : state, wave, awaiting: awaiting ?? waitsFor ?? '' },
      1,
    ],
  ];
}

const clustersOf = ({ waves = [] }: RolloutStatus): Sample[] =>
  waves.flatMap(({ name, total, ready, updating, failed, deferred }) => {
    const waiting = total - ready - updating - failed - deferred;
    return Object.entries({ ready, updating, failed, deferred, waiting }).map(([state, count]): Sample => [
      { wave: name, state },
      count,
    ]);
  });

export function registerRollouts(registry: Registry, records: Watched<Rollout>): void {
  const register = (name: string, help: string, labelNames: string[], samplesOf: typeof infoOf): unknown =>
    derivedGauge(registry, name, help, ['object', 'module', 'channel', ...labelNames], () =>
      // The figures of a broken watch would outbid another shard's in a `max`.
      (records.isCurrent() ? records.all() : []).flatMap((record) => {
        if (!record.status) return [];
        const track = trackOfRecord(record);
        const own = { object: workflowIdOf(refOfTrack(track)), module: track.module, channel: track.channel };
        return samplesOf(record.status, record).map(([labels, value]): Sample => [
          { ...own, ...labels },
          value,
        ]);
      }),
    );
  register(
    'pawl_rollout_info',
    "Is 1 for each channel's latest rollout",
    ['version', 'state', 'wave', 'awaiting'],
    infoOf,
  );
  register('pawl_rollout_clusters', "The clusters in a rollout's waves", ['wave', 'state'], clustersOf);
}
