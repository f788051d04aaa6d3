import type { KubeObject } from './types.js';
import { contentAnnotation } from '../content-annotation.js';
import { digestOf } from '../digest.js';

/**
 * Shows drift from metadata alone. A field that anyone else changes or removes leaves our `managedFields`
 * entry, while fields that others add never enter it. A restore brings back an older entry with its older
 * values, which the digest of the content shows. `alsoCovering` is mixed in as it is.
 */
export function fingerprintOf(live: KubeObject | undefined, manager: string, alsoCovering?: string): string {
  if (!live) return 'absent';
  const { uid, deletionTimestamp, managedFields, annotations } = live.metadata;
  const ours = managedFields?.find(
    (entry) => entry.manager === manager && entry.operation === 'Apply' && !entry.subresource,
  );
  const content = annotations?.[contentAnnotation];
  return digestOf([uid, deletionTimestamp, ours?.fieldsV1, alsoCovering, ...(content ? [content] : [])], 10);
}
