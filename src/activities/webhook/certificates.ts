// When a wiring's certificates change. A new CA is first trusted beside the old one, and only then used.
import { z } from 'zod';
import { readRecord } from '../../engine/annotations.js';
import { secretText } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { wiringKeys } from '../../operations/webhook/rules/types.js';
import { certificateSettingsOf } from '../../operations/webhook/rules/wiring.js';
import {
  certificatesIn,
  describeCertificate,
  dropExpired,
  isSignedBy,
  joinBundle,
  type KeyPair,
  renewalTime,
  splitBundle,
  whyReissue,
} from '../../lib/pki/index.js';
import { pairIn } from '../watcher/secrets.js';
import { type Caller, type Callers, callersIn } from './callers.js';
import type { Survey } from './survey.js';

export type Certificates = Callers & Pick<Survey, 'authority' | 'serving'>;

const trustRecord = z.object({ authority: z.string(), settledAt: z.iso.datetime() });

const expiryOf = (certificate: string): number => describeCertificate(certificate).notAfter.getTime();
const leafOf = ({ serving }: Certificates): string | undefined =>
  certificatesIn(secretText(serving, 'tls.crt'))[0];

export const encodeBundle = (bundle: string): string => Buffer.from(bundle).toString('base64');

const trustedBy = ({ caBundle = '' }: Caller): string[] =>
  certificatesIn(Buffer.from(caBundle, 'base64').toString());

/** The stored CA if it can sign, whoever made it and under whatever name. */
export function usableAuthority({ wiring, authority }: Certificates, now: Date): KeyPair | undefined {
  const pair = pairIn(authority);
  const fault = whyReissue(pair, certificateSettingsOf(wiring).authority, undefined, now);
  if (!pair || fault === 'unreadable' || fault === 'wrong-key') return undefined;
  const { isAuthority, notAfter } = describeCertificate(pair.certificate);
  return isAuthority && notAfter > now ? pair : undefined;
}

/** The CA to keep. One that is due stays until its own rotation has ended, so rotations never overlap. */
export function keptAuthority(found: Certificates, now: Date): KeyPair | undefined {
  const pair = usableAuthority(found, now);
  if (!pair || now < renewalTime(pair.certificate, certificateSettingsOf(found.wiring).authority))
    return pair;
  const leaf = leafOf(found);
  return leaf && !isSignedBy(leaf, pair.certificate) ? pair : undefined;
}

/** Bundles the CA with every unexpired earlier one, as a backend may be slow to reload its certificate. */
export function bundleFor(found: Certificates, authority: KeyPair, now: Date): string {
  const leaf = leafOf(found);
  const signers = certificatesIn(secretText(found.serving, 'ca.crt')).filter(
    (ca) => leaf && isSignedBy(leaf, ca),
  );
  const stored = ['tls.crt', 'ca.crt'].flatMap((key) => certificatesIn(secretText(found.authority, key)));
  // If the Secret is lost, only the configuration still has the CA that the running backend uses.
  const inherited = usableAuthority(found, now) ? [] : callersIn(found).flatMap(trustedBy);
  return dropExpired(joinBundle([authority.certificate, ...stored, ...signers, ...inherited]), now);
}

/** When every API server can be expected to trust the CA; undefined if the caller does not have it. */
export function trustSettlesAt(caller: Caller, { certificate }: KeyPair): string | undefined {
  const record = readRecord(caller.object, wiringKeys.trust, trustRecord);
  const isPublished = trustedBy(caller).includes(certificatesIn(certificate)[0] ?? '');
  return isPublished && record?.authority === describeCertificate(certificate).fingerprint
    ? record.settledAt
    : undefined;
}

export const trustAnnotation = ({ certificate }: KeyPair, settledAt: string): Record<string, string> => ({
  [wiringKeys.trust]: JSON.stringify({ authority: describeCertificate(certificate).fingerprint, settledAt }),
});

export const withTrust = <T extends KubeObject>(object: T, authority: KeyPair, settledAt: string): T => ({
  ...object,
  metadata: {
    ...object.metadata,
    annotations: { ...object.metadata.annotations, ...trustAnnotation(authority, settledAt) },
  },
});

export const isCalled = (found: Certificates): boolean => callersIn(found).length > 0;

/** The callers that do not yet have the bundle. */
export function distrusting(found: Certificates, authority: KeyPair, now: Date): Caller[] {
  const caBundle = encodeBundle(bundleFor(found, authority, now));
  return callersIn(found).filter((each) => each.caBundle !== caBundle || !trustSettlesAt(each, authority));
}

export const needsTrust = (found: Certificates, authority: KeyPair, now: Date): boolean =>
  distrusting(found, authority, now).length > 0;

export const needsLeaf = ({ wiring, serving }: Certificates, authority: KeyPair, now: Date): boolean =>
  whyReissue(pairIn(serving), certificateSettingsOf(wiring).serving, authority, now) !== undefined;

/** The earliest time, in ms, for a certificate from this CA; undefined until its trust has been published. */
export function switchTime(found: Certificates, authority: KeyPair): number | undefined {
  const leaf = leafOf(found);
  if (!isCalled(found) || (leaf && isSignedBy(leaf, authority.certificate))) return 0;
  const settled = Math.max(
    ...callersIn(found).map((each) => Date.parse(trustSettlesAt(each, authority) ?? '')),
  );
  return Number.isNaN(settled) ? undefined : Math.min(settled, leaf ? expiryOf(leaf) : Infinity);
}

/** The next renewal or expiry. For a certificate that is yet to be made, the soonest that it can be due. */
export function nextDue(found: Certificates, now: Date): Date {
  const { authority: forAuthority, serving: forLeaf } = certificateSettingsOf(found.wiring);
  const ifNew = ({ lifetimeMs, renewBeforeMs }: typeof forLeaf | typeof forAuthority): number =>
    now.getTime() + lifetimeMs - renewBeforeMs;
  const kept = keptAuthority(found, now);
  const leaf = kept && !needsLeaf(found, kept, now) && leafOf(found);
  const trusted = kept ? splitBundle(bundleFor(found, kept, now)) : [];
  return new Date(
    Math.min(
      kept ? renewalTime(kept.certificate, forAuthority).getTime() : ifNew(forAuthority),
      leaf ? renewalTime(leaf, forLeaf, kept).getTime() : ifNew(forLeaf),
      ...trusted.map(expiryOf),
    ),
  );
}
