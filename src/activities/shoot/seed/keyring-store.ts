// The Secrets that hold a shoot's keyring. Each change is a new revision, and the API server mounts the latest.
import { randomBytes } from 'node:crypto';
import { secretText } from '../../../lib/kube/objects.js';
import type { Secret } from '../../../lib/kube/types.js';
import { missingEpoch } from '../../../operations/shoot/rules/control-plane/authorities.js';
import {
  encryptionKeyOf,
  epochOfKey,
  filesOf,
  firstKeyring,
  isSame,
  keyringIn,
  newestKeyOf,
  reading,
  type Goal,
  type Keyring,
} from '../../../operations/shoot/rules/control-plane/keyring.js';
import { notInitialized, type SecretStore } from './secret-store.js';
import type { ShootDescription } from './types.js';

export const keyringName = 'kube-apiserver-etcd-encryption-key';
/** The annotation that says how far the objects have been rewritten under a revision. */
export const rewrittenKey = 'pawl.dev/rewritten';
const revisionLabel = 'pawl.dev/revision';

const revisionOf = ({ metadata }: Secret): number => Number(metadata.labels?.[revisionLabel] ?? 0);

export const keyringOf = (secret: Secret): Keyring => keyringIn((file) => secretText(secret, file));

export function keyringSecret(store: SecretStore): Secret {
  const [latest] = store.named(keyringName).sort((a, b) => revisionOf(b) - revisionOf(a));
  if (!latest) throw notInitialized(keyringName);
  return latest;
}

/** Of two workers that save the same revision, both get the winner's Secret. */
export const saveKeyring = (
  store: SecretStore,
  keyring: Keyring,
  revision = revisionOf(keyringSecret(store)) + 1,
): Promise<Secret> =>
  store.ensure({
    name: keyringName,
    config: { name: keyringName, revision },
    labels: { persist: 'true', [revisionLabel]: String(revision) },
    make: () => filesOf(keyring),
  });

const resourcesOf = ({ encryptedResources = [] }: ShootDescription): string[] => [
  'secrets',
  ...encryptedResources,
];

export const goalOf = (shoot: ShootDescription, keyring: Keyring): Goal => ({
  resources: resourcesOf(shoot),
  key: newestKeyOf(keyring),
});

/** Makes the key that the rotation phase asks for, and has everything that should use it read with it. */
export async function ensureKeyring(store: SecretStore, shoot: ShootDescription): Promise<void> {
  const keyring = store.named(keyringName).length > 0 ? keyringOf(keyringSecret(store)) : undefined;
  const existing = keyring ? [newestKeyOf(keyring)] : [];
  const epoch = missingEpoch(
    existing.map((key) => ({ epoch: epochOfKey(key) })),
    shoot.keyRotations?.etcdEncryptionKey,
  );
  const [key] = epoch === undefined ? existing : [encryptionKeyOf(epoch, randomBytes(32).toString('base64'))];
  if (!key) throw notInitialized(keyringName);
  const goal = { resources: resourcesOf(shoot), key };
  if (!keyring) await saveKeyring(store, firstKeyring(goal), 0);
  else if (!isSame(keyring, reading(keyring, goal))) await saveKeyring(store, reading(keyring, goal));
}
