import type { BackupRules, Snapshot } from './types.js';

export const newestFirst = <T extends Snapshot>(snapshots: T[]): T[] =>
  snapshots.toSorted((a, b) => Date.parse(b.takenAt) - Date.parse(a.takenAt));

/** The snapshots that may stand in for lost data. What a restore replaced was given up on purpose. */
export const candidatesIn = <T extends Snapshot>(snapshots: T[] = []): T[] =>
  newestFirst(snapshots).filter(({ reason }) => reason !== 'replaced');

/**
 * Returns the snapshots to delete. The newest `keep` stay. So do, within the retention period, each day's
 * last and the newest `keep` of those that the schedule did not take.
 */
export function expired(snapshots: Snapshot[], { keep, retentionMs }: BackupRules, now: Date): Snapshot[] {
  const all = newestFirst(snapshots);
  const recent = all.filter(({ takenAt }) => now.getTime() - Date.parse(takenAt) < retentionMs);
  const dayOf = (snapshot: Snapshot | undefined): string | undefined => snapshot?.takenAt.slice(0, 10);
  const kept = new Set([
    ...candidatesIn(all).slice(0, keep),
    ...recent.filter((each, index) => dayOf(each) !== dayOf(recent[index - 1])),
    ...recent.filter(({ reason }) => reason !== 'scheduled').slice(0, keep),
  ]);
  return all.filter((each) => !kept.has(each));
}
