// A rollout admits a cluster by annotating its Kyma. The annotation is an input of that Kyma alone, so the
// starter signals only that Kyma, and can tell if the signal was lost.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { readRecord } from '../../../engine/annotations.js';
import type { RolloutStatus, Track } from './types.js';

const prefix = 'admission.pawl.dev/';

const admissionSchema = z.object({
  channel: z.string(),
  /** The rollout's `startedAt`. */
  rollout: z.string(),
  epoch: z.number(),
  wave: z.string(),
  version: z.string(),
  /** The revision that the cluster ran before any unfinished rollout reached it. */
  from: z.string(),
  /** When the cluster's deadline started. */
  at: z.string(),
  rollback: z.boolean().optional(),
  /** The revision that the rollback rejects. */
  rejects: z.string().optional(),
  /** When a health check first found the cluster failing. Cleared once it is Ready again. */
  doubtedAt: z.string().optional(),
  /** The cluster was deferred after admission, and must wait for a free slot when it is back. */
  suspended: z.boolean().optional(),
  /** The cluster was admitted after the last wave's soak, so no soak has covered it. */
  late: z.boolean().optional(),
  /** The deadline was restarted once, because Pawl had not yet tried to apply the release. */
  extended: z.boolean().optional(),
});

export type Admission = z.infer<typeof admissionSchema>;

export const admissionKey = (module: string): string => prefix + module;

/** The last admission of the Kyma to any rollout of the module. */
export const lastAdmission = (kyma: KubeObject, module: string): Admission | undefined =>
  readRecord(kyma, admissionKey(module), admissionSchema);

export const belongsTo = (
  admission: Admission | undefined,
  { channel }: Pick<Track, 'channel'>,
  { startedAt }: RolloutStatus,
): admission is Admission => admission?.channel === channel && admission.rollout === startedAt;

export const admissionsOn = ({ metadata }: KubeObject): [string, string][] =>
  Object.entries(metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(prefix))
    .sort();
