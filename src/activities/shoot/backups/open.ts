// Finds a shoot's archive from what the garden holds: the Seed, the store's credentials and the backup key.
import { randomBytes } from 'node:crypto';
import { Bucket } from '../../../lib/bucket.js';
import { PawlError, withContext } from '../../../lib/errors.js';
import { isConflict } from '../../../lib/kube/errors.js';
import { describe, idOf, secretData, secretText } from '../../../lib/kube/objects.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { backupKeyId, storeSpecOf, type StoreSpec } from '../../../operations/shoot/rules/backups/store.js';
import { gardenKinds, type Seed, type Shoot } from '../../../operations/shoot/rules/types.js';
import type { ShootDependencies } from '../dependencies.js';
import { asPawl, readGardenSecret } from '../seed/common.js';
import { Archive } from './archive.js';
import { keyBytes, type Keyring } from './sealing.js';

/** Makes the key only while no shoot has a snapshot, so that a lost key is never replaced unnoticed. */
async function createKey(garden: KubeClient): Promise<Secret> {
  const shoots = await garden.list<Shoot>(gardenKinds.Shoot);
  const inUse = shoots.some(({ status }) => status?.backup?.snapshots?.length);
  const data = secretData({ key: randomBytes(keyBytes).toString('base64') });
  const created = inUse
    ? undefined
    : await garden.create<Secret>({ ...backupKeyId, data }, asPawl).catch((error: unknown) => {
        if (!isConflict(error)) throw withContext('could not create the backup key', error);
      });
  const secret = created ?? (await garden.get<Secret>(backupKeyId));
  if (secret) return secret;
  throw new PawlError(
    'SecretMissing',
    `${describe(backupKeyId)} is gone, and snapshots need it: put it back`,
  );
}

async function readKeyring(garden: KubeClient): Promise<Keyring> {
  const secret = (await garden.get<Secret>(backupKeyId)) ?? (await createKey(garden));
  return [...new Set(['key', ...Object.keys(secret.data ?? {})])].map((name) => {
    const key = Buffer.from(secretText(secret, name) ?? '', 'base64');
    if (key.length === keyBytes) return key;
    throw new PawlError(
      'InvalidGardenSecret',
      `"${name}" in ${describe(secret)} must be ${keyBytes} bytes in base64`,
    );
  });
}

async function openBucket(garden: KubeClient, spec: StoreSpec, signal?: AbortSignal): Promise<Bucket> {
  const secret = await readGardenSecret(garden, spec.credentials);
  const entry = (name: string): string => {
    const value = secretText(secret, name)?.trim();
    if (value) return value;
    throw new PawlError('InvalidGardenSecret', `${describe(secret)}, for the backup store, has no ${name}`);
  };
  const credentials = { accessKeyId: entry('accessKeyID'), secretAccessKey: entry('secretAccessKey') };
  return new Bucket({ ...spec, credentials, signal });
}

/** Undefined if the Seed has no store. The UID keeps a shoot from finding an earlier one's snapshots. */
export async function archiveOf(
  garden: KubeClient,
  seed: Seed,
  { metadata, status }: Shoot,
  signal?: AbortSignal,
): Promise<Archive | undefined> {
  const spec = storeSpecOf(seed);
  if (!spec) return undefined;
  const [bucket, keyring] = await Promise.all([openBucket(garden, spec, signal), readKeyring(garden)]);
  return new Archive(bucket, `${status?.technicalID}--${metadata.uid}`, keyring);
}

export async function openArchive(
  { garden, settings, seedSide }: ShootDependencies,
  live: Shoot,
  seedName = settings.seedName,
): Promise<Archive | undefined> {
  const seed = await garden.get<Seed>(idOf(gardenKinds.Seed, seedName));
  if (!seed) throw new PawlError('NotFound', `there is no Seed ${seedName} to name the backup store`);
  return archiveOf(garden, seed, live, seedSide.context.signal?.());
}
