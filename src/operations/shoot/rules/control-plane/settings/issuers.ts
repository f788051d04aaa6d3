import { apiHostOf } from '../../names.js';
import type { ShootDescription } from '../description.js';

/** The first signs new tokens. The default issuer's tokens stay valid, as do those that the spec lists. */
export function issuersOf({ serviceAccountIssuer, internalDomain, settings }: ShootDescription): string[] {
  const { issuer, acceptedIssuers } = settings?.kubeAPIServer?.serviceAccountConfig ?? {};
  const all = [serviceAccountIssuer, `https://${apiHostOf(internalDomain.domain)}`, issuer, acceptedIssuers];
  return [...new Set(all.flat())].filter((each): each is string => typeof each === 'string' && each !== '');
}
