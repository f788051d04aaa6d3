// Decides when a Kyma's certificate must be renewed for a new CA, and when a late renewal raises an alarm.
import { z } from 'zod';
import type { KubeObject, Secret } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { readRecord } from '../../../engine/annotations.js';
import { dateOf, type Validity } from './certificates.js';
import { bundledAtAnnotation } from './names.js';
import type { RotationScheme } from './settings.js';

export const bundledAtOf = (gatewaySecret: Secret | undefined): Date | undefined =>
  dateOf(gatewaySecret?.metadata.annotations?.[bundledAtAnnotation]);

const issuedKey = 'pawl.dev/issued';
const issued = z.object({ issuedAt: z.coerce.date(), renewAt: z.coerce.date(), data: z.string() });

/** What the built-in issuer notes on a Secret, in place of a Certificate's status. */
export const issuedNote = (validity: Required<Validity>, data: Secret['data']): Record<string, string> => ({
  [issuedKey]: JSON.stringify({ ...validity, data: digestOf(data) }),
});

/** Undefined unless the Secret holds exactly what the built-in issuer put there. */
export function issuedByPawl(secret: Secret | undefined): Validity | undefined {
  const note = secret && readRecord(secret, issuedKey, issued);
  return note?.data === digestOf(secret?.data)
    ? { issuedAt: note.issuedAt, renewAt: note.renewAt }
    : undefined;
}

const requestedKey = 'pawl.dev/renewal-requested';
const requested = z.object({ bundledAt: z.string(), replacing: z.string() });
const certificateIn = (secret: Secret | undefined): string => digestOf(secret?.data?.['tls.crt']);

/** What Pawl notes on a Certificate before it asks the issuer to renew it. */
export const requestedNote = (bundledAt: Date, secret: Secret | undefined): Record<string, string> => ({
  [requestedKey]: JSON.stringify({ bundledAt, replacing: certificateIn(secret) }),
});

/**
 * The issuer has answered the request made for this rotation. Without this, a status that lags behind the
 * Secret, a clock that is off or an issuer that backdates would each cause renewals without end.
 */
export function wasRenewedFor(bundledAt: Date, certificate: KubeObject, secret: Secret | undefined): boolean {
  const note = readRecord(certificate, requestedKey, requested);
  return note?.bundledAt === bundledAt.toISOString() && note.replacing !== certificateIn(secret);
}

/** The legacy scheme's rule. A CA that is not valid yet is ignored, or every new Secret would be deleted. */
export function predatesAuthority(secret: Secret | undefined, authority: Validity, now: Date): boolean {
  const createdAt = dateOf(secret?.metadata.creationTimestamp);
  const { issuedAt } = authority;
  return !!createdAt && !!issuedAt && createdAt < issuedAt && issuedAt <= now;
}

export interface RenewalClock {
  scheme: RotationScheme;
  /** Undefined if the gateway Secret or its annotation is missing or malformed. */
  bundledAt: Date | undefined;
  bufferMs: number;
  now: Date;
}

/** The not-renewed alarm: a renewal is more than the buffer late, or nobody can tell whether it is. */
export function isOverdue({ issuedAt, renewAt }: Validity, clock: RenewalClock): boolean {
  const isLate = (due: Date): boolean => clock.now.getTime() > due.getTime() + clock.bufferMs;
  if (renewAt && isLate(renewAt)) return true;
  if (clock.scheme === 'legacy' || !issuedAt) return false;
  return !clock.bundledAt || (issuedAt < clock.bundledAt && isLate(clock.bundledAt));
}
