import { isWorkerless, type ShootDescription } from './description.js';

/** Each CA's logical name and its common name. */
export const authorityNames = {
  ca: 'kubernetes',
  'ca-client': 'kubernetes-client',
  'ca-etcd': 'etcd',
  'ca-etcd-peer': 'etcd-peer',
  'ca-front-proxy': 'front-proxy',
  'ca-kubelet': 'kubelet',
} as const;

export type AuthorityName = keyof typeof authorityNames;

export const authoritiesOf = (shoot: Pick<ShootDescription, 'workers'>): AuthorityName[] =>
  (Object.keys(authorityNames) as AuthorityName[]).filter(
    (name) => name !== 'ca-kubelet' || !isWorkerless(shoot),
  );

/** One generation of a CA or key. The first has epoch 0, and each later one the start time of its rotation. */
export interface Incarnation {
  epoch: number;
}

type Rotation = ShootDescription['rotation'];

const epochAt = (time: string | undefined): number => (time ? Math.floor(Date.parse(time) / 1000) : 0);

const rotationEpochOf = (rotation: Rotation): number => epochAt(rotation?.initiatedAt);

export const isOverlapping = (rotation: Rotation): boolean =>
  rotation?.phase === 'Preparing' || rotation?.phase === 'Prepared';

/** Whether a rotation has taken this generation out of trust. Nothing brings it back, not even a backup. */
const isRetired = (epoch: number, rotation: Rotation): boolean =>
  epoch < epochAt(isOverlapping(rotation) ? rotation?.previouslyInitiatedAt : rotation?.initiatedAt);

/**
 * Returns the epoch of the generation that must be created, if any. Only `Preparing` adds to existing ones,
 * so a lost or stale status cannot replace one that the cluster depends on.
 */
export function missingEpoch(existing: Incarnation[], rotation: Rotation): number | undefined {
  const wanted = rotationEpochOf(rotation);
  if (existing.length === 0) return wanted;
  return rotation?.phase === 'Preparing' && existing.every(({ epoch }) => epoch < wanted)
    ? wanted
    : undefined;
}

export interface Trust<T> {
  newest: T;
  /** The one being replaced while both are trusted; at other times the newest. */
  established: T;
  trusted: T[];
}

/** Picks what to trust from the stored phase alone, so a reconcile between phases changes nothing. */
export function trustOf<T extends Incarnation>(existing: T[], rotation: Rotation): Trust<T> | undefined {
  const [newest, previous] = existing
    .filter(({ epoch }) => !isRetired(epoch, rotation))
    .sort((a, b) => b.epoch - a.epoch);
  if (!newest) return undefined;
  return isOverlapping(rotation) && previous
    ? { newest, established: previous, trusted: [newest, previous] }
    : { newest, established: newest, trusted: [newest] };
}
