import type { ObjectRef } from '../operation.js';
import type { KubeObject } from '../../lib/kube/types.js';

export interface NotifyOptions {
  /** Holds back the signal for this change of inputs, to spread a change that reaches the whole fleet. */
  delayMs?: number;
  /** Many objects may get this signal, so it waits until workers are free for it, and other signals overtake it. */
  fleetWide?: boolean;
  /** It waits for free workers too, but ahead of all others that do. */
  hasDeadline?: boolean;
}

export interface ObserveOptions extends NotifyOptions {
  /** Runs leave no marks on this object, so a missing mark means nothing. */
  unannotated?: boolean;
  /** Its own run changed the inputs and plans again unasked. A signal could outlast that run, and start another. */
  ownWrite?: boolean;
}

/** How watches and the listener start operations. No call waits or fails. */
export interface Dispatcher {
  /** Signals `changed` with start: coalesced per object, and kept until Temporal has accepted it. */
  notify(ref: ObjectRef, reason: string, options?: NotifyOptions): void;
  /**
   * Call with each sight of an object that carries Pawl's marks, and whenever its inputs change. It is
   * signalled if `inputs` differs from what it converged on, when it falls due, and when it is left
   * unconverged or held without a run. Pawl's own writes change no input, so they start nothing.
   */
  observe(ref: ObjectRef, object: KubeObject, inputs: string, options?: ObserveOptions): void;
  /** The object is gone. */
  forget(ref: ObjectRef): void;
}
