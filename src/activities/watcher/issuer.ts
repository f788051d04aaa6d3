import type { Kyma } from '../../operations/kyma/rules/types.js';
import { idOf, kinds } from '../../lib/kube/objects.js';
import { certificateNameOf } from '../../operations/watcher/rules/names.js';
import type { KubeObject, Secret } from '../../lib/kube/types.js';
import type { Trust } from './trust.js';
import type { WatcherState } from './types.js';

export type Assessment = Pick<WatcherState, 'issue' | 'rotate' | 'renewAt'> & { secret?: Secret };

/** A certificate backend. */
export interface Issuer {
  /** Reports what a Kyma's certificate needs, without writing anything. */
  assess(kyma: Kyma, trust: Trust): Promise<Assessment>;
  issue(kyma: Kyma): Promise<void>;
  /** Renews the certificate, or asks for that, if it predates the CA. Returns whether it did. */
  followAuthority(kyma: Kyma): Promise<boolean>;
  remove(kymaName: string): Promise<void>;
}

export const certificateSecretId = (kymaName: string, namespace: string): KubeObject =>
  idOf(kinds.Secret, certificateNameOf(kymaName), namespace);
