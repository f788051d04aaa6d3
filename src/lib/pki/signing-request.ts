import { createPublicKey, webcrypto, type KeyObject } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { PawlError } from '../errors.js';
import { parseKey, signerOf } from './keys.js';

/** A PKCS #10 request in PEM that proves possession of a P-256 key. The signer chooses the subject. */
export async function signingRequestFor(keyPem: string): Promise<string> {
  const { signingKey, signingAlgorithm } = await signerOf(parseKey(keyPem));
  const spki = createPublicKey(keyPem).export({ type: 'spki', format: 'der' });
  const curve = { name: 'ECDSA', namedCurve: 'P-256' };
  const publicKey = await webcrypto.subtle.importKey('spki', spki, curve, true, ['verify']);
  const request = await x509.Pkcs10CertificateRequestGenerator.create(
    { name: 'CN=pawl', keys: { privateKey: signingKey, publicKey }, signingAlgorithm },
    webcrypto as never,
  );
  return `${request.toString('pem')}\n`;
}

/** Extracts the public key. The signature is not checked, because the API server has already done so. */
export function requestedKeyOf(requestPem: string): KeyObject {
  try {
    const { publicKey } = new x509.Pkcs10CertificateRequest(requestPem);
    return createPublicKey({ key: Buffer.from(publicKey.rawData), type: 'spki', format: 'der' });
  } catch (cause) {
    throw new PawlError('InvalidCertificate', 'the request is not PKCS #10 in PEM', {
      cause,
      retryable: false,
    });
  }
}
