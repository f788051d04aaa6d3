import { X509Certificate } from 'node:crypto';
import { isIP, isIPv6, SocketAddress } from 'node:net';
import { LRUCache } from 'lru-cache';
import { PawlError } from '../errors.js';

export interface CertificateDescription {
  commonName?: string;
  organizations: string[];
  dnsNames: string[];
  ips: string[];
  uris: string[];
  notBefore: Date;
  notAfter: Date;
  isAuthority: boolean;
  serialNumber: string;
  /** SHA-256 of the DER bytes, in hex. */
  fingerprint: string;
}

/** Every Kyma's plan reads the same few CAs. */
const parsed = new LRUCache<string, X509Certificate>({
  max: 64,
  memoMethod: (pem) => new X509Certificate(pem),
});

/** The first certificate in the text. */
export function parseCertificate(pem: string | Buffer): X509Certificate {
  try {
    return typeof pem === 'string' ? parsed.memo(pem) : new X509Certificate(pem);
  } catch (cause) {
    throw new PawlError('InvalidCertificate', 'the certificate is not X.509 in PEM', { cause });
  }
}

/** Normalizes an IP address, so that two spellings of it compare as equal. */
export const canonicalIp = (address: string): string =>
  isIPv6(address) ? new SocketAddress({ address, family: 'ipv6' }).address : address;

/** Node writes a name as a JSON string, with its commas escaped, whenever it could be misread. */
function alternativeNames({ subjectAltName = '' }: X509Certificate, prefix: string): string[] {
  return subjectAltName
    .split(', ')
    .filter((entry) => entry.startsWith(prefix))
    .map((entry) => entry.slice(prefix.length))
    .map((name) => (name.startsWith('"') ? (JSON.parse(name) as string) : name));
}

/** Describes the first certificate in PEM text, or one in DER. Throws `InvalidCertificate` if none. */
export function describeCertificate(pem: string | Buffer): CertificateDescription {
  const certificate = parseCertificate(pem);
  const { subject } = certificate.toLegacyObject();
  return {
    commonName: [subject?.CN ?? []].flat().at(-1),
    organizations: [subject?.O ?? []].flat(),
    dnsNames: alternativeNames(certificate, 'DNS:'),
    ips: alternativeNames(certificate, 'IP Address:').map(canonicalIp),
    uris: alternativeNames(certificate, 'URI:'),
    notBefore: new Date(certificate.validFrom),
    notAfter: new Date(certificate.validTo),
    isAuthority: certificate.ca,
    serialNumber: certificate.serialNumber,
    fingerprint: certificate.fingerprint256.replaceAll(':', '').toLowerCase(),
  };
}

/** Whether the authority signed the certificate. Validity dates are not checked. */
export function isSignedBy(certificatePem: string, authorityPem: string): boolean {
  const [certificate, authority] = [parseCertificate(certificatePem), parseCertificate(authorityPem)];
  return certificate.issuer === authority.subject && certificate.verify(authority.publicKey);
}

/** Whether a client that dials this name or address would accept the certificate's names. */
export function namesHost(pem: string, host: string): boolean {
  const certificate = parseCertificate(pem);
  const match = isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host, { subject: 'never' });
  return match !== undefined;
}
