// Why a runtime holds a gated CA rotation up, and how any number of them are told in a bounded space.
import type { Straggler, Stragglers } from './rotation-record.js';

/** What a look at one runtime, and at its certificate on the control plane, showed. */
export interface Sighting {
  hasWatcher: boolean;
  /** The watcher's Secret and every entry of its webhook configuration trust the new CA. */
  trusts: boolean;
  /** Looked at only once certificates have been reissued. */
  certificate?: { isNew: boolean; isRunning: boolean };
}

/** A running Kyma gets past these by itself. Any other cause is a hold, the skip label or an error's class. */
const passing = ['NoWatcher', 'OldBundle', 'OldCertificate', 'NotRestarted', 'NotChecked'] as const;
type Lag = (typeof passing)[number];

export const notChecked: Lag = 'NotChecked';
export const isOnItsWay = ({ why }: Straggler): boolean => passing.some((lag) => lag === why);

/**
 * A kubelet takes its time to show a changed Secret to a running pod, and tells nobody when it has. A pod
 * that started with a certificate of the new CA has the bundle that came with it.
 */
export function lagOf({ hasWatcher, trusts, certificate }: Sighting): Lag | undefined {
  if (!hasWatcher) return 'NoWatcher';
  if (!trusts) return 'OldBundle';
  if (certificate && !certificate.isNew) return 'OldCertificate';
  return certificate && !certificate.isRunning ? 'NotRestarted' : undefined;
}

const mostListed = 100;
const mostNamed = 10;

/** Those that need a person come first. */
export function summarizeStragglers(all: Straggler[], of: number): Stragglers {
  const sorted = all.toSorted(
    (a, b) => Number(isOnItsWay(a)) - Number(isOnItsWay(b)) || (a.kyma < b.kyma ? -1 : 1),
  );
  const counts: Record<string, number> = {};
  for (const { why } of sorted) counts[why] = (counts[why] ?? 0) + 1;
  return { of, counts, listed: sorted.slice(0, mostListed) };
}

export function describeStragglers({ of, counts, listed }: Stragglers): string {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const named = listed.slice(0, mostNamed).map(({ kyma, why }) => `${kyma} (${why})`);
  const causes = Object.entries(counts).map(([why, count]) => `${count} ${why}`);
  const rest = total > named.length ? ` and ${total - named.length} more; in all ${causes.join(', ')}` : '';
  return `${total} of ${of} runtimes: ${named.join(', ')}${rest}`;
}
