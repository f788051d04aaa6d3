import { describe, groupOf } from '../naming.js';
import type { Kind, ObjectId } from './types.js';

export { describe, groupOf };

/** `Deployment.apps`, as kubectl writes it; a core kind stands alone. */
export const groupKindOf = (kind: Kind): string => [kind.kind, groupOf(kind)].filter(Boolean).join('.');

/** Leaves out the version: one object can be served at several. */
export const keyOf = (id: ObjectId): string =>
  `${groupKindOf(id)}/${id.metadata.namespace ?? ''}/${id.metadata.name}`;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  value !== null && typeof value === 'object' && !Array.isArray(value);
