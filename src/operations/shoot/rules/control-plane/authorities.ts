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

/** One generation of a CA. The first has epoch 0, and each later one the start time of its rotation. */
export interface Incarnation {
  epoch: number;
}

type Rotation = ShootDescription['rotation'];

const rotationEpochOf = (rotation: Rotation): number =>
  rotation ? Math.floor(Date.parse(rotation.initiatedAt) / 1000) : 0;

/**
 * Returns the epoch of the CA that must be created, if any. Only the `Preparing` phase adds to existing CAs,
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
  /** The CA being replaced while both are trusted; at other times the newest. */
  established: T;
  trusted: T[];
}

/** Picks the CAs to trust from the stored phase alone, so a reconcile between phases changes nothing. */
export function trustOf<T extends Incarnation>(existing: T[], rotation: Rotation): Trust<T> | undefined {
  const [newest, previous] = existing.toSorted((a, b) => b.epoch - a.epoch);
  if (!newest) return undefined;
  const overlapping = rotation?.phase === 'Preparing' || rotation?.phase === 'Prepared';
  return overlapping && previous
    ? { newest, established: previous, trusted: [newest, previous] }
    : { newest, established: newest, trusted: [newest] };
}
