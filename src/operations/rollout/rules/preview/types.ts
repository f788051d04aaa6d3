// What `pawl plan` finds. With `-o json` these are its output.
import type { ErrorClass } from '../../../../lib/error-classes.js';
import type { RolloutState, Track } from '../types.js';

export interface ObjectChange {
  /** `unchecked`: it exists, but the server cannot check the change until more of the release is applied. */
  change: 'created' | 'changed' | 'replaced' | 'pruned' | 'kept' | 'refused' | 'unchecked';
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  /** `restart`: its pod template changes. `metadata`: nothing but its metadata does. */
  effect?: 'restart' | 'metadata';
  /** A unified diff of the object's YAML. */
  diff?: string;
  note?: string;
}

/** `update` applies another release of the same version. `sync` is for what is not a module. */
export type Action =
  'install' | 'upgrade' | 'downgrade' | 'update' | 'repair' | 'remove' | 'unmanage' | 'sync' | 'none';

export interface Move {
  action: Action;
  from?: string;
  to?: string;
}

/** What would become of one module, or of one of the other things that every runtime gets. */
export interface Change extends Move {
  name: string;
  note?: string;
  /** Another version waits for a rollout, the freeze or a maintenance window. */
  waits?: true;
  /** The class of the problem in `note`, which the Kyma's status would report. */
  problem?: ErrorClass;
  /** Why its objects are not known. */
  error?: string;
  errorClass?: ErrorClass;
  objects: ObjectChange[];
}

export interface DryRun {
  /** The Kyma's name, as `pawl status` lists it. */
  cluster: string;
  note?: string;
  /** It is held, or has the skip label. */
  skipped?: true;
  /** A run would write Pawl's records, even if no object changes. */
  bookkeeping?: true;
  error?: string;
  errorClass?: ErrorClass;
  changes: Change[];
}

export interface Affected extends Move {
  cluster: string;
  module: string;
  channel: string;
  wave?: string;
  /** Why it would not go ahead for now. */
  obstacle?: { reason: string; message?: string };
}

/** The policy that governs a track. Empty if there is none. */
export interface Governance {
  policy?: string;
  /** The record's copy governs, because the policy is deleted or has stopped listing the module or channel. */
  kept?: 'Deleted' | 'Unlisted' | 'OtherChannels';
  invalid?: string;
}

/** What one track's rollout would do at once under the proposed policies. */
export interface Forecast extends Track {
  before: Governance;
  after: Governance;
  state?: RolloutState;
  target?: string;
  /** How many clusters do not have the target, or in a rollback are not back. */
  behind: number;
  admitted: Affected[];
  /** Why no cluster would be admitted. */
  obstacle?: Affected['obstacle'];
}

export interface RollbackPreview extends Preview, Track {
  target: string;
  lastGood?: string;
  rejected: string[];
  frozen: boolean;
}

export interface Preview {
  notices: string[];
  /** Why proposed policies could not be followed. Absent, like `rollouts`, unless one is proposed. */
  blocked?: string[];
  rollouts?: Forecast[];
  /** Absent unless a release is proposed. In the order of the waves. */
  affected?: Affected[];
  dryRuns: DryRun[];
}
