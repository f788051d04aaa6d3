import { idOf, isDeleting, kinds, secretData } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import {
  bridgeFor,
  configurationFor,
  differs,
  serviceFor,
  withMetadataOf,
} from '../../operations/webhook/rules/objects.js';
import { wiringKeys, type WriteOutcome } from '../../operations/webhook/rules/types.js';
import { certificateSettingsOf, namesOf } from '../../operations/webhook/rules/wiring.js';
import { addFinalizers, retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeObject, Secret } from '../../lib/kube/types.js';
import { createAuthority, issue } from '../../lib/pki/index.js';
import { assertStillOwner } from '../runner/ownership.js';
import { dataOf, saveSecret } from '../watcher/secrets.js';
import { leftoversIn, secretFor } from './assess.js';
import {
  bundleFor,
  encodeBundle,
  isCalled,
  keptAuthority,
  needsLeaf,
  needsTrust,
  publishedBundle,
  switchTime,
  trustAnnotation,
  trustSettlesAt,
  usableAuthority,
} from './certificates.js';
import { readWiring, survey, type Clusters, type Survey } from './survey.js';
import { asWiring, converge, deleteClaimed, terminating } from './write.js';

type Writer = (ref: ObjectRef, generation: number | undefined) => Promise<WriteOutcome>;

export interface WireActivities {
  addWiringFinalizer: Writer;
  ensureWebhookAuthority: Writer;
  publishWebhookTrust: Writer;
  issueWebhookCertificate: Writer;
  applyWebhookService: Writer;
  applyHostedBridge: Writer;
  applyWebhookConfiguration: Writer;
  removeLegacyConfiguration: Writer;
  pruneWebhookRoute: Writer;
}

const present = (...objects: (KubeObject | undefined)[]): KubeObject[] => objects.filter((each) => !!each);

export function createWireActivities(clusters: Clusters): WireActivities {
  const { controlPlane } = clusters;

  /** Each attempt reads afresh, so whoever loses a race adopts what the winner wrote. */
  const writer =
    (write: (found: Survey, now: Date) => Promise<WriteOutcome | void>): Writer =>
    (ref, generation) =>
      retryOnConflict(async () => {
        const wiring = await readWiring(controlPlane, ref);
        if (!wiring || isDeleting(wiring) || wiring.metadata.generation !== generation) return 'outdated';
        const found = await survey(clusters, wiring);
        await assertStillOwner();
        return (await write(found, new Date())) ?? 'done';
      });

  async function store(
    wanted: Secret,
    live: Secret | undefined,
    data: Record<string, string>,
  ): Promise<void> {
    if (live && isDeleting(live)) throw terminating(live);
    const isStored = Object.entries(data).every(([key, value]) => live?.data?.[key] === value);
    if (isStored && !differs(wanted, live)) return;
    await saveSecret(controlPlane, live ? withMetadataOf(wanted, live) : wanted, { data });
  }

  return {
    addWiringFinalizer: writer(async ({ wiring }) => {
      await addFinalizers(controlPlane, wiring, [wiringKeys.finalizer], asWiring.manager);
    }),

    ensureWebhookAuthority: writer(async (found, now) => {
      const { authority: request, keyType } = certificateSettingsOf(found.wiring);
      const authority = keptAuthority(found, now) ?? (await createAuthority({ ...request, keyType }));
      const data = dataOf(authority, bundleFor(found, authority, now));
      await store(secretFor(found, 'authoritySecret'), found.authority, data);
    }),

    // This changes only the CA bundle, so a renewal never has to wait for a backend.
    publishWebhookTrust: writer(async (found, now) => {
      const { wiring, configuration, target } = found;
      const authority = usableAuthority(found, now);
      if (!authority) return 'outdated';
      if (!configuration || !needsTrust(found, authority, now)) return 'done';
      const settledAt =
        trustSettlesAt(found, authority) ??
        new Date(Date.now() + certificateSettingsOf(wiring).trustDelayMs).toISOString();
      const caBundle = encodeBundle(bundleFor(found, authority, now));
      const webhooks = configuration.webhooks?.map((entry) =>
        entry.name === namesOf(wiring).webhook
          ? { ...entry, clientConfig: { ...entry.clientConfig, caBundle } }
          : entry,
      );
      const { resourceVersion } = configuration.metadata;
      const metadata = { resourceVersion, annotations: trustAnnotation(authority, settledAt) };
      await target.patch(configuration, { metadata, webhooks }, asWiring);
      return 'done';
    }),

    issueWebhookCertificate: writer(async (found, now) => {
      const authority = usableAuthority(found, now);
      if (!authority) return 'outdated';
      const wanted = secretFor(found, 'servingSecret');
      if (!needsLeaf(found, authority, now)) {
        return store(wanted, found.serving, secretData({ 'ca.crt': authority.certificate }));
      }
      const notBefore = switchTime(found, authority);
      if (notBefore === undefined) return 'outdated';
      if (notBefore > now.getTime()) return { notBefore: new Date(notBefore).toISOString() };
      const { serving: request, keyType } = certificateSettingsOf(found.wiring);
      const pair = await issue(authority, { ...request, keyType });
      return store(wanted, found.serving, dataOf(pair, authority.certificate));
    }),

    applyWebhookService: writer(async ({ wiring, deployment, service, configuration }) => {
      const wanted = serviceFor(wiring, deployment);
      if (wanted)
        await converge(controlPlane, wanted, service, wiring.spec.hosted ? [] : present(configuration));
    }),

    applyHostedBridge: writer(
      async ({ wiring, target, service, hostedService, slice, configuration, crd }) => {
        if (!service) return 'outdated';
        const bridge = bridgeFor(wiring, service.spec.clusterIP, crd);
        const namespace = idOf(kinds.Namespace, namesOf(wiring).namespace);
        if (!(await target.get(namespace, { metadataOnly: true }))) await target.create(namespace, asWiring);
        await converge(target, bridge.service, hostedService, present(configuration));
        // A slice's address type cannot be changed.
        const isOtherFamily = slice && slice.addressType !== bridge.slice.addressType;
        if (isOtherFamily) await target.delete(slice, { uid: slice.metadata.uid });
        return converge(target, bridge.slice, isOtherFamily ? undefined : slice, present(configuration));
      },
    ),

    applyWebhookConfiguration: writer(async (found, now) => {
      const { wiring, target, configuration, owner } = found;
      const authority = usableAuthority(found, now);
      if (!authority || found.isDisowned) return 'outdated';
      // No API server holds an earlier bundle of a new entry, so its trust is settled at once.
      const settledAt = isCalled(found) ? trustSettlesAt(found, authority) : now.toISOString();
      if (!settledAt) return 'outdated';
      const caBundle = isCalled(found)
        ? publishedBundle(found)
        : encodeBundle(bundleFor(found, authority, now));
      const wanted = configurationFor(wiring, caBundle, owner);
      const annotations = { ...wanted.metadata.annotations, ...trustAnnotation(authority, settledAt) };
      return converge(target, { ...wanted, metadata: { ...wanted.metadata, annotations } }, configuration);
    }),

    removeLegacyConfiguration: writer(async (found) => {
      const { target, legacy } = found;
      if (!legacy) return 'done';
      if (!isCalled(found)) return 'outdated';
      if ((await target.delete(legacy, { uid: legacy.metadata.uid })) !== 'gone') throw terminating(legacy);
      return 'done';
    }),

    pruneWebhookRoute: writer(async (found) => {
      const { hosted, management } = leftoversIn(found);
      const ownWebhooks = present(found.configuration);
      await deleteClaimed(found.target, found.wiring, hosted, ownWebhooks);
      await deleteClaimed(
        controlPlane,
        found.wiring,
        management,
        found.wiring.spec.hosted ? [] : ownWebhooks,
      );
    }),
  };
}
