import { createHmac } from 'node:crypto';
import { contentAnnotation } from '../../support/content-annotation.js';
import { digestOf } from '../../support/digest.js';
import type { KubeObject } from '../types.js';

/** Keyed, so that whoever may read only a Secret's metadata cannot test guesses of its value. */
export const contentDigestOf = (object: KubeObject, key: string): string =>
  createHmac('sha256', key).update(digestOf(object, 64)).digest('hex').slice(0, 16);

export function stamped(object: KubeObject, key: string | undefined): KubeObject {
  if (key === undefined) return object;
  const annotations = { ...object.metadata.annotations, [contentAnnotation]: contentDigestOf(object, key) };
  return { ...object, metadata: { ...object.metadata, annotations } };
}
