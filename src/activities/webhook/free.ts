// Takes a webhook out of the way before anything else is written, even Pawl's marks on the wiring. It needs
// no certificate, no backend and no valid spec, and no webhook can refuse it.
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { describe } from '../../lib/kube/objects.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { withExemptions } from '../../operations/webhook/rules/exemptions.js';
import { claimantOf, claimOf, entryIn } from '../../operations/webhook/rules/objects.js';
import type { Configuration, WebhookWiring } from '../../operations/webhook/rules/types.js';
import { admissionOf, entryNameOf, roles } from '../../operations/webhook/rules/wiring.js';
import { assertStillOwner } from '../runner/ownership.js';
import { type Clusters, readConfiguration, readOthers, targetOf } from './survey.js';
import { asWiring } from './write.js';

/** The wiring's configurations that are in the way, as they should be. */
async function freed(
  clusters: Clusters,
  target: KubeClient,
  wiring: WebhookWiring,
): Promise<Configuration[]> {
  const changed: Configuration[] = [];
  for (const role of roles) {
    const live = await readConfiguration(target, wiring, role);
    const entry = entryIn(live, entryNameOf(wiring, role));
    if (!live || !entry || (claimantOf(live) ?? claimOf(wiring)) !== claimOf(wiring)) continue;
    const admission = admissionOf(wiring, role);
    const ignores = !!admission && admission.failurePolicy !== 'Fail';
    const relaxed = ignores ? { ...entry, failurePolicy: 'Ignore' as const } : entry;
    const wanted = withExemptions(relaxed, live, wiring, await readOthers(clusters, [relaxed]));
    if (digestOf(wanted) !== digestOf(entry))
      changed.push({ ...live, webhooks: live.webhooks?.map((each) => (each === entry ? wanted : each)) });
  }
  return changed;
}

export const isInTheWay = async (clusters: Clusters, wiring: WebhookWiring): Promise<boolean> =>
  (await freed(clusters, await targetOf(clusters, wiring), wiring)).length > 0;

export const freeWebhook = (clusters: Clusters, wiring: WebhookWiring): Promise<void> =>
  retryOnConflict(async () => {
    const target = await targetOf(clusters, wiring);
    for (const wanted of await freed(clusters, target, wiring)) {
      await assertStillOwner();
      const stored = await target.replace(wanted, asWiring);
      if (digestOf(stored.webhooks) === digestOf(wanted.webhooks)) continue;
      throw new PawlError(
        'Rejected',
        `${describe(wanted)} lost its match conditions, which need Kubernetes 1.28`,
      );
    }
  });
