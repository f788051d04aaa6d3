// `pawl migrate` for Providers, Configurations and Functions.
import type { Client } from '@temporalio/client';
import { findCrossplane } from '../../activities/packages/crossplane.js';
import { holderOf, type Lease, leaseId } from '../../engine/lease.js';
import { type ObjectRef, workflowIdOf } from '../../engine/operation.js';
import { mapLimited } from '../../lib/concurrency.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import { listServed } from '../../lib/kube/client.js';
import type { KubeClient } from '../../lib/kube/types.js';
import {
  packageKindNames,
  packageKinds,
  packageRef,
  revisionKinds,
} from '../../operations/packages/rules/names.js';
import { revisionsOf } from '../../operations/packages/rules/revisions.js';
import { markOf } from '../../operations/packages/rules/serving.js';
import type { Package, Revision } from '../../operations/packages/rules/types.js';
import { confirm } from '../confirm.js';
import { type ClusterOptions, openControlPlane } from '../control-plane.js';
import type { Filter } from '../fleet/filters.js';
import { matchesLabels } from '../fleet/label-selector.js';
import { noSuchObject } from '../fleet/objects.js';
import { counted, printable } from '../terminal.js';
import { type Candidate, destinationOf, hasArrived, previewOf, whyLeftOut } from './package-choice.js';
import { moveBack, moveToPawl } from './package-moves.js';
import { endRuns } from './runs.js';

interface Options extends ClusterOptions, Pick<Filter, 'kind' | 'selector'> {
  back?: boolean;
  yes?: boolean;
  settle: number;
  packageNamespace: string;
  leaderElectionNamespace: string;
}

/** No more than this many packages are without a server at a time. */
const atOnce = 20;

async function matching(
  cluster: KubeClient,
  ref: ObjectRef | undefined,
  options: Options,
): Promise<Candidate[]> {
  const kinds = packageKindNames.filter((kind) => (ref ? ref.kind === kind : options.kind?.includes(kind)));
  const isChosen = (pkg: Package): boolean =>
    ref
      ? pkg.metadata.name === ref.name
      : markOf(pkg) === 'moving' || matchesLabels(options.selector ?? [], pkg.metadata.labels);
  const lists = await mapLimited(kinds, 3, async (kind) => {
    const packages = await listServed<Package>(cluster, packageKinds[kind]);
    const all = await listServed<Revision>(cluster, revisionKinds[kind]);
    return packages.filter(isChosen).map((pkg) => ({
      ref: packageRef(kind, pkg.metadata.name),
      pkg,
      revisions: revisionsOf(pkg.metadata.name, all),
    }));
  });
  if (ref && lists.flat().length === 0) throw noSuchObject(ref);
  return lists.flat();
}

export async function migratePackages(
  ref: ObjectRef | undefined,
  options: Options,
  temporal?: Client,
): Promise<void> {
  const cluster = openControlPlane(options);
  const { presence, namespace } = await findCrossplane(cluster, { namespace: options.packageNamespace });
  const move = { back: !!options.back, crossplane: presence };
  const candidates = await matching(cluster, ref, options);
  const moving = candidates.filter((each) => !hasArrived(each, move) && !whyLeftOut(each, move));
  console.log(previewOf(candidates, moving, move));
  if (moving.length === 0) return;
  if (move.back && !temporal) {
    const holder = holderOf(await cluster.get<Lease>(leaseId(options.leaderElectionNamespace)));
    if (holder?.program === 'pawl' && !holder.expired)
      throw new PawlError(
        'Unreachable',
        'nothing was done: Pawl is running, and without Temporal its runs cannot be ended. Set TEMPORAL_ADDRESS, or stop Pawl',
      );
  }
  if (!options.yes) await confirm('Go ahead?');
  const migration = {
    ...{ ...move, cluster, settings: { namespace, concurrency: 10 }, settleMs: options.settle },
    endRuns: temporal && ((refs: ObjectRef[]) => endRuns(temporal, refs)),
  };
  const outcomes = await mapLimited(moving, atOnce, (each) =>
    (move.back ? moveBack : moveToPawl)(migration, each.ref).then(
      () => [],
      (error: unknown) => [`${workflowIdOf(each.ref)}: ${messageOf(error)}`],
    ),
  );
  const failures = outcomes.flat();
  console.log(`Moved ${counted(moving.length - failures.length, 'package')} to ${destinationOf(move)}.`);
  if (failures.length > 0)
    throw new PawlError('Rejected', printable(`${failures.join('; ')}. Run the same command again to go on`));
}
