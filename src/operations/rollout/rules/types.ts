import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { controlPlaneNamespace } from '../../kyma/rules/names.js';
import type { Release } from '../../kyma/rules/types.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { ObjectRef } from '../../../engine/operation.js';
import type { WatcherRelease } from '../../watcher/rules/release.js';

const apiVersion = 'pawl.dev/v1alpha1';

export const rolloutKinds = {
  RolloutPolicy: { apiVersion, kind: 'RolloutPolicy' },
  Rollout: { apiVersion, kind: 'Rollout' },
} as const satisfies Record<string, Kind>;

/** The fleet is frozen while this exists. It is a ConfigMap, which Lifecycle Manager's role can read. */
export const freezeId = idOf(kinds.ConfigMap, 'pawl-freeze', controlPlaneNamespace);

/** Stands for a mandatory module's channel. A release meta has either channels or a mandatory version. */
export const mandatoryChannel = 'mandatory';

/** One channel of one module. Each track has its own rollout record. */
export interface Track {
  namespace: string;
  module: string;
  channel: string;
}

/** The watcher is rolled out like a module of this name, so a policy can list it. */
export const watcherTrack: Track = {
  namespace: controlPlaneNamespace,
  module: 'runtime-watcher',
  channel: 'builtin',
};

export const isWatcher = (track: Track): boolean => sameTrack(track, watcherTrack);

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

/** Whether the track makes a valid object name. A legacy template's module label may not. */
export const canHaveRecord = ({ module, channel }: Track): boolean =>
  module.length <= 63 &&
  `${module}.${channel}`.split('.').every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part));

export const trackOfRecord = ({ metadata, spec }: Rollout): Track => ({
  namespace: metadata.namespace ?? '',
  module: spec.module,
  channel: spec.channel,
});

export const sameTrack = (a: Track, b: Track): boolean =>
  a.namespace === b.namespace && a.module === b.module && a.channel === b.channel;

/** `NoPolicy` is only ever read, from records of format version 1. */
export type RolloutState =
  'Progressing' | 'Paused' | 'Halted' | 'Succeeded' | 'Aborted' | 'RollingBack' | 'RolledBack' | 'NoPolicy';

export interface Tally {
  total: number;
  ready: number;
  updating: number;
  failed: number;
  deferred: number;
}

/** The latest result of one of a wave's checks. */
export interface CheckStatus {
  name: string;
  /** `Unknown`: it could not be evaluated. */
  outcome: 'Passed' | 'Failed' | 'Unknown';
  message: string;
  at: string;
  /** How often it has failed since the rollout began or was resumed. */
  failures: number;
  /** Of the check as the policy gave it. */
  digest: string;
}

export interface WaveStatus extends Tally {
  name: string;
  approved?: boolean;
  /** A person let it pass although none of its clusters could prove the version. */
  waived?: boolean;
  soakingSince?: string;
  passedAt?: string;
  checks?: CheckStatus[];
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

export interface LoggedOrder extends Omit<Order, 'verb'> {
  verb: Verb | 'retry';
  /** The target at the time. */
  version: string;
  /** The wave that was approved. */
  wave?: string;
  /** Why a signal was not carried out. */
  refused?: string;
}

export interface Notification extends Partial<Pick<Order, 'by' | 'reason'>> {
  id: string;
  event: Exclude<RolloutState, 'Progressing' | 'Paused' | 'NoPolicy'> | 'AwaitingApproval' | 'Superseded';
  at: string;
  version: string;
  lastGood?: string;
  wave?: string;
  progress?: string;
  message: string;
}

/** What the policy's webhook has not taken yet. */
export interface Outbox {
  /** Oldest first. */
  pending: Notification[];
  /** Why the last attempt failed. */
  error?: string;
  dropped?: number;
}

export interface KeptRelease extends Release {
  /** The catalog offers its version with other content now. */
  superseded?: boolean;
}

/** Versions here are revisions. Admissions are stored on each Kyma, so this does not grow with the fleet. */
export interface RolloutStatus {
  state: RolloutState;
  /** When the rollout of `target` began. It also tells this rollout's admissions from earlier ones. */
  startedAt: string;
  endedAt?: string;
  target: string;
  /** What new clusters get. Absent until a new mandatory module has been proved. */
  lastGood?: string;
  /** What was last good when this rollout began. */
  previous?: string;
  rejected: string[];
  /** Counts the resumes and unfreezes. After each, clusters that have not begun must be admitted again. */
  epoch: number;
  frozen?: boolean;
  message: string;
  wave?: string;
  awaiting?: 'Approval' | 'Proof';
  /** What the policy waits for, which no approval can pass. `message` has the detail. */
  waitsFor?: 'Check' | 'Predecessor' | 'WorkingHours';
  /** Ready clusters out of all, for `kubectl get`. */
  progress?: string;
  waves: WaveStatus[];
  /** The first few of each. `waves` has the full counts. */
  failed: ClusterNote[];
  deferred: ClusterNote[];
  /** When the next of the deferred clusters' maintenance windows opens, or working hours begin. */
  dueAt?: string;
  lastOrder?: Order;
  /** These two go on from one rollout to the next. */
  orders?: LoggedOrder[];
  outbox?: Outbox;
  /** A copy of the policy that it follows, if it follows one. */
  policy?: { name: string; spec: unknown };
  /** The content of `target`, `lastGood` and `previous`, which outlives their templates and tags. */
  releases: (KeptRelease | WatcherRelease)[];
}

export interface Rollout extends KubeObject {
  spec: { module: string; channel: string };
  status?: RolloutStatus;
}
