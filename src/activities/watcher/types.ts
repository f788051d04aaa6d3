import type { Kyma } from '../../operations/kyma/rules/types.js';
import type { WatcherRelease } from '../../operations/watcher/rules/release.js';
import type { KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';

export interface WatcherState {
  /** The Kyma's certificate is missing, differs from what is wanted or is due: run `issueCertificate`. */
  issue: boolean;
  /** The certificate predates the CA: run `checkCaRotation`. */
  rotate: boolean;
  /** When Pawl itself must renew it. Absent if the backend renews. */
  renewAt?: string;
  /** What the runtime should hold; undefined while the certificate or the CA bundle is not there yet. */
  objects?: KubeObject[];
  /** What is missing, set while `objects` is undefined. */
  waitingFor?: string;
}

/** The watcher's side of a Kyma, whichever certificate backend and rotation scheme are in use. */
export interface RuntimeWatcher {
  /** With `v1`, the runtime's Kyma needs the legacy owned-by annotation and watched-by value. */
  readonly contract: 'v1' | 'v2';
  /** What the flags describe. */
  readonly release: WatcherRelease;
  /** Reads the control plane and writes nothing. Throws if the Kyma cannot have a certificate. */
  inspect(kyma: Kyma, release?: WatcherRelease): Promise<WatcherState>;
  /** Returns an `inspect` for many Kymas, which reads what they share only once. */
  inspector(): Promise<(kyma: Kyma, release?: WatcherRelease) => Promise<WatcherState>>;
  issueCertificate(kyma: Kyma): Promise<void>;
  /** Asks for a new certificate if the CA has moved on since this one was issued. */
  checkCaRotation(kyma: Kyma): Promise<{ renewalRequested: boolean }>;
  /** Works when the Kyma is already gone. */
  removeCertificate(kymaName: string): Promise<void>;
  /** When a Kyma's certificate expires, and when the copy on its runtime does. Empty if there is none. */
  issuedExpiry(kymaName: string): Promise<Date[]>;
  deliveredExpiry(runtime: KubeClient): Promise<Date[]>;
  /** Since when a Watcher has asked for reports of the runtimes' Kymas; undefined if none does. */
  reportingSince(): Promise<Date | undefined>;
  /** Every watcher object that Pawl or any version of Lifecycle Manager may have put on a runtime. */
  runtimeObjectIds(): ObjectId[];
}
