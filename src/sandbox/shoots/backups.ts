import { join } from 'node:path';
import { idOf, kinds, secretData } from '../../lib/kube/objects.js';
import type { SeedBackup } from '../../operations/shoot/rules/backups/types.js';
import { gardenNamespace } from '../../operations/shoot/rules/names.js';
import { gardenKinds, type Seed } from '../../operations/shoot/rules/types.js';
import { loopback } from '../host/ports.js';
import { asSandbox } from '../kubelet/types.js';
import type { Sandbox } from '../types.js';
import { local } from './garden.js';
import { startObjectStore, storeCredentials } from './object-store.js';

const portName = 'backup-store';
const credentialsRef = { ...kinds.Secret, name: 'backup-store', namespace: gardenNamespace };

/** A Seed's `spec.backup` for a bucket of the stand-in store. */
export const backupOf = async ({ ports }: Sandbox, bucket = local): Promise<SeedBackup> => ({
  provider: local,
  credentialsRef,
  providerConfig: { bucket, endpoint: `http://${loopback}:${await ports.named(portName)}` },
});

export async function startBackupStore(sandbox: Sandbox): Promise<void> {
  const { client } = sandbox.controlPlane;
  const store = await startObjectStore(
    join(sandbox.dir, 'backups'),
    await sandbox.ports.toListenOn(portName),
  );
  sandbox.onStop(store.stop);
  // Apart from the garden's other objects, so that a folder from before there were backups gets it too.
  await sandbox.seedOnce(portName, async () => {
    const seed = await client.get<Seed>(idOf(gardenKinds.Seed, local));
    if (!seed || seed.spec.backup) return;
    const secret = idOf(kinds.Secret, credentialsRef.name, credentialsRef.namespace);
    await client.apply({ ...secret, data: secretData(storeCredentials) }, asSandbox);
    await client.patch(seed, { spec: { backup: await backupOf(sandbox) } }, asSandbox);
  });
}
