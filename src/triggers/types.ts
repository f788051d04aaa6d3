import type { ObjectRef } from '../domain/operation.js';
import type { KubeObject } from '../kube/types.js';

/** How watches and the listener start operations. No call waits or fails. */
export interface Notifier {
  /** Signals `changed` with start: coalesced per object, and kept until Temporal has accepted it. */
  notify(ref: ObjectRef, reason: string, options?: { delayMs?: number }): void;
  /**
   * Call with each sight of an object that carries Pawl's marks, and whenever its inputs change. It is
   * signalled if `inputs` differs from what it converged on, when it falls due, and when it is left
   * unconverged or held without a run. Pawl's own writes change no input, so they start nothing.
   */
  observe(ref: ObjectRef, object: KubeObject, inputs: string, options?: { delayMs?: number }): void;
  /** The object is gone. */
  forget(ref: ObjectRef): void;
}
