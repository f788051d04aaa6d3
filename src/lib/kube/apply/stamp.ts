import { createHmac } from 'node:crypto';
import { contentAnnotation } from '../../content-annotation.js';
import { digestOf } from '../../digest.js';
import { isRecord } from '../identity.js';
import type { KubeObject } from '../types.js';

/** Keyed, so that whoever may read only a Secret's metadata cannot test guesses of its value. */
export const contentDigestOf = (object: KubeObject, key: string): string =>
  createHmac('sha256', key).update(digestOf(object, 64)).digest('hex').slice(0, 16);

/** `object` with the digest of `shipped`. Annotations that are no map stay, for the server to refuse. */
export function stamped(object: KubeObject, shipped: KubeObject, key: string | undefined): KubeObject {
  if (key === undefined || !isRecord(object.metadata.annotations ?? {})) return object;
  const annotations = { ...object.metadata.annotations, [contentAnnotation]: contentDigestOf(shipped, key) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function unstamped(object: KubeObject): KubeObject {
  const { [contentAnnotation]: _digest, ...rest } = object.metadata.annotations ?? {};
  const annotations = Object.keys(rest).length > 0 ? rest : undefined;
  return { ...object, metadata: { ...object.metadata, annotations } };
}
