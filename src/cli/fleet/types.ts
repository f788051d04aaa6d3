import type { HoldTerms, OperationKind, OperationState } from '../../engine/operation.js';

/** `Pending` needs a run that no worker has begun. `Skipped` has the skip label, is Lifecycle Manager's, or is a paused package. */
export type RowState = OperationState | 'Pending' | 'Skipped';

export interface Row {
  object: string;
  kind: OperationKind;
  state: RowState;
  /** What the object's own status says, such as `Ready`. */
  status?: string;
  operation?: string;
  step?: string;
  errorClass?: string;
  error?: string;
  errorCodes?: string[];
  /** If steps fail in several ways, the states and classes besides `state` and `errorClass`. */
  also?: { states: OperationState[]; errorClasses: string[] };
  /** The same for failures that differ only in names, addresses and IDs. */
  cause?: string;
  since?: string;
  /** Who holds it, why and until when. */
  cancelled?: HoldTerms;
  /** The modules that are pinned on a Kyma. */
  pinned?: string[];
  watcherSilentSince?: string;
  /** For a Kyma: `pawl`, `pawl/<shard>`, `lifecycle-manager`, `nobody` or `unknown`. */
  servedBy?: string;
  /** Why nobody looks after it, or after its modules. */
  unserved?: string;
}
