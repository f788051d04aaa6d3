// Lists the objects that the deletion guard kept after a module dropped them. They outlive the Manifest, so
// the list is stored on the Kyma and in the runtime's record. Either copy survives a restore of the other.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { parseRecord } from '../../../engine/annotations.js';
import { keyOf } from '../../../lib/kube/objects.js';
import { objectIdSchema } from './inventory.js';
import type { RuntimeRecord } from './types.js';

export const keptAnnotation = 'pawl.dev/kept';
export const keptKey = 'kept';

/** Annotations are limited to 256 KiB in total. Objects that do not fit are still kept, but not listed. */
const limits = { entries: 200, bytes: 96 * 1024 };

const entrySchema = z.object({
  module: z.string(),
  id: objectIdSchema,
  reason: z.string(),
  /** Set if it is kept for its contents. Holds one of them, or none if they could not be read. */
  holders: z.array(objectIdSchema).optional(),
});

export type KeptEntry = z.infer<typeof entrySchema>;

/** Builds an entry through the schema, so that it serializes to the same text after it is read back. */
export const entryOf = (module: string, { id, reason, holders }: Omit<KeptEntry, 'module'>): KeptEntry =>
  entrySchema.parse({ module, id, reason: reason.slice(0, 500), holders: holders?.slice(0, 1) });

/** Trims the entries to the limits. Of two entries for one object, the later wins. */
function fitting(entries: KeptEntry[]): KeptEntry[] {
  const unique = [...new Map(entries.map((entry) => [keyOf(entry.id), entry])).values()];
  let bytes = 0;
  return unique
    .slice(0, limits.entries)
    .filter((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry)) + 1) < limits.bytes);
}

export const keptIn = (kyma: KubeObject | undefined, record?: RuntimeRecord): KeptEntry[] =>
  fitting(
    [record?.data?.[keptKey], kyma?.metadata.annotations?.[keptAnnotation]].flatMap(
      (text) => parseRecord(text, z.array(entrySchema)) ?? [],
    ),
  );

/** Serializes the entries. Returns null if there are none, which removes the stored value. */
export const keptText = (entries: KeptEntry[]): string | null =>
  entries.length > 0 ? JSON.stringify(fitting(entries)) : null;
