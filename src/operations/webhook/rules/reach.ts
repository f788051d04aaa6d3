// What a wiring may have written beside its validating configuration. It is recorded before the first write,
// so that what leaves the spec is found again, and so that other wirings need no right to those kinds.
import { z } from 'zod';
import { readRecord } from '../../../engine/annotations.js';
import { wiringKeys, type WebhookWiring } from './types.js';

const reachSchema = z.object({ mutating: z.boolean(), definitions: z.array(z.string()) });
export type Reach = z.infer<typeof reachSchema>;

export function reachOf(wiring: WebhookWiring): Reach {
  const recorded = readRecord(wiring, wiringKeys.reach, reachSchema);
  const listed = wiring.spec.conversion?.customResourceDefinitions ?? [];
  return {
    mutating: !!wiring.spec.mutating || !!recorded?.mutating,
    definitions: [...new Set([...listed, ...(recorded?.definitions ?? [])])].sort(),
  };
}

export const reachRecord = (reach: Reach): string | undefined =>
  reach.mutating || reach.definitions.length > 0 ? JSON.stringify(reach) : undefined;
