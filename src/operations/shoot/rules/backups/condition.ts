import { conditionsOf, stamped, type Fact, type Thresholds } from '../conditions.js';
import { hasData } from '../record.js';
import type { GardenCondition, Seed, Shoot } from '../types.js';
import { ageOf, lastSnapshotOf } from './schedule.js';
import { backupCondition, noStore, noStoreReason, storeSpecOf } from './store.js';
import type { BackupRules } from './types.js';

export function backupFact(shoot: Shoot, seed: Seed, { intervalMs }: BackupRules, now: Date): Fact {
  const fact = (status: Fact['status'], reason: string, message: string): Fact => ({
    ...{ type: backupCondition, status, reason, message },
  });
  const [last, failure] = [lastSnapshotOf(shoot), shoot.status?.backup?.failure];
  if (!storeSpecOf(seed)) return fact('False', noStoreReason, `${noStore(seed.metadata.name)}.`);
  if (!hasData(shoot)) return fact('True', 'NothingToBackUp', 'The shoot has never run.');
  if (failure) return fact('False', 'SnapshotFailed', `The last snapshot failed: ${failure.message}`);
  if (!last) return fact('False', 'NoSnapshot', 'There is no snapshot. One is taken once the shoot runs.');
  const message = `The last snapshot was taken at ${last.takenAt}.`;
  const overdue = !shoot.status?.hibernated && ageOf(last, now) > 2 * intervalMs;
  return overdue ? fact('False', 'SnapshotOverdue', message) : fact('True', 'SnapshotVerified', message);
}

/** Without the Seed, the stored condition stays. */
export function backupConditionsOf(
  shoot: Shoot,
  seed: Seed | undefined,
  { backups, thresholds }: { backups: BackupRules; thresholds: Thresholds },
  now: Date,
): GardenCondition[] {
  const stored = shoot.status?.conditions ?? [];
  if (!seed) return stored.filter(({ type }) => type === backupCondition);
  const fact = backupFact(shoot, seed, backups, now);
  // A shoot that has just been created or woken is about to get its snapshot.
  const mayPass = fact.reason === 'NoSnapshot' || fact.reason === 'SnapshotOverdue';
  return mayPass ? conditionsOf(shoot, [fact], thresholds, now) : [stamped(fact, stored, now)];
}
