// A rollout lets a cluster through by annotating its Kyma. That is an input of the Kyma alone, so the starter
// signals just that Kyma, and finds it again if the signal is lost.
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
  /** What it ran before any unfinished rollout reached it. */
  from: z.string(),
  /** When its deadline began to run. */
  at: z.string(),
  rollback: z.boolean().optional(),
  /** The revision that the rollback rejects. */
  rejects: z.string().optional(),
  /** When a look first found it failing, unless it has been Ready since. */
  doubtedAt: z.string().optional(),
  /** It dropped out, and waits for a free place like any other when it is back. */
  suspended: z.boolean().optional(),
  /** It was admitted after the last wave's soak, so no wave has vouched for it. */
  late: z.boolean().optional(),
  /** Its deadline has been restarted once, because Pawl had not got round to it. */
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
