import { LRUCache } from 'lru-cache';
import { gatewaySecretId, rootSecretId } from '../../operations/watcher/rules/names.js';
import { bundledAtOf } from '../../operations/watcher/rules/renewal.js';
import type { RotationScheme } from '../../operations/watcher/rules/settings.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { certificatesIn, isSignedBy } from '../../lib/pki/index.js';
import { digestOf } from '../../lib/digest.js';
import { secretText } from '../../lib/kube/objects.js';

export interface AuthoritySecrets {
  root?: Secret;
  /** The legacy scheme has none. */
  gateway?: Secret;
}

export async function readAuthoritySecrets(
  client: KubeClient,
  scheme: RotationScheme,
): Promise<AuthoritySecrets> {
  const [root, gateway] = await Promise.all([
    client.get<Secret>(rootSecretId),
    scheme === 'bundle' ? client.get<Secret>(gatewaySecretId) : undefined,
  ]);
  return { root, gateway };
}

/** The CAs as every Kyma sees them. */
export interface Trust {
  /** The CA that signs now. */
  root?: string;
  /** The CAs whose clients the gateway lets in. */
  trusted: string[];
  bundledAt?: Date;
}

/** Damage is ignored, because the `ca` operation reports it and no Kyma should fail on it. */
export function trustOf({ root, gateway }: AuthoritySecrets, scheme: RotationScheme): Trust {
  const roots = certificatesIn(secretText(root, 'tls.crt'));
  const trusted = scheme === 'legacy' ? roots : certificatesIn(secretText(gateway, 'ca.crt'));
  return { root: roots[0], trusted, bundledAt: bundledAtOf(gateway) };
}

export const isRootTrusted = ({ root, trusted }: Trust): boolean =>
  root !== undefined && trusted.includes(root);

/** `bundle` is in base64, as Secrets and webhook configurations hold it. */
export const bundleHoldsRoot = (bundle: string | undefined, { root }: Trust): boolean =>
  root !== undefined && certificatesIn(Buffer.from(bundle ?? '', 'base64').toString()).includes(root);

type Signer = 'root' | 'previous' | 'unknown';

// Results are cached, because every sweep checks every Kyma and signatures are most of its cost.
const signers = new LRUCache<string, Signer>({ max: 20_000 });

/** Which of the known CAs signed a Secret's certificate: the root, an earlier one, or neither. */
export function signerOf(secret: Secret | undefined, { root, trusted }: Trust): Signer {
  const authorities = root ? [root, ...trusted] : trusted;
  const key = digestOf([secret?.data?.['tls.crt'], authorities], 32);
  if (!signers.has(key)) {
    const [certificate] = certificatesIn(secretText(secret, 'tls.crt'));
    const authority = authorities.find((candidate) => certificate && isSignedBy(certificate, candidate));
    signers.set(key, authority ? (authority === root ? 'root' : 'previous') : 'unknown');
  }
  return signers.get(key) ?? 'unknown';
}
