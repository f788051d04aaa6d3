import type { Kind, KubeObject } from '../../kube/types.js';
import { controlPlaneNamespace } from '../kyma/names.js';
import type { Release } from '../kyma/resolve.js';
import { idOf, kinds } from '../objects.js';
import type { ObjectRef } from '../operation.js';

const apiVersion = 'pawl.dev/v1alpha1';

export const rolloutKinds = {
  RolloutPolicy: { apiVersion, kind: 'RolloutPolicy' },
  Rollout: { apiVersion, kind: 'Rollout' },
} as const satisfies Record<string, Kind>;

/** The fleet is frozen while this exists. It is a ConfigMap so that Lifecycle Manager's rights can read it. */
export const freezeId = idOf(kinds.ConfigMap, 'pawl-freeze', controlPlaneNamespace);

/** Stands for a mandatory module's channel. A release meta has either channels or a mandatory version. */
export const mandatoryChannel = 'mandatory';

/** What one rollout record is about. */
export interface Track {
  namespace: string;
  module: string;
  channel: string;
}

export const refOfTrack = ({ namespace, module, channel }: Track): ObjectRef => ({
  kind: 'rollout',
  namespace,
  name: `${module}/${channel}`,
});

export function trackOfRef({ namespace, name }: ObjectRef): Track {
  const [module = '', channel = ''] = name.split('/');
  return { namespace, module, channel };
}

export const recordIdOf = ({ namespace, module, channel }: Track): KubeObject =>
  idOf(rolloutKinds.Rollout, `${module}.${channel}`, namespace);

export const trackOfRecord = ({ metadata, spec }: Rollout): Track => ({
  namespace: metadata.namespace ?? '',
  module: spec.module,
  channel: spec.channel,
});

export const sameTrack = (a: Track, b: Track): boolean =>
  a.namespace === b.namespace && a.module === b.module && a.channel === b.channel;

export type RolloutState =
  'Progressing' | 'Paused' | 'Halted' | 'Succeeded' | 'Aborted' | 'RollingBack' | 'RolledBack' | 'NoPolicy';

export const isRollback = (state: RolloutState): boolean => state === 'RollingBack' || state === 'RolledBack';

export interface Tally {
  total: number;
  ready: number;
  updating: number;
  failed: number;
  deferred: number;
}

export interface WaveStatus extends Tally {
  name: string;
  approved?: boolean;
  /** A person let it pass although none of its clusters could prove the version. */
  waived?: boolean;
  soakingSince?: string;
  passedAt?: string;
}

export interface ClusterNote {
  cluster: string;
  reason: string;
  message?: string;
}

export const verbs = ['pause', 'resume', 'approve', 'abort', 'rollback'] as const;
export type Verb = (typeof verbs)[number];

export interface Order {
  verb: Verb;
  by: string;
  at: string;
  reason?: string;
}

/** Its size does not grow with the fleet: who is admitted is recorded on each Kyma. */
export interface RolloutStatus {
  state: RolloutState;
  /** When the rollout of `target` began. It also tells this rollout's admissions from earlier ones. */
  startedAt: string;
  endedAt?: string;
  target: string;
  /** What new clusters get. Absent only while no policy governs the module. */
  lastGood?: string;
  /** What was last good when this rollout began. */
  previous?: string;
  rejected: string[];
  /** Counts the times that the gate has opened again, after each of which admissions are renewed. */
  epoch: number;
  frozen?: boolean;
  message: string;
  wave?: string;
  awaiting?: 'Approval' | 'Proof';
  /** Ready clusters out of all, for `kubectl get`. */
  progress?: string;
  waves: WaveStatus[];
  /** The first few of each. `waves` has the full counts. */
  failed: ClusterNote[];
  deferred: ClusterNote[];
  /** When the next of the deferred clusters' maintenance windows opens. */
  dueAt?: string;
  lastOrder?: Order;
  /** Enough of the templates of `target`, `lastGood` and `previous` to outlive their deletion. */
  releases: Release[];
}

export interface Rollout extends KubeObject {
  spec: { module: string; channel: string };
  status?: RolloutStatus;
}
