import { createHash, createPublicKey, webcrypto, type KeyObject } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { PawlError } from '../errors.js';
import { canonicalIp } from './describe.js';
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

export interface RequestDescription {
  /** Every part, such as `CN=pawl`. */
  subject: string[];
  /** Such as `dns:example.com` and `ip:10.0.0.1`. */
  alternativeNames: string[];
  /** Whether it has any attribute or extension besides those names. */
  hasMore: boolean;
  /** SHA-256 of the public key, in hex. */
  keyDigest: string;
}

/** All that a request asks for, or undefined if it cannot be read. */
export function describeRequest(requestPem: string): RequestDescription | undefined {
  try {
    const { subjectName, attributes, extensions, publicKey } = new x509.Pkcs10CertificateRequest(requestPem);
    const names = extensions.find((each) => each instanceof x509.SubjectAlternativeNameExtension)?.names
      .items;
    const expected = names ? 1 : 0;
    return {
      subject: subjectName
        .toJSON()
        .flatMap((part) => Object.entries(part))
        .flatMap(([type, values]) => values.map((value) => `${type}=${value}`)),
      alternativeNames: (names ?? []).map(({ type, value }) => `${type}:${canonicalIp(value)}`),
      hasMore: attributes.length > expected || extensions.length > expected,
      keyDigest: createHash('sha256').update(Buffer.from(publicKey.rawData)).digest('hex'),
    };
  } catch {
    return undefined;
  }
}
