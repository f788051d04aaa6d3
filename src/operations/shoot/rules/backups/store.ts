import { idOf, kinds } from '../../../../lib/kube/objects.js';
import type { SecretReference } from '../control-plane/description.js';
import { gardenNamespace } from '../names.js';
import type { Seed } from '../types.js';

export const backupCondition = 'BackupReady';
export const noStoreReason = 'NoBackupStore';

export const backupKeyId = idOf(kinds.Secret, 'pawl-backup-key', gardenNamespace);

export interface StoreSpec {
  bucket: string;
  region: string;
  endpoint?: string;
  forcePathStyle?: boolean;
  credentials: SecretReference;
}

/** Undefined unless the Seed names a bucket and its credentials. */
export function storeSpecOf(seed: Seed | undefined): StoreSpec | undefined {
  const { region, providerConfig, credentialsRef, secretRef } = seed?.spec.backup ?? {};
  const { bucket, endpoint, forcePathStyle } = providerConfig ?? {};
  const credentials = credentialsRef ?? secretRef;
  if (!seed || !bucket || !credentials) return undefined;
  return { bucket, endpoint, forcePathStyle, credentials, region: region ?? seed.spec.provider.region };
}

export const noStore = (seedName: string): string =>
  `Seed ${seedName} has no spec.backup with a bucket and credentials`;
