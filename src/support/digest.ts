import { createHash } from 'node:crypto';

const sortKeys = (_key: string, value: unknown): unknown =>
  value !== null && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** A short, stable hash of any JSON value: key order and undefined members make no difference. */
export const digestOf = (value: unknown, length = 16): string =>
  createHash('sha256')
    .update(JSON.stringify(value ?? null, sortKeys))
    .digest('hex')
    .slice(0, length);
