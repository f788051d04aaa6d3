// Takes Secrets back from a backup, without undoing a rotation.
import type { Secret } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import {
  authoritiesOf,
  isRetired,
  rotationEpochOf,
} from '../../../operations/shoot/rules/control-plane/authorities.js';
import { hasSshKey } from '../../../operations/shoot/rules/control-plane/description.js';
import {
  epochOfKey,
  isSame,
  merged,
  newestKeyOf,
} from '../../../operations/shoot/rules/control-plane/keyring.js';
import type { SeedContext } from './common.js';
import { keyringName, keyringOf, latestFirst, revisionOf, saveKeyring } from './keyring-store.js';
import { SecretStore } from './secret-store.js';
import { epochOf, keyNames, rotationFor } from './shoot-pki.js';
import type { ShootDescription } from './types.js';

/** Resolves with whether the shoot's data can now be read. */
async function readmitKeyring(
  store: SecretStore,
  shoot: ShootDescription,
  saved: Secret[],
  data: boolean,
): Promise<boolean> {
  const live = latestFirst(store.named(keyringName)).slice(0, 1);
  if (live.length > 0 && !data) return true;
  if (saved.length === 0) return live.length > 0;
  const sources = [...live, ...latestFirst(saved)];
  const keyring = sources.map(keyringOf).reduce(merged);
  // Data that stays may have been written with the key of any rotation that has begun.
  if (!data && epochOfKey(newestKeyOf(keyring)) < rotationEpochOf(shoot.keyRotations?.etcdEncryptionKey))
    return false;
  // A new revision voids the record of what was rewritten. The time keeps a lost revision's name from recurring.
  const revision = Math.max(Math.floor(Date.now() / 1000), ...sources.map((each) => revisionOf(each) + 1));
  if (isSame(keyring, keyringOf(await saveKeyring(store, keyring, revision)))) return true;
  throw new PawlError('Conflict', `${keyringName} was changed meanwhile`);
}

/**
 * Recreates those of the saved CAs and keys that are missing and not retired. With `data`, etcd's content is
 * being replaced by the backup's, whose encryption keys then read it until it has been rewritten. Returns the
 * logical names that the shoot needs and still lacks.
 */
export async function readmitSecrets(
  { seed }: Pick<SeedContext, 'seed'>,
  shoot: ShootDescription,
  saved: Secret[],
  { data }: { data: boolean },
): Promise<string[]> {
  const store = await SecretStore.open(seed, shoot.technicalId);
  const savedAs = (name: string): Secret[] => saved.filter(({ metadata }) => metadata.labels?.name === name);
  const missing = (await readmitKeyring(store, shoot, savedAs(keyringName), data)) ? [] : [keyringName];
  for (const name of [
    ...authoritiesOf(shoot),
    keyNames.serviceAccount,
    ...(hasSshKey(shoot) ? [keyNames.ssh] : []),
  ]) {
    const isValid = (secret: Secret): boolean => !isRetired(epochOf(secret), rotationFor(shoot, name));
    for (const secret of savedAs(name).filter(isValid))
      if (!store.named(name).some((live) => epochOf(live) === epochOf(secret))) await store.putBack(secret);
    if (!store.named(name).some(isValid)) missing.push(name);
  }
  return missing;
}
