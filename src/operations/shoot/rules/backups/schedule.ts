// When a shoot gets a snapshot.
import { isDeleting } from '../../../../lib/kube/objects.js';
import { isInTransit } from '../move.js';
import { hasData, runningVersionOf } from '../record.js';
import type { Shoot } from '../types.js';
import { candidatesIn } from './retention.js';
import type { BackupRules, Snapshot, SnapshotReason } from './types.js';

export const lastSnapshotOf = ({ status }: Shoot): Snapshot | undefined =>
  candidatesIn(status?.backup?.snapshots)[0];

export const ageOf = (snapshot: Snapshot | undefined, now: Date): number =>
  snapshot ? now.getTime() - Date.parse(snapshot.takenAt) : Infinity;

/** Says why no snapshot can be taken beside the shoot's operations. */
export function whyNoSnapshot(shoot: Shoot): string | undefined {
  const { hibernated, backup } = shoot.status ?? {};
  if (isDeleting(shoot)) return 'the shoot is being deleted';
  if (!hasData(shoot)) return 'the shoot has never run';
  if (backup?.restore) return 'the shoot is being restored';
  if (isInTransit(shoot)) return 'the shoot is being moved';
  return hibernated && shoot.spec.hibernation?.enabled ? 'the shoot is hibernated' : undefined;
}

/** It waits for an operation that is going well, which may be about to restart etcd. */
export const isSnapshotDue = (shoot: Shoot, { intervalMs }: BackupRules, now: Date): boolean =>
  !whyNoSnapshot(shoot) &&
  shoot.status?.lastOperation?.state !== 'Processing' &&
  ageOf(lastSnapshotOf(shoot), now) >= intervalMs;

/** Says why an operation takes a snapshot before it deploys this version of the API server. */
export function reasonBeforeChange(shoot: Shoot, version: string): SnapshotReason | undefined {
  if (!hasData(shoot)) return undefined;
  // A version that was deployed in hibernation first runs when the shoot wakes.
  const before = shoot.status?.hibernated ? lastSnapshotOf(shoot)?.version : runningVersionOf(shoot);
  if (before !== version) return 'upgrade';
  const rotations = Object.values(shoot.status?.credentials?.rotation ?? {}) as { phase?: string }[];
  return rotations.some((each) => /^(Preparing|Completing)/.test(each?.phase ?? '')) ? 'rotation' : undefined;
}
