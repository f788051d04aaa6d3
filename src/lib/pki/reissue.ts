import { splitBundle } from './bundle.js';
import { canonicalIp, describeCertificate, isSignedBy, parseCertificate } from './describe.js';
import { parseKey } from './keys.js';
import type { CertificateRequest, KeyPair } from './types.js';

export interface WantedCertificate extends CertificateRequest {
  /** How long before expiry to renew. If absent or not below the lifetime, a third of the lifetime. */
  renewBeforeMs?: number;
}

export type ReissueReason =
  'missing' | 'unreadable' | 'wrong-key' | 'wrong-authority' | 'wrong-names' | 'due';

/**
 * Returns when to renew a certificate. If `authority` is given, one that ends with its CA is kept until it
 * expires, because that CA could only issue another with the same end date.
 */
export function renewalTime(
  certificate: string,
  { lifetimeMs, renewBeforeMs = Infinity }: Pick<WantedCertificate, 'lifetimeMs' | 'renewBeforeMs'>,
  authority?: Pick<KeyPair, 'certificate'>,
): Date {
  const { notAfter } = describeCertificate(certificate);
  if (authority && notAfter >= describeCertificate(authority.certificate).notAfter) return notAfter;
  return new Date(notAfter.getTime() - (renewBeforeMs < lifetimeMs ? renewBeforeMs : lifetimeMs / 3));
}

/**
 * Why a stored pair must be replaced, or undefined if it can stay. The authority's `certificate` may be a
 * bundle, of which any member will do. Pass no authority to check a self-signed CA.
 */
export function whyReissue(
  pair: Partial<KeyPair> | undefined,
  wanted: WantedCertificate,
  authority: Pick<KeyPair, 'certificate'> | undefined,
  now: Date = new Date(),
): ReissueReason | undefined {
  if (!pair?.certificate || !pair.key) return 'missing';
  const { certificate, key } = pair;
  try {
    if (!parseCertificate(certificate).checkPrivateKey(parseKey(key))) return 'wrong-key';
  } catch {
    return 'unreadable';
  }
  const candidates = authority ? splitBundle(authority.certificate) : [certificate];
  const signer = candidates.find((candidate) => isSignedBy(certificate, candidate));
  if (!signer) return 'wrong-authority';
  if (!hasNames(certificate, wanted)) return 'wrong-names';
  return now >= renewalTime(certificate, wanted, authority && { certificate: signer }) ? 'due' : undefined;
}

function hasNames(certificate: string, wanted: WantedCertificate): boolean {
  const actual = describeCertificate(certificate);
  const same = (a: string[], b: string[] = []): boolean =>
    a.every((name) => b.includes(name)) && b.every((name) => a.includes(name));
  return (
    (actual.commonName ?? '') === (wanted.commonName ?? '') &&
    same(actual.organizations, [...(wanted.organizations ?? []), ...(wanted.subject?.organizations ?? [])]) &&
    same(actual.dnsNames, wanted.dnsNames) &&
    same(actual.ips, wanted.ips?.map(canonicalIp))
  );
}
