// Nothing renews a held object's certificates, so its hold says when the first of them expires.
import { secretText } from '../../lib/kube/objects.js';
import type { Secret } from '../../lib/kube/types.js';
import { describeCertificate } from '../../lib/pki/index.js';

/** A Secret that is absent, or holds no readable certificate, has no date to give. */
export const expiriesIn = (...secrets: (Secret | undefined)[]): Date[] =>
  secrets.flatMap((secret) => {
    try {
      return describeCertificate(secretText(secret, 'tls.crt') ?? secretText(secret, 'ca.crt') ?? '')
        .notAfter;
    } catch {
      return [];
    }
  });

/** While any read fails, the date that was known before still counts: the certificate may well be there. */
export async function firstExpiry(
  reads: Promise<Date[]>[],
  known: string | undefined,
): Promise<string | undefined> {
  const dates = await Promise.all(reads.map((read) => read.catch(() => (known ? [new Date(known)] : []))));
  return dates
    .flat()
    .map((date) => date.toISOString())
    .sort()[0];
}
