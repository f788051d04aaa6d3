import { idOf, kinds } from '../lib/kube/objects.js';
import type { KubeObject } from '../lib/kube/types.js';

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** The default shard's is Lifecycle Manager's, which keeps the two from working at once. */
export const leaseNameOf = (shard = ''): string =>
  shard ? `pawl-shard-${shard}` : '893110f7.kyma-project.io';
export const holderPrefix = 'pawl-';

export const leaseId = (namespace: string, shard?: string): KubeObject =>
  idOf(kinds.Lease, leaseNameOf(shard), namespace);
export const lifetimeMs = (lease: Lease): number => (lease.spec?.leaseDurationSeconds ?? 0) * 1000;

export interface Holder {
  program: 'pawl' | 'lifecycle-manager';
  expired: boolean;
}

export function holderOf(lease: Lease | undefined, now = Date.now()): Holder | undefined {
  const { holderIdentity, renewTime = '' } = lease?.spec ?? {};
  if (!lease || !holderIdentity) return undefined;
  const program = holderIdentity.startsWith(holderPrefix) ? 'pawl' : 'lifecycle-manager';
  return { program, expired: Date.parse(renewTime) + lifetimeMs(lease) < now };
}

export const lifecycleManagerRuns = (holder: Holder | undefined): boolean =>
  holder?.program === 'lifecycle-manager' && !holder.expired;
