// The objects that a module let go of and the deletion guard kept. They outlive its Manifest, so they are
// listed on the Kyma, for `pawl status`, and in the runtime's record. Either copy makes up for a restore of the other.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { parseRecord } from '../../../engine/annotations.js';
import { keyOf } from '../../../lib/kube/objects.js';
import { objectIdSchema } from './inventory.js';
import type { RuntimeRecord } from './types.js';

export const keptAnnotation = 'pawl.dev/kept';
export const keptKey = 'kept';

/** An object's annotations have 256 KiB in all. What does not fit stays on the runtime, unlisted. */
const limits = { entries: 200, bytes: 96 * 1024 };

const entrySchema = z.object({
  module: z.string(),
  id: objectIdSchema,
  reason: z.string(),
  /** Present if it is kept for its contents: one of them, or none if they could not be read. */
  holders: z.array(objectIdSchema).optional(),
});

export type KeptEntry = z.infer<typeof entrySchema>;

/** In the schema's own form, so that an entry has the same text when it is read back. */
export const entryOf = (module: string, { id, reason, holders }: Omit<KeptEntry, 'module'>): KeptEntry =>
  entrySchema.parse({ module, id, reason: reason.slice(0, 500), holders: holders?.slice(0, 1) });

/** Of two entries for one object, the later counts. */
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

/** Null for no entries. */
export const keptText = (entries: KeptEntry[]): string | null =>
  entries.length > 0 ? JSON.stringify(fitting(entries)) : null;
