import { hasFinalizer, idOf, isDeleting, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { claimantOf, claimOf } from '../../operations/webhook/rules/objects.js';
import {
  wiringKeys,
  type Configuration,
  type Definition,
  type Role,
  type WebhookWiring,
} from '../../operations/webhook/rules/types.js';
import { configurationIdOf, entryNameOf, namesOf, roles } from '../../operations/webhook/rules/wiring.js';
import { callsBackend, dependsOnBackend, released } from '../../operations/webhook/rules/conversion.js';
import { reachOf } from '../../operations/webhook/rules/reach.js';
import { removeFinalizers, retryOnConflict } from '../../lib/kube/edits.js';
import { isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient, ObjectId } from '../../lib/kube/types.js';
import { classOf, messageOf } from '../../lib/errors.js';
import type { EventRecorder } from '../runner/events.js';
import { assertStillOwner } from '../runner/ownership.js';
import { readConfiguration, readDefinitions, readWiring, targetOf, type Clusters } from './survey.js';
import { asWiring, deleteClaimed } from './write.js';

export interface UnwireActivities {
  disconnectWebhook(ref: ObjectRef): Promise<void>;
  deleteWebhookObjects(ref: ObjectRef): Promise<void>;
  removeWiringFinalizer(ref: ObjectRef): Promise<void>;
}

/** A configuration that also holds other parties' webhooks loses only this one. */
export async function removeEntry(target: KubeClient, wiring: WebhookWiring, role: Role): Promise<void> {
  const id = configurationIdOf(wiring, role);
  const live = await readConfiguration(target, wiring, role);
  if (!live || claimantOf(live) !== claimOf(wiring)) return;
  const webhooks = live.webhooks?.filter(({ name }) => name !== entryNameOf(wiring, role)) ?? [];
  if (webhooks.length === 0) return deleteClaimed(target, wiring, [id]);
  const metadata = {
    resourceVersion: live.metadata.resourceVersion,
    annotations: { [wiringKeys.trust]: null },
  };
  await target.patch(id, { metadata, webhooks }, asWiring);
  // An empty apply removes the wiring's label, claim annotation and owner reference.
  await target.apply(id, asWiring);
}

export async function releaseDefinitions(
  target: KubeClient,
  wiring: WebhookWiring,
  definitions: Definition[],
): Promise<void> {
  for (const crd of definitions)
    if (claimantOf(crd) === claimOf(wiring)) await target.replace(released(wiring, crd), asWiring);
}

/** Whether a deleted wiring has a CRD whose objects cannot be read without it. */
export async function isStillNeeded(clusters: Clusters, wiring: WebhookWiring): Promise<boolean> {
  if (reachOf(wiring).definitions.length === 0 || !hasFinalizer(wiring, wiringKeys.finalizer)) return false;
  const target = await targetOf(clusters, wiring).catch((error: unknown) => {
    // The steps deal with a hosted cluster that is out of reach for good.
    if (classOf(error) !== 'AccessSecretMissing' && !isForbidden(error)) throw error;
  });
  const definitions = target ? await readDefinitions(target, wiring) : [];
  return definitions.some((crd) => claimantOf(crd) === claimOf(wiring) && dependsOnBackend(wiring, crd));
}

/** Whether anything still calls the backend, as when an adoption stopped before claiming it. */
async function isStillCalled(target: KubeClient, wiring: WebhookWiring): Promise<boolean> {
  const { webhook, service, namespace } = namesOf(wiring);
  const { legacyConfiguration: legacy } = wiring.spec;
  const configurations = await Promise.all([
    ...roles.map((role) => readConfiguration(target, wiring, role)),
    legacy ? target.get<Configuration>(idOf(kinds.ValidatingWebhookConfiguration, legacy)) : undefined,
  ]);
  const calls = (live: Configuration | undefined): boolean | undefined =>
    live?.webhooks?.some(
      ({ name: entry, clientConfig: { service: called } }) =>
        (called?.name === service && called.namespace === namespace) ||
        (entry === webhook && !claimantOf(live)),
    );
  return (
    configurations.some(calls) ||
    (await readDefinitions(target, wiring)).some((crd) => callsBackend(wiring, crd))
  );
}

/** Removes the wiring's label, claim and owner reference, so that its objects survive its deletion. */
async function handBack(client: KubeClient, wiring: WebhookWiring, ids: ObjectId[]): Promise<void> {
  const without = (entries: Record<string, string> | undefined, key: string): Record<string, string> =>
    Object.fromEntries(Object.entries(entries ?? {}).filter(([each]) => each !== key));
  for (const id of ids) {
    await retryOnConflict(async () => {
      const live = await client.get(id);
      if (!live || claimantOf(live) !== claimOf(wiring)) return;
      const metadata = {
        ...live.metadata,
        labels: without(live.metadata.labels, wiringKeys.wired),
        annotations: without(live.metadata.annotations, wiringKeys.claim),
        ownerReferences: live.metadata.ownerReferences?.filter(({ uid }) => uid !== wiring.metadata.uid),
      };
      await client.replace({ ...live, metadata }, asWiring);
    });
  }
}

function managementObjectsOf(wiring: WebhookWiring): ObjectId[] {
  const { service, servingSecret, authoritySecret, namespace } = namesOf(wiring);
  const secrets = [servingSecret, authoritySecret].map((name) => idOf(kinds.Secret, name, namespace));
  return [idOf(kinds.Service, service, namespace), ...secrets];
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

  /** Whether Pawl lost its rights because the namespace is being deleted, which deletes the objects too. */
  async function isLostWithNamespace(wiring: WebhookWiring, error: unknown): Promise<boolean> {
    if (!isForbidden(error)) return false;
    const id = idOf(kinds.Namespace, namesOf(wiring).namespace);
    const namespace = await controlPlane.get(id, { metadataOnly: true });
    return !!namespace && isDeleting(namespace);
  }

  const unlessLostWithNamespace = (wiring: WebhookWiring, work: Promise<void>): Promise<void> =>
    work.catch(async (error: unknown) => {
      if (!(await isLostWithNamespace(wiring, error))) throw error;
    });

  /** A hosted cluster whose Secret is gone is out of reach for good. One that does not answer is retried. */
  const reachableTarget = (wiring: WebhookWiring): Promise<KubeClient | undefined> =>
    targetOf(clusters, wiring).catch(async (error: unknown) => {
      if (classOf(error) !== 'AccessSecretMissing' && !(await isLostWithNamespace(wiring, error)))
        throw error;
      const note = `the hosted cluster was left as it is: ${messageOf(error)}`;
      await events.warning(wiring, 'HostedObjectsLeft', note, { reporter: 'pawl', noteLength: 1000 });
      return undefined;
    });

  return {
    disconnectWebhook: whileDeleting(async (wiring) => {
      const target = await reachableTarget(wiring);
      const keep = (): Promise<void> =>
        unlessLostWithNamespace(wiring, handBack(controlPlane, wiring, managementObjectsOf(wiring)));
      // Its CRDs may still convert through the backend.
      if (!target) return reachOf(wiring).definitions.length > 0 ? keep() : undefined;
      await retryOnConflict(async () => {
        for (const role of roles) await removeEntry(target, wiring, role);
        const idle = (await readDefinitions(target, wiring)).filter((crd) => !dependsOnBackend(wiring, crd));
        await releaseDefinitions(target, wiring, idle);
      });
      const { service, namespace } = namesOf(wiring);
      const bridgeKinds = wiring.spec.hosted ? [kinds.EndpointSlice, kinds.Service] : [];
      const bridge = bridgeKinds.map((kind) => idOf(kind, service, namespace));
      if (!(await isStillCalled(target, wiring))) return deleteClaimed(target, wiring, bridge);
      await handBack(target, wiring, bridge);
      return keep();
    }),

    deleteWebhookObjects: whileDeleting((wiring) =>
      unlessLostWithNamespace(wiring, deleteClaimed(controlPlane, wiring, managementObjectsOf(wiring))),
    ),

    removeWiringFinalizer: whileDeleting((wiring) =>
      removeFinalizers(controlPlane, wiring, [wiringKeys.finalizer], asWiring.manager),
    ),
  };
}
