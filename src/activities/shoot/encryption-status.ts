import { unencryptableResourcesOf } from '../../operations/shoot/rules/control-plane/keyring.js';
import type { ShootDependencies } from './dependencies.js';
import { someOf } from './seed/common.js';
import type { Described } from './step-scope.js';
import { editStatus } from './store.js';

/** Says in the Shoot's status which resources have no plain object left in etcd. */
export async function recordEncryption(
  { garden, events }: ShootDependencies,
  { ref, live, shoot }: Described,
): Promise<void> {
  const resources = shoot.encryptedResources?.length ? shoot.encryptedResources : undefined;
  await editStatus(garden, ref, ({ status }) => ({
    credentials: { ...status?.credentials, encryptionAtRest: { resources, provider: { type: 'aescbc' } } },
  }));
  const refused = unencryptableResourcesOf(live);
  if (refused.length > 0)
    await events.warning(
      live,
      'NotEncrypted',
      `encryptionConfig names what cannot be encrypted: ${someOf(refused)}`,
    );
}
