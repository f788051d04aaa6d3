import { createHash, createPublicKey, randomBytes, webcrypto, type KeyObject } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { PawlError } from '../errors.js';
import { canonicalIp, parseCertificate } from './describe.js';
import { generateKey, parseKey, signerOf } from './keys.js';
import type { AuthorityRequest, CertificateRequest, KeyPair } from './types.js';

const BACKDATE_MS = 5 * 60_000;
const { digitalSignature, keyEncipherment, keyCertSign, cRLSign } = x509.KeyUsageFlags;
const purposes = { server: x509.ExtendedKeyUsage.serverAuth, client: x509.ExtendedKeyUsage.clientAuth };

/** A self-signed CA. Given names, it can also serve TLS under them. */
export async function createAuthority(request: AuthorityRequest): Promise<KeyPair> {
  const key = await generateKey(request.keyType);
  const certificate = await sign(request, createPublicKey(key), {
    ...validityOf(request),
    ...(await signerOf(parseKey(key))),
    issuer: nameOf(request),
    extensions: [
      // Without this, OpenSSL checks a CA that serves TLS against the first CA of that name in a bundle.
      new x509.AuthorityKeyIdentifierExtension(keyIdOf(createPublicKey(key))),
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(digitalSignature | keyEncipherment | keyCertSign | cRLSign, true),
    ],
  });
  return { certificate, key };
}

/** A new key, and a certificate for it that expires no later than its CA. */
export async function issue(authority: KeyPair, request: CertificateRequest): Promise<KeyPair> {
  const key = await generateKey(request.keyType);
  return { certificate: await certify(authority, createPublicKey(key), request), key };
}

/** Signs a certificate for a public key whose private key stays with its owner. */
export async function certify(
  authority: KeyPair,
  publicKey: KeyObject,
  request: CertificateRequest,
): Promise<string> {
  const authorityKey = parseKey(authority.key);
  const issuer = checkedIssuer(authority.certificate, authorityKey);
  const { notBefore, notAfter } = validityOf(request);
  if (issuer.notAfter <= (request.notBefore ?? new Date())) {
    throw new PawlError('InvalidCertificate', `the CA expired at ${issuer.notAfter.toISOString()}`);
  }
  const usages = request.usages ?? ['server', 'client'];
  // During a rotation a bundle holds two CAs of one name, and the key ID tells a verifier which one signed.
  const issuerKeyId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return sign(request, publicKey, {
    notBefore,
    notAfter: notAfter < issuer.notAfter ? notAfter : issuer.notAfter,
    ...(await signerOf(authorityKey)),
    issuer: issuer.subjectName,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(digitalSignature | keyEncipherment, true),
      ...(usages.length > 0 ? [new x509.ExtendedKeyUsageExtension(usages.map((use) => purposes[use]))] : []),
      ...(issuerKeyId ? [new x509.AuthorityKeyIdentifierExtension(issuerKeyId)] : []),
    ],
  });
}

function checkedIssuer(pem: string, key: KeyObject): x509.X509Certificate {
  const certificate = parseCertificate(pem);
  if (!certificate.ca) throw new PawlError('InvalidCertificate', 'the signing certificate is not a CA');
  if (!certificate.checkPrivateKey(key)) {
    throw new PawlError('InvalidCertificate', "the CA's key does not belong to its certificate");
  }
  return new x509.X509Certificate(new Uint8Array(certificate.raw));
}

const publicKeyOf = (key: KeyObject): Uint8Array<ArrayBuffer> =>
  new Uint8Array(key.export({ type: 'spki', format: 'der' }));

const keyIdOf = (key: KeyObject): string =>
  createHash('sha256').update(publicKeyOf(key)).digest('hex').slice(0, 40);

type Signing = Omit<x509.X509CertificateCreateWithKeyParams, 'publicKey'> & { extensions: x509.Extension[] };

async function sign(request: CertificateRequest, key: KeyObject, signing: Signing): Promise<string> {
  const publicKey = publicKeyOf(key);
  const subject = nameOf(request);
  const names = alternativeNamesOf(request);
  const extensions = [
    ...signing.extensions,
    new x509.SubjectKeyIdentifierExtension(keyIdOf(key)),
    // RFC 5280 wants the names critical when there is no subject.
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names, subject.toString() === '')] : []),
  ];
  const certificate = await x509.X509CertificateGenerator.create(
    { ...signing, serialNumber: `01${randomBytes(16).toString('hex')}`, subject, publicKey, extensions },
    webcrypto as never,
  );
  return `${certificate.toString('pem')}\n`;
}

function validityOf({ lifetimeMs, notBefore }: CertificateRequest): { notBefore: Date; notAfter: Date } {
  const start = notBefore?.getTime() ?? Date.now();
  return { notBefore: notBefore ?? new Date(start - BACKDATE_MS), notAfter: new Date(start + lifetimeMs) };
}

/** Values are passed as typed strings, because the library interprets quotes, escapes and `#` otherwise. */
function nameOf({ commonName, organizations = [], subject = {} }: CertificateRequest): x509.Name {
  const parts = (type: string, values: string[] = []): x509.JsonNameParams =>
    values.map((value) => ({ [type]: [type === 'C' ? { printableString: value } : { utf8String: value }] }));
  return new x509.Name([
    ...parts('C', subject.countries),
    ...parts('ST', subject.provinces),
    ...parts('L', subject.localities),
    ...parts('O', [...organizations, ...(subject.organizations ?? [])]),
    ...parts('OU', subject.organizationalUnits),
    ...parts('CN', commonName ? [commonName] : []),
  ]);
}

function alternativeNamesOf({ dnsNames = [], ips = [] }: CertificateRequest): x509.JsonGeneralNames {
  const wrong = dnsNames.find((name) => !/^[\x21-\x7e]{1,253}$/.test(name)) ?? ips.find((ip) => !isIP(ip));
  if (wrong !== undefined) {
    const message = `a certificate cannot name ${JSON.stringify(wrong.slice(0, 253))}`;
    throw new PawlError('InvalidCertificate', message, { retryable: false });
  }
  return [
    ...dnsNames.map((value) => ({ type: 'dns' as const, value })),
    ...ips.map((ip) => ({ type: 'ip' as const, value: canonicalIp(ip) })),
  ];
}
