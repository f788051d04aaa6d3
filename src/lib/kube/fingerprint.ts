import type { KubeObject } from './types.js';
import { contentAnnotation } from '../content-annotation.js';
import { digestOf } from '../digest.js';
import { appliedBy } from './apply/ownership.js';

/**
 * Detects drift from metadata alone. A field that someone else changes or removes drops out of our
 * `managedFields` entry, while fields that others add never enter it. A restore from backup brings back older
 * values, which the content annotation reveals. `alsoCovering` is added to the digest.
 */
export function fingerprintOf(live: KubeObject | undefined, manager: string, alsoCovering?: string): string {
  if (!live) return 'absent';
  const { uid, deletionTimestamp, annotations } = live.metadata;
  const ours = appliedBy(live, manager);
  const content = annotations?.[contentAnnotation];
  return digestOf([uid, deletionTimestamp, ours?.fieldsV1, alsoCovering, ...(content ? [content] : [])], 10);
}
