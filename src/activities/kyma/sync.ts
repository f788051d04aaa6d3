import { finalizers, labels, managedBy, managers } from '../../operations/kyma/rules/names.js';
import { restOf, shootDeletedAnnotation, shootDeletionOf } from '../../operations/kyma/rules/rest.js';
import {
  carriesMetadata,
  runtimeKymaId,
  runtimeKymaMetadata,
  runtimeSpecDigest,
} from '../../operations/kyma/rules/runtime-objects.js';
import {
  lastRuntimeSpec,
  problemOf,
  runtimeSpecAnnotation,
  runtimeSpecText,
} from '../../operations/kyma/rules/runtime-spec.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import type { ObjectRef } from '../../engine/operation.js';
import { addFinalizers, annotate, removeFinalizers } from '../../lib/kube/edits.js';
import { hasFinalizer } from '../../lib/kube/objects.js';
import { assertStillOwner } from '../runner/ownership.js';
import type { KymaDeps } from './deps.js';
import type { Parts, SyncedPart } from './parts.js';
import { digestOfCatalog } from '../../operations/kyma/rules/inputs.js';

export interface SyncActivities {
  adoptKyma(ref: ObjectRef): Promise<void>;
  /** `catalog` is the digest of the catalog that was planned from. */
  syncRuntimePart(ref: ObjectRef, part: SyncedPart, catalog?: string): Promise<void>;
  /** False if the runtime's Kyma does not ask for what the plan took it to. */
  syncRuntimeKyma(ref: ObjectRef, specDigest: string): Promise<boolean>;
}

export const createSyncActivities = (
  { controlPlane, store, cached, runtimes, settings, events }: KymaDeps,
  parts: Parts,
): SyncActivities => ({
  async adoptKyma(ref) {
    const kyma = await store.requireKyma(ref);
    const wanted = [finalizers.kyma, ...(settings.purge ? [finalizers.purge] : [])];
    await addFinalizers(controlPlane, kyma, wanted, managers.lifecycle).catch(async (error: unknown) => {
      await events.warning(kyma, settings.purge ? 'SettingPurgeFinalizerFailed' : 'UpdateSpecError', error);
      throw error;
    });
    if (!settings.purge && hasFinalizer(kyma, finalizers.purge))
      await removeFinalizers(controlPlane, kyma, [finalizers.purge], managers.lifecycle);
    if (shootDeletionOf(kyma) && restOf(kyma, await runtimes.secrets(ref, 'server')) !== 'ShootDeleted')
      await annotate(controlPlane, kyma, { [shootDeletedAnnotation]: null }, 'pawl');
    if (kyma.metadata.labels?.[labels.managedBy] !== undefined) return;
    const metadata = { labels: { [labels.managedBy]: managedBy.controlPlane } };
    await controlPlane.patch(kyma, { metadata }, { manager: managers.lifecycle });
  },

  async syncRuntimePart(ref, part, catalog) {
    const kyma = await store.requireKyma(ref);
    const recent = parts.shared(cached.store);
    const isFresh = part === 'catalog' && digestOfCatalog(await recent.catalog()) === catalog;
    await parts.apply(part, kyma, await parts.desired(part, kyma, isFresh ? recent : parts.shared()));
  },

  async syncRuntimeKyma(ref, specDigest) {
    const [kyma] = await Promise.all([store.requireKyma(ref), assertStillOwner()]);
    const { client: runtime } = await runtimes.claim(ref);
    const wanted = runtimeKymaMetadata(kyma, settings.watcherContract);
    const options = { manager: managers.syncContext };
    let live = await runtime.get<Kyma>(runtimeKymaId);
    if (!live) {
      const spec = lastRuntimeSpec(kyma, await store.knownManifests(ref, []));
      // Created, not applied: from here on the spec is its users', and no later apply may take it back.
      live = await runtime.create<Kyma>({ ...wanted, spec }, options);
      await events.normal(kyma, 'RemoteInstallation', 'Kyma was installed to SKR');
    } else if (!carriesMetadata(live, wanted)) {
      // With the UID, one that has just been deleted is not made again with no modules.
      const metadata = { ...wanted.metadata, uid: live.metadata.uid };
      await runtime.apply({ ...wanted, metadata }, options).catch(async (error: unknown) => {
        await events.warning(kyma, 'MetadataSynchronization', error);
        throw error;
      });
    }
    if (!problemOf(live.spec))
      await annotate(controlPlane, kyma, { [runtimeSpecAnnotation]: runtimeSpecText(live.spec) }, 'pawl');
    return runtimeSpecDigest(live) === specDigest;
  },
});
