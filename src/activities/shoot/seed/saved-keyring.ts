// Lets a shoot read a snapshot from before a change to its encryption.
import { PawlError } from '../../../lib/errors.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { isSame, merged } from '../../../operations/shoot/rules/control-plane/keyring.js';
import { asPawl } from './common.js';
import { keyringName, keyringOf, keyringSecret, rewrittenKey, saveKeyring } from './keyring-store.js';
import { SecretStore } from './secret-store.js';
import type { ShootNames } from './types.js';
import { readWorkload, volumesIn } from './workloads.js';

/**
 * Adds the snapshot's encryption keys for reading, until its objects have been rewritten. Its CAs and signing
 * keys stay out, as a rotation may have retired them. The API server must be scaled to 0.
 */
export async function readWithSavedKeys(seed: KubeClient, shoot: ShootNames, saved: Secret[]): Promise<void> {
  const store = await SecretStore.open(seed, shoot.technicalId);
  const live = keyringSecret(store);
  const keyring = saved
    .filter(({ metadata }) => metadata.labels?.name === keyringName)
    .map(keyringOf)
    .reduce(merged, keyringOf(live));
  // What was rewritten in the present data says nothing about the snapshot's.
  const fits = isSame(keyring, keyringOf(live)) && !live.metadata.annotations?.[rewrittenKey];
  const secret = fits ? live : await saveKeyring(store, keyring);
  if (!isSame(keyring, keyringOf(secret)))
    throw new PawlError('Conflict', `${keyringName} was changed meanwhile`);

  const deployment = await readWorkload(seed, shoot, 'kube-apiserver');
  const index = volumesIn(deployment?.spec?.template).findIndex(({ name }) => name === 'encryption');
  if (!deployment || index < 0) return;
  const path = `/spec/template/spec/volumes/${index}/secret/secretName`;
  await seed.patch(deployment, [{ op: 'replace', path, value: secret.metadata.name }], asPawl);
}
