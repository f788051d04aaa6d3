import { createPrivateKey, generateKeyPair, webcrypto, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import { PawlError } from '../errors.js';
import type { KeyType } from './types.js';

const generate = promisify(generateKeyPair);

/** A private key in PEM: SEC1 or PKCS1, the encodings that every Kubernetes component reads. */
export async function generateKey(keyType: KeyType = 'P-256'): Promise<string> {
  if (keyType === 'P-256') {
    const { privateKey } = await generate('ec', { namedCurve: keyType });
    return privateKey.export({ type: 'sec1', format: 'pem' }).toString();
  }
  const { privateKey } = await generate('rsa', { modulusLength: Number(keyType.slice('RSA-'.length)) });
  return privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
}

export function parseKey(pem: string): KeyObject {
  try {
    return createPrivateKey(pem);
  } catch (cause) {
    throw new PawlError('InvalidCertificate', 'the key is not an unencrypted private key in PEM', { cause });
  }
}

export interface Signer {
  signingKey: webcrypto.CryptoKey;
  signingAlgorithm: { name: string; hash: string };
}

export async function signerOf(key: KeyObject): Promise<Signer> {
  if (key.asymmetricKeyType !== 'rsa' && key.asymmetricKeyType !== 'ec') {
    throw new PawlError('InvalidCertificate', `a CA's key must be RSA or EC, not ${key.asymmetricKeyType}`);
  }
  const jwk = key.export({ format: 'jwk' });
  const signingAlgorithm = { name: jwk.crv ? 'ECDSA' : 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };
  const algorithm = { ...signingAlgorithm, namedCurve: jwk.crv };
  const signingKey = await webcrypto.subtle.importKey('jwk', jwk, algorithm, false, ['sign']);
  return { signingKey, signingAlgorithm };
}
