// Takes, prunes and deletes a shoot's snapshots.
import { randomBytes } from 'node:crypto';
import { messageOf, PawlError, withContext } from '../../../lib/errors.js';
import { isDeleting, timestamp } from '../../../lib/kube/objects.js';
import { clip } from '../../../lib/text.js';
import { backupAnnotations, skipsSnapshots } from '../../../operations/shoot/rules/backups/orders.js';
import { expired } from '../../../operations/shoot/rules/backups/retention.js';
import { noStore, storeSpecOf } from '../../../operations/shoot/rules/backups/store.js';
import type { Snapshot, SnapshotReason } from '../../../operations/shoot/rules/backups/types.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import { hasData, runningVersionOf } from '../../../operations/shoot/rules/record.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import type { ShootDependencies } from '../dependencies.js';
import { readSeed } from '../garden.js';
import { withEtcd } from '../seed/etcd-access.js';
import { readWorkload } from '../seed/workloads.js';
import type { Described } from '../step-scope.js';
import { findShoot } from '../store.js';
import type { Archive } from './archive.js';
import { readKeys } from './keys.js';
import { openArchive } from './open.js';
import { editBackup } from './status.js';

const dayMs = 24 * 3_600_000;

/** IDs sort by time. */
const idPrefixAt = (time: Date): string => timestamp(time).replace(/[-:Z]/g, '').replace('T', '-');

async function write(
  deps: ShootDependencies,
  { live, shoot }: Described,
  archive: Archive,
  reason: SnapshotReason,
): Promise<Snapshot> {
  const now = new Date();
  const id = `${idPrefixAt(now)}-${randomBytes(2).toString('hex')}`;
  const before = await readKeys(deps, shoot);
  const secrets = async (): Promise<typeof before> => {
    const both = [...before, ...(await readKeys(deps, shoot))];
    return [...new Map(both.map((secret) => [secret.metadata.name, secret])).values()];
  };
  return withEtcd(deps.seedSide.context, shoot, async (etcd) => {
    const facts = { id, takenAt: now.toISOString(), reason, version: runningVersionOf(live) };
    return archive.write({ ...facts, revision: await etcd.revision() }, etcd.snapshot(), secrets);
  });
}

/** Runs only after a verified snapshot, and deletes nothing unless the whole list was read. Returns the rest. */
async function prune(
  { settings, log }: ShootDependencies,
  archive: Archive,
  live: Shoot | undefined,
  taken: Snapshot,
): Promise<Snapshot[]> {
  const { snapshots, unfinished } = await archive.list();
  // A restore or a move may need any of them.
  if (!live || live.status?.backup?.restore || taken.reason === 'move') return snapshots;
  const now = new Date();
  const old = expired(snapshots, settings.backups, now).filter(({ id }) => id !== taken.id);
  const abandoned = unfinished.filter((id) => id < idPrefixAt(new Date(now.getTime() - dayMs)));
  try {
    for (const id of [...old.map(({ id }) => id), ...abandoned]) await archive.delete(id);
  } catch (error) {
    log.warn({ error: messageOf(error) }, 'could not prune snapshots');
    return (await archive.list()).snapshots;
  }
  return snapshots.filter((each) => !old.includes(each));
}

/** Resolves once the snapshot has been read back. Success and failure both show in the Shoot's status. */
export async function takeSnapshot(
  deps: ShootDependencies,
  scope: Described,
  reason: SnapshotReason,
): Promise<Snapshot> {
  const { ref } = scope;
  try {
    const archive = await openArchive(deps, scope.live);
    if (!archive) throw new PawlError('Misconfigured', noStore(deps.settings.seedName));
    const snapshot = await write(deps, scope, archive, reason);
    const live = await findShoot(deps.garden, ref);
    // The shoot's deletion may have emptied the archive meanwhile.
    if (!live || (isDeleting(live) && !isDeleting(scope.live))) await archive.delete(snapshot.id);
    await editBackup(deps, ref, {
      snapshots: await prune(deps, archive, live, snapshot),
      failure: undefined,
    });
    return snapshot;
  } catch (error) {
    const failure = { at: timestamp(new Date()), message: clip(messageOf(error), 500) };
    if (!deps.seedSide.context.signal?.()?.aborted) await editBackup(deps, ref, { failure }).catch(() => {});
    throw error;
  }
}

const waiver = `to go on without the store, set ${backupAnnotations.skip}=true`;

/** A snapshot that an operation waits for. There is none without a store or a running etcd, or if it is waived. */
export async function safeguard(
  deps: ShootDependencies,
  scope: Described,
  reason: SnapshotReason,
): Promise<void> {
  const { live, shoot } = scope;
  if (!hasData(live) || shoot.deleting || !storeSpecOf(await readSeed(deps))) return;
  if (replicasOf(await readWorkload(deps.seed, shoot, 'etcd-main')) === 0) return;
  if (skipsSnapshots(live))
    return deps.events.warning(
      live,
      'SnapshotSkipped',
      `No ${reason} snapshot was taken, as ${backupAnnotations.skip} is set`,
    );
  await takeSnapshot(deps, scope, reason).catch((error: unknown) => {
    throw withContext(`could not take the ${reason} snapshot (${waiver})`, error);
  });
}

/** Deletes everything that one Seed's store holds of the shoot. */
export async function deleteSnapshots(
  deps: ShootDependencies,
  live: Shoot,
  seedName?: string,
): Promise<void> {
  if (skipsSnapshots(live) || !hasData(live)) return;
  try {
    await (await openArchive(deps, live, seedName))?.deleteAll();
  } catch (error) {
    throw withContext(`could not delete the snapshots (${waiver})`, error);
  }
}
