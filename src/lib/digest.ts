import { createHash } from 'node:crypto';
import { isRecord, toJson } from './json.js';

const sortKeys = (value: unknown): unknown =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** A short, stable hash of any JSON value: key order and undefined members make no difference. */
export const digestOf = (value: unknown, length = 16): string =>
  createHash('sha256')
    .update(toJson(value, { replace: sortKeys }))
    .digest('hex')
    .slice(0, length);
