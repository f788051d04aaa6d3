// Explains why a runtime holds up a gated CA rotation, and summarizes any number of them in bounded space.
import type { Straggler, Stragglers } from './rotation-record.js';

/** The result of checking one runtime and its certificate on the control plane. */
export interface RuntimeEvidence {
  hasWatcher: boolean;
  /** The watcher's Secret and every entry of its webhook configuration trust the new CA. */
  trusts: boolean;
  /** Checked only once certificates have been reissued. */
  certificate?: { isNew: boolean; isRunning: boolean };
}

/** These causes clear by themselves. Any other is a hold, the skip label or an error's class. */
const passing = ['NoWatcher', 'OldBundle', 'OldCertificate', 'NotRestarted', 'NotChecked'] as const;
type Lag = (typeof passing)[number];

export const notChecked: Lag = 'NotChecked';
export const isOnItsWay = ({ why }: Straggler): boolean => passing.some((lag) => lag === why);

/**
 * Returns what a runtime still lacks. A kubelet updates a mounted Secret late and reports nothing, so only a
 * pod that started with a certificate of the new CA is known to have the new bundle.
 */
export function lagOf({ hasWatcher, trusts, certificate }: RuntimeEvidence): Lag | undefined {
  if (!hasWatcher) return 'NoWatcher';
  if (!trusts) return 'OldBundle';
  if (certificate && !certificate.isNew) return 'OldCertificate';
  return certificate && !certificate.isRunning ? 'NotRestarted' : undefined;
}

const mostListed = 100;
const mostNamed = 10;

/** Counts the stragglers by cause and lists the first few, starting with those that need a person. */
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
