// What Pawl remembers on a Shoot. Gardener's API server compares each write with the object before it;
// a CRD does not, so Pawl keeps what it needs for that comparison.
import { z } from 'zod';
import { readRecord } from '../../../engine/annotations.js';
import type { Shoot } from './types.js';

export const recordKeys = {
  record: 'pawl.dev/shoot',
  /** The last version deployed, even if hibernated. Admission validates upgrades against it. */
  version: 'pawl.dev/kubernetes-version',
  /** The version that last ran, for as long as a later one is deployed but has not: as in hibernation. */
  lastRun: 'pawl.dev/kubernetes-version-last-run',
} as const;

const shootRecord = z.object({
  /** The unfinished operation. */
  operation: z
    .object({
      /** Steps that finished under this ID are not run again. */
      id: z.string(),
      flow: z.enum(['reconcile', 'migrate', 'delete', 'forceDelete']),
      /** When it began, or was last restarted after `Failed`, a hold or the `retry` annotation. */
      startedAt: z.string(),
      /** The generation that it rolls out, Pawl's own additions to the spec included. */
      generation: z.number(),
      /** Its spec is in the Cluster object, so it can go on while a confined change waits. */
      specFixed: z.boolean().optional(),
    })
    .optional(),
  /** The range of generations that Pawl's own latest spec changes produced, with no one else's between. */
  amended: z.object({ from: z.number(), to: z.number() }).optional(),
  /** The ID of the last operation that succeeded. */
  finished: z.string().optional(),
  /** Set until creation succeeds. `reached` means that the API server has answered at least once. */
  creation: z.enum(['begun', 'reached']).optional(),
  /** A summary of the spec that the last operation began with. */
  last: z
    .object({
      infrastructure: z.string(),
      dns: z.string(),
      hibernated: z.boolean(),
      images: z.record(z.string(), z.object({ name: z.string(), version: z.string().optional() })),
      machines: z.record(z.string(), z.object({ type: z.string(), zones: z.array(z.string()) })).optional(),
    })
    .optional(),
});

export type ShootRecord = z.infer<typeof shootRecord>;
export type RecordedOperation = NonNullable<ShootRecord['operation']>;
export type Flow = RecordedOperation['flow'];

export const recordOf = (shoot: Shoot): ShootRecord =>
  readRecord(shoot, recordKeys.record, shootRecord) ?? {};

/** Whether the shoot's API server has ever answered, so that somebody may rely on its data and keys. */
export const hasData = (shoot: Shoot): boolean => !!shoot.status?.uid && recordOf(shoot).creation !== 'begun';

/** The annotation that stores these changes. */
export const recordWith = (shoot: Shoot, changes: ShootRecord): Record<string, string> => ({
  [recordKeys.record]: JSON.stringify({ ...recordOf(shoot), ...changes }),
});

/** Returns the last generation that was not caused by Pawl's own defaults, schedules or maintenance. */
export function authoredGenerationOf(shoot: Shoot): number {
  const { generation = 0 } = shoot.metadata;
  const { amended } = recordOf(shoot);
  return amended?.to === generation ? amended.from : generation;
}

const versionIn = ({ metadata }: Shoot, key: string): string | undefined =>
  /^\d+\.\d+\.\d+$/.exec(metadata.annotations?.[key] ?? '')?.[0];

export const runningVersionOf = (shoot: Shoot): string | undefined => versionIn(shoot, recordKeys.version);

export const lastRunVersionOf = (shoot: Shoot): string | undefined =>
  versionIn(shoot, recordKeys.lastRun) ?? runningVersionOf(shoot);
