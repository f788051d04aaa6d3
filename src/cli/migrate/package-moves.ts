// Moves one package. It is marked `moving` first, so that nobody serves it until the other side has let go.
import { setTimeout as sleep } from 'node:timers/promises';
import { type ClusterContext, listRevisions, readPackage } from '../../activities/packages/context.js';
import { handBack } from '../../activities/packages/hand-back.js';
import { type ObjectRef, workflowIdOf } from '../../engine/operation.js';
import { PawlError } from '../../lib/errors.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { conditionOf, describe } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { movedLabel } from '../../operations/kyma/rules/serving.js';
import { annotations, packageFinalizer } from '../../operations/packages/rules/names.js';
import { revisionsOf } from '../../operations/packages/rules/revisions.js';
import { hasPauseAnnotation, markOf, movedMarks } from '../../operations/packages/rules/serving.js';
import type { PackageRef, Revision } from '../../operations/packages/rules/types.js';
import { hasOwnPause, type PackageMove, whyLeftOut } from './package-choice.js';

export interface PackageMigration extends PackageMove, ClusterContext {
  settleMs: number;
  /** False if a run had to be terminated. Absent without Temporal. */
  endRuns?(refs: ObjectRef[]): Promise<boolean>;
}

/** Longer than Crossplane's longest pass over a revision. */
const patienceMs = 200_000;

const revisionsNow = async ({ cluster }: PackageMigration, ref: PackageRef): Promise<Revision[]> =>
  revisionsOf(ref.name, await listRevisions(cluster, ref));

/** Patches the metadata, provided that it is still as `changeOf` saw it. */
const edit = (
  { cluster }: PackageMigration,
  id: KubeObject,
  changeOf: (live: KubeObject) => object | undefined,
): Promise<void> =>
  retryOnConflict(async () => {
    const live = await cluster.get(id);
    const change = live && changeOf(live);
    if (!change) return;
    const metadata = { ...change, resourceVersion: live.metadata.resourceVersion };
    await cluster.patch(live, { metadata }, { manager: 'pawl' });
  });

async function begin(migration: PackageMigration, ref: PackageRef): Promise<KubeObject> {
  return retryOnConflict(async () => {
    const pkg = await readPackage(migration.cluster, ref);
    const why = pkg
      ? whyLeftOut({ ref, pkg, revisions: await revisionsNow(migration, ref) }, migration)
      : 'they are gone';
    if (!pkg || why)
      throw new PawlError('Rejected', `${workflowIdOf(ref)} is among those left out now: ${why}`);
    if (hasOwnPause(pkg)) return pkg;
    const { resourceVersion } = pkg.metadata;
    const metadata = { ...movedMarks, labels: { [movedLabel]: 'moving' }, resourceVersion };
    return migration.cluster.patch(pkg, { metadata }, { manager: 'pawl' });
  });
}

/** Crossplane's passes over one object do not overlap, so its note of the pause comes after its last write. */
async function untilNoted({ cluster, crossplane }: PackageMigration, id: KubeObject): Promise<void> {
  const deadline = Date.now() + patienceMs;
  while (crossplane === 'running') {
    const live = await cluster.get(id);
    if (!live || conditionOf(live, 'Synced')?.reason === 'ReconcilePaused') return;
    if (Date.now() > deadline)
      throw new PawlError('TimedOut', `Crossplane has not noted the pause of ${describe(id)}`);
    await sleep(250);
  }
}

export async function moveToPawl(migration: PackageMigration, ref: PackageRef): Promise<void> {
  const pkg = await begin(migration, ref);
  await untilNoted(migration, pkg);
  const revisions = await revisionsNow(migration, ref);
  for (const revision of revisions)
    await edit(migration, revision, (live) => (hasPauseAnnotation(live) ? undefined : movedMarks));
  for (const revision of revisions) await untilNoted(migration, revision);
  // Crossplane's controllers of runtimes and roles note nothing.
  await sleep(migration.settleMs);
  await edit(migration, pkg, (live) => (markOf(live) === 'moving' ? movedMarks : undefined));
}

/** Removes all that Pawl has noted on a package or revision. A person's pause stays. */
function withoutMarks(live: KubeObject): object {
  const { annotations: noted = {}, finalizers } = live.metadata;
  const own = Object.keys(noted).filter((key) => key.startsWith('pawl.dev/'));
  return {
    labels: { [movedLabel]: null },
    annotations: Object.fromEntries(
      [...own, ...(markOf(live) ? [annotations.paused] : [])].map((key) => [key, null]),
    ),
    finalizers: finalizers?.filter((each) => each !== packageFinalizer),
  };
}

export async function moveBack(migration: PackageMigration, ref: PackageRef): Promise<void> {
  const pkg = await begin(migration, ref);
  if (!(await migration.endRuns?.([ref]))) await sleep(migration.settleMs);
  await handBack(migration, ref);
  for (const object of [...(await revisionsNow(migration, ref)), pkg])
    await edit(migration, object, withoutMarks);
}
