import { createHmac } from 'node:crypto';
import { contentAnnotation } from '../../content-annotation.js';
import { digestOf } from '../../digest.js';
import { isRecord } from '../../json.js';
import type { KubeObject } from '../types.js';

/** The digest is keyed, so that someone who can read only a Secret's metadata cannot guess its value. */
export const contentDigestOf = (object: KubeObject, key: string): string =>
  createHmac('sha256', key).update(digestOf(object, 64)).digest('hex').slice(0, 16);

/** Annotates `object` with the digest of `shipped`. Malformed annotations stay, for the server to refuse. */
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
