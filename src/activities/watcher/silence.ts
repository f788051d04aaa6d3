import { setTimeout as sleep } from 'node:timers/promises';
import type { KymaPlan } from '../../operations/kyma/rules/plan.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { timestamp } from '../../lib/kube/objects.js';
import { isFlaggedSilent, silenceKeys, unreportedSince } from '../../operations/watcher/rules/silence.js';
import { annotate, retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { RuntimeWatcher } from './types.js';

const manager = 'pawl';
/** The listener answers a report first, and notes it on the Kyma afterwards. */
const noteDelayMs = 2000;

/** The sweep's share of the silent flag: raises it, and drops one that no report could ever remove. */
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
    // Conditional, so that a report which is noted meanwhile wins.
    const metadata = { annotations, resourceVersion: live.metadata.resourceVersion };
    await controlPlane.patch(live, { metadata }, { manager });
  });
}
