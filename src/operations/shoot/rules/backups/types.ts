/** `replaced` holds what a restore overwrote, and `restored` what it left. */
export type SnapshotReason =
  'scheduled' | 'requested' | 'upgrade' | 'rotation' | 'hibernation' | 'move' | 'replaced' | 'restored';

export interface Snapshot {
  id: string;
  takenAt: string;
  reason: SnapshotReason;
  /** The version of Kubernetes that was last deployed. */
  version?: string;
  revision: number;
  /** The size of the database, before compression. */
  bytes: number;
}

export interface RestoreOrder {
  /** A snapshot's ID, or `empty`. */
  snapshot: string;
  /** The Seed whose store has it. Default: the shoot's own. */
  seed?: string;
  cause: 'loss' | 'order' | 'move';
}

export interface Restore extends RestoreOrder {
  id: string;
  phase: 'Stopping' | 'Loading' | 'Starting';
  /** The value of the annotation that asked for it. */
  order?: string;
  /** What the stopped workloads are scaled back to. */
  replicas?: Record<string, number>;
}

/** A Shoot's `status.backup`. */
export interface BackupStatus {
  /** What the store held after the last snapshot, newest first. */
  snapshots?: Snapshot[];
  /** Why the last attempt failed. A success removes it. */
  failure?: { at: string; message: string };
  /** The answer to the annotation that asks for a snapshot. */
  request?: { token: string; snapshot?: string; error?: string };
  /** A digest of each Secret that cannot be made again, by its name. */
  keys?: Record<string, string>;
  /** Tells whether the store has these keys. */
  savedKeys?: string;
  /** The restore under way. Any operation finishes it first. */
  restore?: Restore;
  lastRestore?: RestoreOrder & { finishedAt: string };
}

/** A Seed's `spec.backup`. */
export interface SeedBackup {
  provider: string;
  region?: string;
  credentialsRef?: { name: string; namespace: string };
  secretRef?: { name: string; namespace: string };
  providerConfig?: { bucket?: string; endpoint?: string; forcePathStyle?: boolean };
}

export interface BackupRules {
  intervalMs: number;
  /** This many of the newest snapshots stay, whatever their age. */
  keep: number;
  retentionMs: number;
}
