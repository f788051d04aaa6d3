// A shoot's snapshots follow it to the other seed's store.
import { PawlError } from '../../../lib/errors.js';
import { lostKeys } from '../../../operations/shoot/rules/backups/loss.js';
import { skipsSnapshots } from '../../../operations/shoot/rules/backups/orders.js';
import { noStore } from '../../../operations/shoot/rules/backups/store.js';
import { moveOf, ownerOf } from '../../../operations/shoot/rules/move.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import { assertStillOwner } from '../../runner/ownership.js';
import { isUnusable, type Archive } from '../backups/archive.js';
import { openArchive } from '../backups/open.js';
import { editBackup } from '../backups/status.js';
import type { ShootDependencies } from '../dependencies.js';
import { asPawl } from '../seed/common.js';
import { refOf } from '../store.js';

async function open(
  deps: ShootDependencies,
  live: Shoot,
  seedName = deps.settings.seedName,
): Promise<Archive> {
  const archive = await openArchive(deps, live, seedName);
  if (!archive) throw new PawlError('Misconfigured', noStore(seedName));
  return archive;
}

const idsIn = async (archive: Archive): Promise<string[]> =>
  (await archive.list()).snapshots.map(({ id }) => id);

/** Copying the trial shows that this seed can read the source's store and write its own. */
export async function readTrial(deps: ShootDependencies, live: Shoot): Promise<void> {
  const { from, snapshot = '' } = moveOf(live) ?? {};
  const [source, own] = await Promise.all([open(deps, live, from), open(deps, live)]);
  const [lost] = lostKeys(live, (await source.manifest(snapshot)).secrets);
  if (lost) throw new PawlError('DataLost', `the source has lost the Secret ${lost.name}`);
  const shared = (await idsIn(own)).includes(snapshot);
  await source.copyTo(own, snapshot);
  // The move may yet be called off, and then nobody would prune the copy.
  if (!shared) await own.delete(snapshot);
}

/** Creates every Secret that the last snapshot holds, extensions' included. Call it before any is generated. */
export async function carryKeys(deps: ShootDependencies, live: Shoot): Promise<void> {
  const { phase, from, snapshot = '' } = moveOf(live) ?? {};
  if (phase !== 'Restoring') return;
  const { secrets } = await (await open(deps, live, from)).manifest(snapshot);
  for (const secret of secrets)
    if (!(await deps.seed.get(secret, { metadataOnly: true }))) await deps.seed.create(secret, asPawl);
}

export async function copySnapshots(deps: ShootDependencies, live: Shoot): Promise<void> {
  const from = moveOf(live)?.from;
  if (!from || from === deps.settings.seedName || skipsSnapshots(live)) return;
  const [source, own] = await Promise.all([open(deps, live, from), open(deps, live)]);
  const present = await idsIn(own);
  for (const id of (await idsIn(source)).filter((each) => !present.includes(each))) {
    await assertStillOwner();
    await source.copyTo(own, id).catch((error: unknown) => {
      if (!isUnusable(error)) throw error;
      return deps.events.warning(live, 'SnapshotDamaged', error);
    });
  }
  await editBackup(deps, refOf(live), { snapshots: (await own.list()).snapshots });
}

/** Two addresses may lead to one store. It is another only if it lacks the newest snapshot of the owner's. */
export async function dropSnapshots(deps: ShootDependencies, live: Shoot): Promise<void> {
  if (skipsSnapshots(live)) return;
  try {
    const [newest] = await idsIn(await open(deps, live, ownerOf(live)));
    const own = await open(deps, live);
    const { snapshots, unreadable, unfinished } = await own.list();
    const mayHaveIt = (id: string): boolean =>
      [...snapshots.map((each) => each.id), ...unreadable, ...unfinished].some((text) => text.includes(id));
    if (newest && !mayHaveIt(newest)) await own.deleteAll();
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    await deps.events.warning(live, 'SnapshotsLeft', error);
  }
}
