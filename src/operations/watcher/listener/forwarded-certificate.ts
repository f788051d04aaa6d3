import { describeCertificate, type CertificateDescription } from '../../../lib/pki/index.js';

export const maxForwardedBytes = 32 * 1024;

/**
 * The client certificate in one line of Envoy's `X-Forwarded-Client-Cert`, which looks like
 * `Hash=...;Cert="<percent-encoded PEM>";Subject="..."`. Undefined if the line is too long or holds none.
 */
export function forwardedCertificate(line: string | undefined): CertificateDescription | undefined {
  if (line === undefined || line.length > maxForwardedBytes) return undefined;
  const [, encoded = ''] = /Cert=([^;,]*)/.exec(line) ?? [];
  try {
    return describeCertificate(decodeURIComponent(encoded.replaceAll('+', ' ')).replaceAll('"', ''));
  } catch {
    return undefined;
  }
}
