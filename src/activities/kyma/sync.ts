import { finalizers, labels, managedBy, managers } from '../../domain/kyma/names.js';
import {
  carriesMetadata,
  runtimeKymaId,
  runtimeKymaMetadata,
  wishesDigest,
} from '../../domain/kyma/runtime-objects.js';
import type { Kyma } from '../../domain/kyma/types.js';
import type { ObjectRef } from '../../domain/operation.js';
import { addFinalizers, removeFinalizers } from '../../kube/edits.js';
import { assertStillOwner } from '../runtime/ownership.js';
import type { KymaDeps } from './deps.js';
import type { Parts, SyncedPart } from './parts.js';

export interface SyncActivities {
  adoptKyma(ref: ObjectRef): Promise<void>;
  syncRuntimePart(ref: ObjectRef, part: SyncedPart): Promise<void>;
  /** False if the runtime's Kyma does not ask for what the plan took it to. */
  syncRuntimeKyma(ref: ObjectRef, wishes: string): Promise<boolean>;
}

export const createSyncActivities = (
  { controlPlane, store, runtimes, settings, events }: KymaDeps,
  parts: Parts,
): SyncActivities => ({
  async adoptKyma(ref) {
    const kyma = await store.requireKyma(ref);
    const wanted = [finalizers.kyma, ...(settings.purge ? [finalizers.purge] : [])];
    await addFinalizers(controlPlane, kyma, wanted, managers.lifecycle).catch(async (error: unknown) => {
      await events.warning(kyma, settings.purge ? 'SettingPurgeFinalizerFailed' : 'UpdateSpecError', error);
      throw error;
    });
    if (!settings.purge) await removeFinalizers(controlPlane, kyma, [finalizers.purge], managers.lifecycle);
    if (kyma.metadata.labels?.[labels.managedBy] !== undefined) return;
    const metadata = { labels: { [labels.managedBy]: managedBy.controlPlane } };
    await controlPlane.patch(kyma, { metadata }, { manager: managers.lifecycle });
  },

  async syncRuntimePart(ref, part) {
    const [kyma, runtime] = await Promise.all([store.requireKyma(ref), runtimes.require(ref)]);
    await parts.apply(part, kyma, await parts.desired(part, kyma, parts.shared()), runtime);
  },

  async syncRuntimeKyma(ref, wishes) {
    const [kyma, runtime] = await Promise.all([
      store.requireKyma(ref),
      runtimes.require(ref),
      assertStillOwner(),
    ]);
    const wanted = runtimeKymaMetadata(kyma, settings.watcherContract);
    const options = { manager: managers.syncContext };
    let live = await runtime.get<Kyma>(runtimeKymaId);
    if (!live) {
      // Created, not applied: from here on the spec is its users', and no later apply may take it back.
      live = await runtime.create<Kyma>({ ...wanted, spec: kyma.spec }, options);
      await events.normal(kyma, 'RemoteInstallation', 'Kyma was installed to SKR');
    } else if (!carriesMetadata(live, wanted)) {
      await runtime.apply(wanted, options).catch(async (error: unknown) => {
        await events.warning(kyma, 'MetadataSynchronization', error);
        throw error;
      });
    }
    return wishesDigest(live) === wishes;
  },
});
