// Keeps a shoot's CAs and keys from being replaced unnoticed: lists them, saves them, and puts lost ones back.
import { digestOf } from '../../../lib/digest.js';
import { messageOf } from '../../../lib/errors.js';
import { isConflict } from '../../../lib/kube/errors.js';
import { kinds } from '../../../lib/kube/objects.js';
import type { Secret } from '../../../lib/kube/types.js';
import {
  dataLost,
  encryptionKey,
  inventoryOf,
  isCopyOf,
  logicalNameOf,
  lostKeys,
  persisted,
  type LostKey,
} from '../../../operations/shoot/rules/backups/loss.js';
import {
  commandFor,
  orderOf,
  orders,
  skipsSnapshots,
} from '../../../operations/shoot/rules/backups/orders.js';
import { storeSpecOf } from '../../../operations/shoot/rules/backups/store.js';
import { hasData } from '../../../operations/shoot/rules/record.js';
import type { ShootDependencies } from '../dependencies.js';
import { readSeed } from '../garden.js';
import { asPawl } from '../seed/common.js';
import type { ShootNames } from '../seed/types.js';
import type { Described } from '../step-scope.js';
import { isUnusable } from './archive.js';
import { openArchive } from './open.js';
import { editBackup, removeOrder } from './status.js';

/** Leaves out the metadata that ties a Secret to one seed. */
export async function readKeys(
  { seed }: ShootDependencies,
  { technicalId: namespace }: ShootNames,
): Promise<Secret[]> {
  const secrets = await seed.list<Secret>(kinds.Secret, { namespace, labels: persisted });
  return secrets.map((secret) => {
    const { name, labels, annotations } = secret.metadata;
    return { ...secret, metadata: { name, namespace, labels, annotations } };
  });
}

function orNone(error: unknown): Secret[] {
  if (isUnusable(error)) return [];
  throw error;
}

/** Yields the saved sets of keys. Only the `current` ones are known to hold no retired key. */
async function* savedSets(
  deps: ShootDependencies,
  { live }: Described,
): AsyncGenerator<{ secrets: Secret[]; current: boolean }> {
  const { restore } = live.status?.backup ?? {};
  if (restore?.cause === 'move') {
    const source = await openArchive(deps, live, restore.seed);
    if (source) yield { secrets: (await source.manifest(restore.snapshot)).secrets, current: true };
  }
  const archive = await openArchive(deps, live);
  if (!archive) return;
  const saved = await archive.savedKeys().catch(orNone);
  yield { secrets: saved, current: true };
  for (const [index, { id }] of (await archive.list()).snapshots.entries())
    yield { secrets: (await archive.manifest(id)).secrets, current: index === 0 && saved.length === 0 };
}

/** Returns what is still lost. */
async function putBack(deps: ShootDependencies, scope: Described, lost: LostKey[]): Promise<LostKey[]> {
  const { live, shoot } = scope;
  for await (const { secrets, current } of savedSets(deps, scope)) {
    const copies = secrets.filter((secret) =>
      lost.some((key) => (current || key.digest) && isCopyOf(key, secret)),
    );
    if (copies.length === 0) continue;
    for (const copy of copies) {
      await deps.seed.create(copy, asPawl).catch((error: unknown) => {
        if (!isConflict(error)) throw error;
      });
    }
    const names = copies.map(({ metadata }) => metadata.name).join(', ');
    await deps.events.normal(live, 'KeysRestored', `Restored from the backup store: ${names}`);
    lost = lostKeys(live, await readKeys(deps, shoot));
    if (lost.length === 0) break;
  }
  return lost;
}

/** Puts lost keys back, and returns the logical names of those that no backup holds. */
export async function recoverKeys(deps: ShootDependencies, scope: Described): Promise<string[]> {
  const { live, shoot } = scope;
  const lost = hasData(live) ? lostKeys(live, await readKeys(deps, shoot)) : [];
  if (lost.length === 0) return [];
  const left = await putBack(deps, scope, lost).catch((error: unknown) => {
    if (shoot.deleting || skipsSnapshots(live)) return lost;
    throw error;
  });
  // Nothing stored depends on the SSH key.
  return [...new Set(left.map(({ name }) => logicalNameOf(name)))].filter((name) => name !== 'ssh-keypair');
}

export function keysLostError({ live, shoot }: Described, names: string[]): Error {
  const choice = names.includes(encryptionKey)
    ? `give up the shoot's data, which cannot be read without it: ${commandFor(live, '--empty')}`
    : `have new ones made, which ends the kubeconfigs and tokens that they signed: ${commandFor(live, '--new-keys')}`;
  const secrets = names.map((name) => `${name}-*`).join(', ');
  return dataLost(
    `Secrets are gone from ${shoot.technicalId} and no backup holds them: ${secrets}. Put them back and retry, or ${choice}`,
  );
}

/** Lists the present keys in the status. An outage of the store only delays their copy. */
export async function listKeys(deps: ShootDependencies, { ref, live, shoot }: Described): Promise<void> {
  if (!hasData(live) || shoot.deleting) return;
  const secrets = await readKeys(deps, shoot);
  const keys = inventoryOf(secrets);
  const store = storeSpecOf(await readSeed(deps));
  let savedKeys = store && digestOf([keys, store]);
  try {
    const archive = savedKeys !== live.status?.backup?.savedKeys && (await openArchive(deps, live));
    if (archive) {
      await archive.saveKeys(secrets);
      // The Seed may name another store now, which lacks the snapshots that the status lists.
      await editBackup(deps, ref, { snapshots: (await archive.list()).snapshots });
    }
  } catch (error) {
    savedKeys = undefined;
    await deps.events.warning(live, 'KeysNotSaved', `Could not save the shoot's keys: ${messageOf(error)}`);
  }
  await editBackup(deps, ref, { keys, savedKeys });
  if (orderOf(live) === orders.newKeys) await removeOrder(deps, ref, orders.newKeys);
}

/** Runs the deletion of retired keys. The list is withdrawn meanwhile, so that a crash makes none look lost. */
export async function retiringKeys<T>(
  deps: ShootDependencies,
  scope: Described,
  retire: () => Promise<T>,
): Promise<T> {
  const lost = await recoverKeys(deps, scope);
  if (lost.length > 0) throw keysLostError(scope, lost);
  // Only a key that has a successor is ever retired.
  const present = (await readKeys(deps, scope.shoot)).map(({ metadata }) => logicalNameOf(metadata.name));
  if (new Set(present).size < present.length) await editBackup(deps, scope.ref, { keys: undefined });
  const result = await retire();
  await listKeys(deps, scope);
  return result;
}
