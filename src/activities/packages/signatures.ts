// Decides whether an image meets an ImageConfig's demand for a signature.
import { createPublicKey, type KeyObject } from 'node:crypto';
import { PawlError, withContext } from '../../lib/errors.js';
import { idOf, kinds, secretText } from '../../lib/kube/objects.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import type { OciClient } from '../../lib/oci/client.js';
import type { Hash, Signer } from '../../lib/oci/cosign.js';
import type { Credential } from '../../lib/oci/credentials.js';
import { formatReference, type Reference } from '../../lib/oci/reference.js';
import type { Authority, Demand } from '../../operations/packages/rules/image-configs.js';

/** Each authority's public key, as its Secret has it. */
export type Keys = (string | undefined)[];

const hashes: Hash[] = ['sha256', 'sha384', 'sha512'];

export const readKeys = (cluster: KubeClient, namespace: string, demand?: Demand): Promise<Keys> =>
  Promise.all(
    (demand?.authorities ?? []).map(async ({ key }) => {
      if (!key) return undefined;
      const secret = await cluster.get<Secret>(idOf(kinds.Secret, key.secretRef.name, namespace));
      return secretText(secret, key.secretRef.key);
    }),
  );

function publicKeyIn(text: string): KeyObject | undefined {
  // Node would also derive one from a private key or a certificate.
  const pem = /-----BEGIN (RSA )?PUBLIC KEY-----[^]*/.exec(text)?.[0];
  try {
    return pem ? createPublicKey(pem) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns the reason if Pawl cannot check this authority. */
function signerOf({ key: given, keyless }: Authority, pem: string | undefined): Signer | string {
  if (keyless) return 'Pawl cannot check keyless signatures';
  if (!given) return 'it names no key';
  const where = `key ${given.secretRef.key} of Secret ${given.secretRef.name}`;
  if (!pem) return `${where} does not exist`;
  const key = publicKeyIn(pem);
  if (key?.asymmetricKeyType !== 'ec' && key?.asymmetricKeyType !== 'rsa')
    return `${where} is not an ECDSA or RSA public key in PEM`;
  const asked = (given.hashAlgorithm ?? 'sha256').trim().toLowerCase();
  const hash = hashes.find((each) => each === asked);
  return hash ? { key, hash } : `Pawl cannot check the hashAlgorithm ${JSON.stringify(asked)}`;
}

/** Throws unless one authority vouches for the digest. */
export async function verifyImage(
  client: OciClient,
  image: Reference & { digest: string },
  credentials: Credential[],
  { config, authorities }: Demand,
  keys: Keys,
): Promise<void> {
  // Sigstore's library is loaded only once a signature is demanded.
  const { Attachments } = await import('../../lib/oci/cosign.js');
  const attachments = new Attachments(client, image, credentials);
  const subject = `ImageConfig ${config} demands a signature for ${formatReference(image)}`;
  const reasons: string[] = [];
  for (const [index, authority] of authorities.entries()) {
    const signer = signerOf(authority, keys[index]);
    const types = authority.attestations?.map(({ predicateType }) => predicateType) ?? [];
    const reason =
      typeof signer === 'string'
        ? signer
        : await attachments.whyNotSigned(signer, types).catch((error: unknown) => {
            throw withContext(subject, error);
          });
    if (!reason) return;
    reasons.push(`authority ${JSON.stringify(authority.name)}: ${reason}`);
  }
  throw new PawlError('Unverified', `${subject}: ${reasons.join('; ')}`);
}
