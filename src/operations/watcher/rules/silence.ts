// When a runtime's watcher counts as silent: its Kyma changed, and no report of that came or can still come.
import type { KubeObject } from '../../../lib/kube/types.js';
import { group, managedBy } from '../../kyma/rules/names.js';
import type { Watcher } from '../../kyma/rules/types.js';
import { convergedOf } from '../../../engine/annotations.js';
import type { Plan } from '../../../engine/operation.js';
import { dateOf } from './certificates.js';
import { managerOf, whyNoWebhook } from './webhooks.js';

/** Annotations on the Kyma. The listener sets `heardAt` and clears `silentSince`, which the sweep sets. */
export const silenceKeys = {
  heardAt: 'pawl.dev/watcher-heard-at',
  silentSince: 'pawl.dev/watcher-silent-since',
} as const;

/** A report comes up to 30 s before its change is stored, and the listener needs a few more seconds. */
const inFlightMs = 40_000;

export const isFlaggedSilent = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[silenceKeys.silentSince] !== undefined;

function reportsKymaSpecs(watcher: Watcher): boolean {
  const { field, resourceToWatch } = watcher.spec;
  return (
    managerOf(watcher) === managedBy.controlPlane &&
    field === 'spec' &&
    [group, '*'].includes(resourceToWatch.group) &&
    ['kymas', '*'].includes(resourceToWatch.resource) &&
    !whyNoWebhook(watcher)
  );
}

/** Since when runtimes have been asked to report edits of their Kymas; undefined if they are not. */
export const reportingSince = (watchers: Watcher[]): Date | undefined =>
  dateOf(
    watchers
      .filter(reportsKymaSpecs)
      .map(({ metadata }) => metadata.creationTimestamp)
      .sort()[0],
  );

/** Returns when the last run ended, if the runtime's Kyma has changed since then without a report. */
export function unreportedSince(
  kyma: KubeObject,
  found: Pick<Plan, 'inputs' | 'specs'>,
  now: Date,
): Date | undefined {
  const converged = convergedOf(kyma);
  const [seen, seenAt] = [converged?.specs?.runtime, dateOf(converged?.at)];
  // If the inputs have changed, as with new credentials, this may be another runtime than the run saw.
  if (!seen || !seenAt || converged?.inputs !== found.inputs || seen === found.specs?.runtime)
    return undefined;
  const heardAt = dateOf(kyma.metadata.annotations?.[silenceKeys.heardAt]);
  // A report that no run has handled yet means that Pawl is behind, not that the watcher is silent.
  const isAccountedFor = heardAt && (heardAt >= seenAt || now.getTime() - heardAt.getTime() < inFlightMs);
  return isAccountedFor ? undefined : seenAt;
}
