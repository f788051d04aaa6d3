import { idOf, kinds } from '../domain/objects.js';
import type { KubeClient, KubeObject } from '../kube/types.js';
import { messageOf } from '../support/errors.js';
import type { Logger } from '../support/log.js';
import { aborted, longestTimerMs } from '../support/timing.js';

export interface Lease extends KubeObject {
  spec?: {
    holderIdentity?: string;
    leaseDurationSeconds?: number;
    acquireTime?: string;
    renewTime?: string;
    leaseTransitions?: number;
  };
}

/** Lifecycle Manager's. Sharing it keeps the two from working at once. */
export const leaseName = '893110f7.kyma-project.io';
export const holderPrefix = 'pawl-';

export const leaseId = (namespace: string): KubeObject => idOf(kinds.Lease, leaseName, namespace);
export const lifetimeMs = (lease: Lease): number => (lease.spec?.leaseDurationSeconds ?? 0) * 1000;
/** Differs after each renewal. */
export const recordOf = (lease: Lease | undefined): string => JSON.stringify(lease?.spec ?? null);

export interface LeaseFollower {
  client: KubeClient;
  namespace: string;
  log: Logger;
  signal: AbortSignal;
}

/**
 * How long a Lease that was just seen lets workers run. A renewal is timed on this process's own clock.
 * The holder's timestamp is never believed beyond that: it can only cut short a Lease whose renewal was
 * not witnessed, and then the next renewal makes up for it.
 */
export function pawlHoldsForMs(lease: Lease, witnessed: boolean, now: number): number {
  if (!lease.spec?.holderIdentity?.startsWith(holderPrefix)) return 0;
  if (witnessed) return lifetimeMs(lease);
  const age = now - Date.parse(lease.spec.renewTime ?? '');
  return Math.max(0, lifetimeMs(lease) - Math.max(0, age)) || 0;
}

/** Runs `work` for each period in which one of Pawl's starters holds the Lease, one at a time. */
export async function whilePawlHoldsLease(
  { client, namespace, log, signal }: LeaseFollower,
  work: (until: AbortSignal) => Promise<void>,
): Promise<void> {
  let period: AbortController | undefined;
  let expiry: NodeJS.Timeout | undefined;
  let wake = (): void => undefined;

  function holdFor(ms: number): void {
    clearTimeout(expiry);
    if (ms > 0 && !signal.aborted) {
      period ??= new AbortController();
      expiry = setTimeout(() => holdFor(0), Math.min(ms, longestTimerMs));
    } else {
      period?.abort();
      period = undefined;
    }
    wake();
  }

  client.watch<Lease>(kinds.Lease, {
    namespace,
    name: leaseName,
    signal,
    changed(lease, previous) {
      if (previous && recordOf(lease) === recordOf(previous)) return;
      holdFor(pawlHoldsForMs(lease, previous !== undefined, Date.now()));
    },
    deleted: () => holdFor(0),
    failed: (error) => log.warn({ error: messageOf(error) }, 'cannot watch the Lease'),
  });
  void aborted(signal).then(() => holdFor(0));

  while (!signal.aborted) {
    if (period) {
      await work(period.signal);
    } else {
      log.info({ lease: `${namespace}/${leaseName}` }, 'not polling until a Pawl starter holds the Lease');
      while (!period && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
    }
  }
}
