import { describe, groupOf } from '../naming.js';
import type { Kind, ObjectId } from './types.js';

export { describe, groupOf };

/** Formats a kind as kubectl does, such as `Deployment.apps`. A core kind has no suffix. */
export const groupKindOf = (kind: Kind): string => [kind.kind, groupOf(kind)].filter(Boolean).join('.');

/** The key omits the API version, because one object can be served at several. */
export const keyOf = (id: ObjectId): string =>
  `${groupKindOf(id)}/${id.metadata.namespace ?? ''}/${id.metadata.name}`;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  value !== null && typeof value === 'object' && !Array.isArray(value);
