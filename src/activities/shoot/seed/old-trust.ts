// What a rotation leaves behind inside a shoot, and a restored snapshot brings back.
import { createPublicKey } from 'node:crypto';
import type { WaitResult } from '../../../engine/operation.js';
import { ignoreAbsent, isConflict } from '../../../lib/kube/errors.js';
import { describe, idOf, kinds, secretText } from '../../../lib/kube/objects.js';
import type { KubeClient, KubeObject, Secret } from '../../../lib/kube/types.js';
import { certificatesIn } from '../../../lib/pki/bundle.js';
import { mapLimited } from '../../../lib/concurrency.js';
import {
  successorOf,
  tokenActionFor,
  tokenSecretType,
  type SigningKeys,
} from '../../../operations/shoot/rules/control-plane/legacy-tokens.js';
import { isUnderWay } from '../../../operations/shoot/rules/rotation.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, someOf, type SeedContext } from './common.js';
import { keyNames, ShootPki } from './shoot-pki.js';
import type { OldTrust, ShootAccess, ShootDescription } from './types.js';

const authentication = idOf(kinds.ConfigMap, 'extension-apiserver-authentication', 'kube-system');
const renewedKey = 'pawl.dev/token-renewed';
const sharedBundles = [
  ['client-ca-file', 'ca-client'],
  ['requestheader-client-ca-file', 'ca-front-proxy'],
] as const;

const publicKeyOf = (secret: Secret): string =>
  createPublicKey(secretText(secret, 'id_rsa') ?? '')
    .export({ type: 'spki', format: 'pem' })
    .toString();

/** Resolves with whether the Secret needs another look. */
async function tend(
  client: KubeClient,
  secret: Secret,
  keys: SigningKeys,
  { keyRotations }: ShootDescription,
): Promise<boolean> {
  const rotation = keyRotations?.serviceAccountKey;
  const { uid, resourceVersion } = secret.metadata;
  switch (tokenActionFor(secret, keys)) {
    case 'none':
      return false;
    case 'wait':
      // Outside a rotation, a Secret that Pawl did not empty must not hold up a reconcile.
      return isUnderWay(rotation) || secret.metadata.annotations?.[renewedKey] !== undefined;
    case 'successor': {
      const successor = successorOf(secret, keys);
      if (rotation?.phase !== 'Preparing' || (await client.get(successor, { metadataOnly: true })))
        return false;
      await client.create(successor, asPawl);
      return true;
    }
    case 'renew':
      // The controller manager fills in a missing token.
      await client.patch(
        secret,
        { metadata: { resourceVersion, annotations: { [renewedKey]: 'true' } }, data: { token: null } },
        asPawl,
      );
      return true;
    case 'delete':
      await client.delete(secret, { uid });
      return false;
  }
}

export function createOldTrust(context: SeedContext, access: ShootAccess): OldTrust {
  return {
    /** API servers only ever add to this ConfigMap, from which aggregated ones learn whom to trust. */
    async dropAuthorities(shoot): Promise<WaitResult> {
      const [pki, client] = await Promise.all([ShootPki.open(context, shoot), access.connect(shoot)]);
      const shared = await client.get<KubeObject & { data?: Record<string, string> }>(authentication);
      const stale = sharedBundles.filter(([key, name]) => {
        const trusted = certificatesIn(pki.bundleText(name));
        return certificatesIn(shared?.data?.[key]).some((certificate) => !trusted.includes(certificate));
      });
      if (stale.length === 0) return done;
      const data = Object.fromEntries(stale.map(([key, name]) => [key, pki.bundleText(name)]));
      await client.patch(authentication, { data }, asPawl);
      return waitingFor(`the old CAs to stay out of ${describe(authentication)}`);
    },

    async renewTokens(shoot): Promise<WaitResult> {
      const [pki, client] = await Promise.all([ShootPki.open(context, shoot), access.connect(shoot)]);
      const { newest, trusted } = pki.keys(keyNames.serviceAccount);
      const keys = { newest: publicKeyOf(newest), trusted: trusted.map(publicKeyOf) };
      const secrets = await client.list<Secret>(kinds.Secret, {
        fields: { type: tokenSecretType },
        keep: (secret) => ({ ...secret, data: { token: secret.data?.token ?? '' } }),
      });
      const pending = await mapLimited(secrets, 8, async (secret) => {
        const again = await tend(client, secret, keys, shoot).catch(
          (error: unknown) => isConflict(error) || (ignoreAbsent(error) ?? true),
        );
        return again ? [describe(secret)] : [];
      });
      const names = pending.flat();
      return names.length > 0 ? waitingFor(`new tokens for ${someOf(names)}`) : done;
    },
  };
}
