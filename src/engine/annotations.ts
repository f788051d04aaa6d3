// Pawl's records on the objects it looks after. They are annotations because upstream's CRDs prune
// unknown status fields, and they are what lets an empty Temporal carry on from Kubernetes alone.
import { z } from 'zod';
import type { KubeObject } from '../lib/kube/types.js';
import type { HoldTerms, SpecDigests } from './operation.js';

export const annotationKeys = { converged: 'pawl.dev/converged', hold: 'pawl.dev/hold' } as const;

export const hasOwnAnnotations = ({ metadata }: KubeObject): boolean =>
  Object.values(annotationKeys).some((key) => metadata.annotations?.[key] !== undefined);

const converged = z.object({
  inputs: z.string(),
  dueAt: z.iso.datetime().optional(),
  /** If the run read specs beyond the object's own: their digests, and when it ended. */
  specs: z.record(z.string(), z.string()).optional(),
  at: z.string().optional(),
  /** Digest of the versions of the objects that it owns. A cache that gives it has seen the run's writes. */
  owned: z.string().optional(),
});

const hold = z.object({
  specs: z.record(z.string(), z.string()),
  deleting: z.boolean(),
  since: z.string(),
  /** The cancelled run, or empty if there was none. Signals are lost on it until it has closed. */
  runId: z.string(),
  by: z.string().optional(),
  reason: z.string().optional(),
  explicit: z.boolean().optional(),
  until: z.iso.datetime().optional(),
  /** When the first of the object's certificates expires. */
  certificateExpiresAt: z.iso.datetime().optional(),
});

/** Present only between the end of one run and the first write of the next. */
export type Converged = z.infer<typeof converged>;
export type Hold = z.infer<typeof hold>;

/** Undefined if the text is missing, or is not JSON of that shape. */
export function parseRecord<T>(text: string | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text ?? 'null')).data;
  } catch {
    return undefined;
  }
}

export const readRecord = <T>(object: KubeObject, key: string, schema: z.ZodType<T>): T | undefined =>
  parseRecord(object.metadata.annotations?.[key], schema);

export const convergedOf = (object: KubeObject): Converged | undefined =>
  readRecord(object, annotationKeys.converged, converged);

/** A hold that somebody garbled, or wrote by hand, still holds: only `retry` releases it. */
export function holdOf(object: KubeObject): Hold | undefined {
  if (object.metadata.annotations?.[annotationKeys.hold] === undefined) return undefined;
  return (
    readRecord(object, annotationKeys.hold, hold) ?? { specs: {}, deleting: false, since: '', runId: '' }
  );
}

export const termsOf = ({ by, reason, explicit, until }: HoldTerms): HoldTerms => ({
  by,
  reason,
  explicit,
  until,
});

/** For operators, as in `held by ada until 2030-01-08T12:00:00.000Z: INC-7`. */
export const describeHold = ({ by, reason, explicit, until }: HoldTerms): string =>
  [explicit ? 'held' : 'cancelled', by && ` by ${by}`, until && ` until ${until}`, reason && `: ${reason}`]
    .filter(Boolean)
    .join('');

/** It still holds until a run has removed it. */
export const hasExpired = ({ until }: HoldTerms, nowMs: number): boolean =>
  until !== undefined && Date.parse(until) <= nowMs;

/** An edit or a deletion releases only a cancel's hold. A spec that is unknown then or now proves nothing. */
export const releasesHold = (held: Hold, specs: SpecDigests, deleting: boolean): boolean =>
  !held.explicit &&
  (held.deleting !== deleting ||
    Object.entries(specs).some(([where, digest]) => (held.specs[where] ?? digest) !== digest));

export type Staleness = 'unconverged' | 'changed' | 'due';

/** Why an object needs a run, judged by its marks alone. */
export function stalenessOf(object: KubeObject, inputs: string, now: Date): Staleness | undefined {
  const mark = convergedOf(object);
  if (!mark) return 'unconverged';
  if (mark.inputs !== inputs) return 'changed';
  return mark.dueAt && new Date(mark.dueAt) <= now ? 'due' : undefined;
}

/** An object's annotations without Pawl's own records, which are never an input. */
export const foreignAnnotations = (object: KubeObject): Record<string, string> =>
  Object.fromEntries(
    Object.entries(object.metadata.annotations ?? {}).filter(([key]) => !key.startsWith('pawl.dev/')),
  );
