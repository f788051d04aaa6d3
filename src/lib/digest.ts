import { createHash } from 'node:crypto';
import { toJson } from './json.js';

const sortKeys = (value: unknown): unknown =>
  value !== null && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** A short, stable hash of any JSON value: key order and undefined members make no difference. */
export const digestOf = (value: unknown, length = 16): string =>
  createHash('sha256')
    .update(toJson(value, { replace: sortKeys }))
    .digest('hex')
    .slice(0, length);
