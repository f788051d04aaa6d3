import { PawlError } from '../errors.js';
import { parseCertificate } from './describe.js';

/**
 * The certificates in a bundle, each in canonical PEM, so that equal certificates are equal strings.
 * Comments between them are skipped. A damaged one is an error: dropping it would drop trust.
 */
export function splitBundle(bundle: string): string[] {
  const blocks = bundle.split(/(?=-----BEGIN )/).filter((block) => block.startsWith('-----BEGIN '));
  if (blocks.length === 0 && bundle.trim() !== '') {
    throw new PawlError('InvalidCertificate', 'the bundle holds no certificate in PEM');
  }
  return blocks.map((block) => parseCertificate(block).toString());
}

/** Joins certificates or bundles in order, keeping the first of any duplicates. */
export const joinBundle = (bundles: string[]): string => [...new Set(bundles.flatMap(splitBundle))].join('');

export const dropExpired = (bundle: string, now: Date = new Date()): string =>
  splitBundle(bundle)
    .filter((pem) => new Date(parseCertificate(pem).validTo) > now)
    .join('');

/** Like `splitBundle`, but damaged text counts as no certificates. */
export function certificatesIn(text: string | undefined): string[] {
  try {
    return splitBundle(text ?? '');
  } catch {
    return [];
  }
}
