import { idOf, isDeleting, kinds } from '../../domain/objects.js';
import type { ObjectRef } from '../../domain/operation.js';
import { claimantOf, claimOf } from '../../domain/webhook/objects.js';
import {
  endpointSliceKind,
  wiringKeys,
  type Configuration,
  type WebhookWiring,
} from '../../domain/webhook/types.js';
import { namesOf } from '../../domain/webhook/wiring.js';
import { removeFinalizers, retryOnConflict } from '../../kube/edits.js';
import type { KubeClient } from '../../kube/types.js';
import { classOf, messageOf } from '../../support/errors.js';
import type { EventRecorder } from '../events.js';
import { assertStillOwner } from '../runtime/ownership.js';
import { readWiring, targetOf, type Clusters } from './survey.js';
import { asWiring, deleteClaimed } from './write.js';

export interface UnwireActivities {
  disconnectWebhook(ref: ObjectRef): Promise<void>;
  deleteWebhookObjects(ref: ObjectRef): Promise<void>;
  removeWiringFinalizer(ref: ObjectRef): Promise<void>;
}

/** A configuration that also holds other parties' webhooks loses only this one. */
async function removeEntry(target: KubeClient, wiring: WebhookWiring): Promise<void> {
  const names = namesOf(wiring);
  const id = idOf(kinds.ValidatingWebhookConfiguration, names.configuration);
  const live = await target.get<Configuration>(id);
  if (!live || claimantOf(live) !== claimOf(wiring)) return;
  const webhooks = live.webhooks?.filter(({ name }) => name !== names.webhook) ?? [];
  if (webhooks.length === 0) return deleteClaimed(target, wiring, [id]);
  const metadata = {
    resourceVersion: live.metadata.resourceVersion,
    annotations: { [wiringKeys.trust]: null },
  };
  await target.patch(id, { metadata, webhooks }, asWiring);
  // An empty apply takes back the label, the claim and the owner.
  await target.apply(id, asWiring);
}

export function createUnwireActivities(clusters: Clusters, events: EventRecorder): UnwireActivities {
  const { controlPlane } = clusters;

  const whileDeleting =
    (act: (wiring: WebhookWiring) => Promise<unknown>) =>
    async (ref: ObjectRef): Promise<void> => {
      const wiring = await readWiring(controlPlane, ref);
      if (!wiring || !isDeleting(wiring)) return;
      await assertStillOwner();
      await act(wiring);
    };

  /** A hosted cluster whose Secret is gone is out of reach for good. One that does not answer is retried. */
  const reachableTarget = (wiring: WebhookWiring): Promise<KubeClient | undefined> =>
    targetOf(clusters, wiring).catch(async (error: unknown) => {
      if (classOf(error) !== 'AccessSecretMissing') throw error;
      const note = `the hosted cluster was left as it is: ${messageOf(error)}`;
      await events.warning(wiring, 'HostedObjectsLeft', note, { reporter: 'pawl', noteLength: 1000 });
      return undefined;
    });

  return {
    disconnectWebhook: whileDeleting(async (wiring) => {
      const target = await reachableTarget(wiring);
      if (!target) return;
      await retryOnConflict(() => removeEntry(target, wiring));
      if (!wiring.spec.hosted) return;
      const { service, namespace } = namesOf(wiring);
      const bridge = [endpointSliceKind, kinds.Service].map((kind) => idOf(kind, service, namespace));
      await deleteClaimed(target, wiring, bridge);
    }),

    deleteWebhookObjects: whileDeleting((wiring) => {
      const { service, servingSecret, authoritySecret, namespace } = namesOf(wiring);
      const secrets = [servingSecret, authoritySecret].map((name) => idOf(kinds.Secret, name, namespace));
      return deleteClaimed(controlPlane, wiring, [idOf(kinds.Service, service, namespace), ...secrets]);
    }),

    removeWiringFinalizer: whileDeleting((wiring) =>
      removeFinalizers(controlPlane, wiring, [wiringKeys.finalizer], asWiring.manager),
    ),
  };
}
