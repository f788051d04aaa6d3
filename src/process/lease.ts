import { holderPrefix, type Lease, leaseNameOf, lifetimeMs } from '../engine/lease.js';
import { kinds } from '../lib/kube/objects.js';
import type { KubeClient } from '../lib/kube/types.js';
import { messageOf } from '../lib/errors.js';
import type { Logger } from '../lib/log.js';
import { aborted, longestTimerMs } from '../lib/timing.js';

/** Differs after each renewal. */
export const recordOf = (lease: Lease | undefined): string => JSON.stringify(lease?.spec ?? null);

export interface LeaseFollower {
  client: KubeClient;
  namespace: string;
  shard?: string;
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

interface WorkerSettings extends LeaseFollower {
  /** Whether to work under a leader of this setup. It is asked at each renewal. */
  worksFor(setup: string): Promise<boolean>;
}

/** Runs `work` for each period in which one of Pawl's starters holds the Lease, one at a time. */
export async function whilePawlHoldsLease(
  { client, namespace, shard, log, signal, worksFor }: WorkerSettings,
  work: (until: AbortSignal) => Promise<void>,
): Promise<void> {
  let period: AbortController | undefined;
  let expiry: NodeJS.Timeout | undefined;
  let holder: string | undefined;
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

  async function follow(seen: string | undefined, ms: number): Promise<void> {
    holder = seen;
    // The first release's starters name no setup.
    const setup = ms > 0 && seen?.split('/')[1];
    // A question that fails changes nothing, and the next renewal asks again.
    const isWanted = setup ? await worksFor(setup).catch(() => !!period) : true;
    if (holder === seen) holdFor(isWanted ? ms : 0);
  }

  client.watch<Lease>(kinds.Lease, {
    namespace,
    name: leaseNameOf(shard),
    signal,
    changed(lease, previous) {
      if (previous && recordOf(lease) === recordOf(previous)) return;
      void follow(lease.spec?.holderIdentity, pawlHoldsForMs(lease, previous !== undefined, Date.now()));
    },
    deleted: () => void follow(undefined, 0),
    failed: (error) => log.warn({ error: messageOf(error) }, 'cannot watch the Lease'),
  });
  void aborted(signal).then(() => holdFor(0));

  while (!signal.aborted) {
    if (period) {
      await work(period.signal);
    } else {
      log.info(
        { lease: `${namespace}/${leaseNameOf(shard)}` },
        'not polling until a Pawl starter that needs this worker holds the Lease',
      );
      while (!period && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve));
    }
  }
}
