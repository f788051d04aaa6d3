import type { KubeObject } from '../../lib/kube/types.js';
import type { ObjectRef, OperationKind, Trigger } from '../operation.js';

export interface NotifyOptions {
  /** Many objects may get this signal, so it waits for one of the `--max-concurrent-fleet-runs` slots. */
  fleetWide?: boolean;
  /** It waits for a slot too, but ahead of all others. */
  hasDeadline?: boolean;
  /** It joins the queue for a slot only after this long, which spreads a change over time. */
  delayMs?: number;
}

export interface ObserveOptions extends NotifyOptions {
  /** Runs write no annotations on this object, so a missing one means nothing. */
  unannotated?: boolean;
  /** Its own run changed the inputs and plans again unasked. A signal could outlast that run, and start another. */
  ownWrite?: boolean;
  /** What changed its inputs. Default: an edit of the object itself. */
  trigger?: Trigger;
}

/** How watches and the listener start operations. No call waits or fails. */
export interface Dispatcher {
  /** Signals `changed` with start: coalesced per object, and kept until Temporal has accepted it. */
  notify(ref: ObjectRef, reason: string | Trigger, options?: NotifyOptions): void;
  /**
   * Call with each version of an object that carries Pawl's annotations, and whenever its inputs change. It is
   * signalled if `inputs` differs from what it converged on, when it falls due, and when it is left
   * unconverged or held without a run. Pawl's own writes change no input, so they start nothing.
   */
  observe(ref: ObjectRef, object: KubeObject, inputs: string, options?: ObserveOptions): void;
  /** The object is gone. */
  forget(ref: ObjectRef): void;
  /** For a kind whose runs sleep while their cluster is unreachable. `probe` throws while it still is. */
  probeWith(kind: OperationKind, probe: (ref: ObjectRef) => Promise<unknown>): void;
}
