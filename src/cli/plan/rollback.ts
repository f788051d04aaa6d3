// Previews a rollback by applying the order to a copy of the record and simulating one round.
import { goingBack } from '../../operations/rollout/rules/preview/forecast.js';
import { clusterNameOf } from '../../operations/rollout/rules/preview/affected.js';
import type { DryRun, RollbackPreview } from '../../operations/rollout/rules/preview/types.js';
import { admissionKey } from '../../operations/rollout/rules/admission.js';
import { withStatus } from '../../operations/rollout/rules/gate.js';
import { inputsFor } from '../../operations/rollout/rules/inputs.js';
import { clusters } from '../../operations/rollout/rules/round.js';
import {
  isWatcher,
  type Rollout,
  type RolloutStatus,
  trackOfRecord,
} from '../../operations/rollout/rules/types.js';
import { previewCluster } from './cluster.js';
import { type PlanDependencies, ProposedStore } from './dependencies.js';
import { assertReadable, nextRound, ReportedFleet, watcherIn } from './rounds.js';
import { sampleOf } from './sample.js';

/** `status` is the record's status after the order. */
export async function previewRollback(
  planDeps: PlanDependencies,
  record: Rollout,
  status: RolloutStatus,
  sample: number,
): Promise<RollbackPreview> {
  const { store } = planDeps.deps;
  const track = trackOfRecord(record);
  const [catalog, present] = await Promise.all([store.catalog(), store.gate()]);
  assertReadable(planDeps, present, [track.namespace]);
  // Ignore a hold and the freeze, which at most delay the clusters.
  const gate = { ...withStatus(present, track, status), frozen: false };
  const rollout = inputsFor(track, { gate, catalog, watcher: watcherIn(gate) });
  const round = await nextRound(planDeps, rollout, new ReportedFleet(planDeps));
  const affected = goingBack(track, round.returning ?? []);

  const admitted = new Map(round.admissions?.map((each) => [clusterNameOf(each.member.kyma), each]));
  const deps = { ...planDeps.deps, store: new ProposedStore(planDeps.deps, catalog, gate) };
  const run = (cluster: string): Promise<DryRun> => {
    const { member, admission } = admitted.get(cluster)!;
    const { metadata } = member.kyma;
    const annotations = { ...metadata.annotations, [admissionKey(track.module)]: JSON.stringify(admission) };
    const kyma = { ...member.kyma, metadata: { ...metadata, annotations } };
    return previewCluster(planDeps, kyma, { deps, modules: [track.module] });
  };
  const first = affected.filter(({ cluster, obstacle }) => !obstacle && admitted.has(cluster));

  const { target, lastGood, rejected } = status;
  const deferred = affected.filter(({ obstacle }) => obstacle).length;
  const later = deferred > 0 ? `, and ${deferred} more when they can` : '';
  const notices = [
    `A rollback of ${track.module}/${track.channel} would reject ${target}, and ${lastGood} would be last good.`,
    round.returning
      ? `${clusters(affected.length - deferred)} would go back${later}.`
      : rollout.offer
        ? `No cluster would go back: the catalog offers ${rollout.offer.version}, whose rollout would take its place.`
        : 'No cluster would go back: this channel is no longer offered.',
  ];
  return {
    ...{ ...track, target, lastGood, rejected, frozen: present.frozen, notices, affected },
    dryRuns: await sampleOf(first, isWatcher(track) ? 0 : sample, run),
  };
}
