import { createHash } from 'node:crypto';

export const isDigest = (text: string): boolean => /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/.test(text);

/** The OCI digest of some content, such as `sha256:2c26…`. */
export const contentDigest = (content: Buffer | string, algorithm = 'sha256'): string =>
  `${algorithm}:${createHash(algorithm).update(content).digest('hex')}`;

export const hexOf = (digest: string): string => digest.slice(digest.indexOf(':') + 1);

export const algorithmOf = (digest: string): string => digest.slice(0, digest.indexOf(':'));
