import { idOf, isDeleting, isKind, kinds, secretData } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import {
  bridgeFor,
  differs,
  entryIn,
  serviceFor,
  withMetadataOf,
} from '../../operations/webhook/rules/objects.js';
import { wiringKeys, type WriteOutcome } from '../../operations/webhook/rules/types.js';
import { certificateSettingsOf, namesOf } from '../../operations/webhook/rules/wiring.js';
import { reachRecord } from '../../operations/webhook/rules/reach.js';
import { digestOf } from '../../lib/digest.js';
import { addFinalizers, annotate, retryOnConflict } from '../../lib/kube/edits.js';
import type { Secret } from '../../lib/kube/types.js';
import { createAuthority, issue } from '../../lib/pki/index.js';
import { assertStillOwner } from '../runner/ownership.js';
import { dataOf, saveSecret } from '../watcher/secrets.js';
import { leftoversIn, remainingReach, secretFor } from './assess.js';
import { departingIn, hooksOf } from './callers.js';
import { freeWebhook } from './free.js';
import { releaseDefinitions, removeEntry } from './unwire.js';
import {
  bundleFor,
  encodeBundle,
  distrusting,
  keptAuthority,
  needsLeaf,
  switchTime,
  withTrust,
  trustSettlesAt,
  usableAuthority,
} from './certificates.js';
import { readWiring, survey, type Clusters, type Survey } from './survey.js';
import { asWiring, converge, deleteClaimed, notAsWritten, terminating } from './write.js';

type Writer = (ref: ObjectRef, generation: number | undefined) => Promise<WriteOutcome>;

export interface WireActivities {
  freeWebhook: Writer;
  addWiringFinalizer: Writer;
  removeUnwantedWebhooks: Writer;
  ensureWebhookAuthority: Writer;
  publishWebhookTrust: Writer;
  issueWebhookCertificate: Writer;
  applyWebhookService: Writer;
  applyHostedBridge: Writer;
  applyWebhookConfiguration: Writer;
  removeLegacyConfiguration: Writer;
  pruneWebhookRoute: Writer;
}

export function createWireActivities(clusters: Clusters): WireActivities {
  const { controlPlane } = clusters;

  /** Each attempt reads afresh, so whoever loses a race adopts what the winner wrote. */
  const writer =
    (write: (found: Survey, now: Date) => Promise<WriteOutcome | void>): Writer =>
    (ref, generation) =>
      retryOnConflict(async () => {
        const wiring = await readWiring(controlPlane, ref);
        // A deletion changes the generation too.
        if (!wiring || wiring.metadata.generation !== generation) return 'outdated';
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
    async freeWebhook(ref) {
      const wiring = await readWiring(controlPlane, ref);
      if (wiring) await freeWebhook(clusters, wiring);
      return 'done';
    },

    addWiringFinalizer: writer(async (found) => {
      const { wiring } = found;
      await addFinalizers(controlPlane, wiring, [wiringKeys.finalizer], asWiring.manager);
      const reach = { [wiringKeys.reach]: reachRecord(remainingReach(found)) ?? null };
      await annotate(controlPlane, wiring, reach, asWiring.manager);
    }),

    removeUnwantedWebhooks: writer(async (found) => {
      const { roles, definitions } = departingIn(found);
      for (const role of roles) await removeEntry(found.target, found.wiring, role);
      await releaseDefinitions(found.target, found.wiring, definitions);
    }),

    ensureWebhookAuthority: writer(async (found, now) => {
      const { authority: request, keyType } = certificateSettingsOf(found.wiring);
      const authority = keptAuthority(found, now) ?? (await createAuthority({ ...request, keyType }));
      const data = dataOf(authority, bundleFor(found, authority, now));
      await store(secretFor(found, 'authoritySecret'), found.authority, data);
    }),

    // This changes only the CA bundle, so a renewal never has to wait for a backend.
    publishWebhookTrust: writer(async (found, now) => {
      const authority = usableAuthority(found, now);
      if (!authority) return 'outdated';
      const caBundle = encodeBundle(bundleFor(found, authority, now));
      const { trustDelayMs } = certificateSettingsOf(found.wiring);
      for (const caller of distrusting(found, authority, now)) {
        const settledAt =
          trustSettlesAt(caller, authority) ?? new Date(Date.now() + trustDelayMs).toISOString();
        await found.target.replace(withTrust(caller.withBundle(caBundle), authority, settledAt), asWiring);
      }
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

    applyWebhookService: writer(async ({ wiring, deployment, service }) => {
      const wanted = serviceFor(wiring, deployment);
      if (wanted) await converge(controlPlane, wanted, service);
    }),

    applyHostedBridge: writer(async ({ wiring, target, service, hostedService, slice, crd }) => {
      if (!service) return 'outdated';
      const bridge = bridgeFor(wiring, service.spec.clusterIP, crd);
      const namespace = idOf(kinds.Namespace, namesOf(wiring).namespace);
      if (!(await target.get(namespace, { metadataOnly: true }))) await target.create(namespace, asWiring);
      await converge(target, bridge.service, hostedService);
      // A slice's address type cannot be changed.
      const isOtherFamily = slice && slice.addressType !== bridge.slice.addressType;
      if (isOtherFamily) await target.delete(slice, { uid: slice.metadata.uid });
      return converge(target, bridge.slice, isOtherFamily ? undefined : slice);
    }),

    applyWebhookConfiguration: writer(async (found, now) => {
      const { target } = found;
      const authority = usableAuthority(found, now);
      if (!authority) return 'outdated';
      for (const hook of hooksOf(found).filter(({ isPending }) => isPending)) {
        const { caller, live } = hook;
        // No API server holds an earlier bundle of a new caller, so its trust is settled at once.
        const settledAt = caller ? trustSettlesAt(caller, authority) : now.toISOString();
        if (!settledAt) return 'outdated';
        const caBundle = caller?.caBundle ?? encodeBundle(bundleFor(found, authority, now));
        const wanted = withTrust(hook.wanted(caBundle), authority, settledAt);
        if (!isKind(wanted, kinds.CustomResourceDefinition)) await converge(target, wanted, live);
        else if (digestOf((await target.replace(wanted, asWiring)).spec) !== digestOf(wanted.spec))
          throw notAsWritten(wanted);
      }
      return 'done';
    }),

    removeLegacyConfiguration: writer(async (found) => {
      const { target, legacy } = found;
      if (!legacy) return 'done';
      if (!entryIn(found.configuration, namesOf(found.wiring).webhook)) return 'outdated';
      if ((await target.delete(legacy, { uid: legacy.metadata.uid })) !== 'gone') throw terminating(legacy);
      return 'done';
    }),

    pruneWebhookRoute: writer(async (found) => {
      const { hosted, management } = leftoversIn(found);
      await deleteClaimed(found.target, found.wiring, hosted);
      await deleteClaimed(controlPlane, found.wiring, management);
    }),
  };
}
