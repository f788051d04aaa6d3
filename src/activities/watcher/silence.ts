import { setTimeout as sleep } from 'node:timers/promises';
import type { KymaPlan } from '../../operations/kyma/rules/plan.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { timestamp } from '../../lib/kube/objects.js';
import { isFlaggedSilent, silenceKeys, unreportedSince } from '../../operations/watcher/rules/silence.js';
import { annotate, retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { RuntimeWatcher } from './types.js';

const manager = 'pawl';
/** The listener answers a report before it annotates the Kyma, so allow it this long to do that. */
const noteDelayMs = 2000;

/** Flags a Kyma whose watcher is silent. Clears the flag if the runtime is no longer meant to report. */
export async function checkForSilence(
  { controlPlane, watcher }: { controlPlane: KubeClient; watcher?: RuntimeWatcher },
  kyma: Kyma,
  plan: KymaPlan,
): Promise<void> {
  if (plan.unannotated) return;
  const since = unreportedSince(kyma, plan, new Date());
  if (!since && !isFlaggedSilent(kyma)) return;
  const reportingSince = plan.syncs ? await watcher?.reportingSince() : undefined;
  if (isFlaggedSilent(kyma)) {
    if (!reportingSince) await annotate(controlPlane, kyma, { [silenceKeys.silentSince]: null }, manager);
    return;
  }
  if (!since || !reportingSince || reportingSince > since) return;

  await sleep(noteDelayMs);
  await retryOnConflict(async () => {
    const live = await controlPlane.get(kyma, { metadataOnly: true });
    if (!live || isFlaggedSilent(live) || !unreportedSince(live, plan, new Date())) return;
    const annotations = { [silenceKeys.silentSince]: timestamp(new Date()) };
    // The resourceVersion makes this fail if a report is recorded in the meantime.
    const metadata = { annotations, resourceVersion: live.metadata.resourceVersion };
    await controlPlane.patch(live, { metadata }, { manager });
  });
}
