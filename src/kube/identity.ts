import type { Kind, ObjectId } from './types.js';

export const groupOf = ({ apiVersion }: Kind): string =>
  apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** `Deployment.apps`, as kubectl writes it; a core kind stands alone. */
export const groupKindOf = (kind: Kind): string => [kind.kind, groupOf(kind)].filter(Boolean).join('.');

/** Leaves out the version: one object can be served at several. */
export const keyOf = (id: ObjectId): string =>
  `${groupKindOf(id)}/${id.metadata.namespace ?? ''}/${id.metadata.name}`;

export const describe = ({ kind, metadata }: ObjectId): string =>
  `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  value !== null && typeof value === 'object' && !Array.isArray(value);
