// Admission refuses a field that Pawl does not honour, but an object may have been stored before it did.
import { refusedPaths, type Schema } from '../../../lib/kube/closed-schema.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { clip } from '../../../lib/text.js';
import type { GardenCondition } from './types.js';

export const fieldsType = 'FieldsHonoured';

/** Undefined if every field of the object is honoured. */
export function fieldsFact(schema: Schema, object: KubeObject): GardenCondition | undefined {
  const paths = refusedPaths(schema, object).sort();
  if (paths.length === 0) return undefined;
  const message = clip(`Misspelt or not implemented, and so without effect: ${paths.join(', ')}`, 2000);
  return { type: fieldsType, status: 'False', reason: 'FieldsNotImplemented', message };
}
