import type { KubeObject } from '../kube/types.js';
import { digestOf } from '../support/digest.js';

/**
 * Shows drift from metadata alone. A field that anyone else changes or removes leaves our `managedFields`
 * entry, while fields that others add never enter it. `alsoCovering` is mixed in as it is.
 */
export function fingerprintOf(live: KubeObject | undefined, manager: string, alsoCovering?: string): string {
  if (!live) return 'absent';
  const { uid, deletionTimestamp, managedFields } = live.metadata;
  const ours = managedFields?.find(
    (entry) => entry.manager === manager && entry.operation === 'Apply' && !entry.subresource,
  );
  return digestOf([uid, deletionTimestamp, ours?.fieldsV1, alsoCovering], 10);
}
