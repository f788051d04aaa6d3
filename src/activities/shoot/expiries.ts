import { accessKeys } from '../../operations/shoot/rules/kyma-access.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { dateOf } from '../../operations/watcher/rules/certificates.js';
import { expiriesIn } from '../runner/expiry.js';
import type { ShootDependencies } from './dependencies.js';
import { listAccessSecrets } from './kyma-access.js';
import { SecretStore } from './seed/secret-store.js';

/** Returns when the control plane's certificates and CAs, and the Kyma's kubeconfig, expire. */
export function shootExpiries(
  { garden, seed, settings }: ShootDependencies,
  shoot: Shoot,
): Promise<Date[]>[] {
  async function ofControlPlane(): Promise<Date[]> {
    const namespace = shoot.status?.technicalID;
    return namespace ? expiriesIn(...(await SecretStore.open(seed, namespace)).secrets) : [];
  }
  async function ofKymaAccess(): Promise<Date[]> {
    return (await listAccessSecrets(garden, shoot)).flatMap(({ metadata }) => {
      const mintedAt = dateOf(metadata.annotations?.[accessKeys.lastSync]);
      return mintedAt ? [new Date(mintedAt.getTime() + settings.access.validityMs)] : [];
    });
  }
  return [ofControlPlane(), ofKymaAccess()];
}
