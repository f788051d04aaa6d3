import { finalizers, managers } from '../../operations/kyma/rules/names.js';
import { type Crd, isPurged, withoutSchemas } from '../../operations/kyma/rules/purge.js';
import { runtimeKymaId, syncedCrds } from '../../operations/kyma/rules/runtime-objects.js';
import { runtimeRecordId } from '../../operations/kyma/rules/runtime-record.js';
import { deletingNote } from '../../operations/kyma/rules/status.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { isDeleting, kinds, timestamp } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { deleteInWaves } from '../../lib/kube/apply/index.js';
import { removeFinalizers } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, ObjectId } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import type { KymaDeps } from './deps.js';
import { noteKept } from './kept.js';
import { isCatalogCopy, pruneCatalog } from './parts.js';
import { writeKymaStatus } from './report.js';

const runtimeTargets = {
  DeleteSkrModuleTemplateCrd: syncedCrds.template,
  DeleteSkrModuleReleaseMetaCrd: syncedCrds.meta,
  DeleteSkrKyma: runtimeKymaId,
  DeleteSkrKymaCrd: syncedCrds.kyma,
  DeleteRuntimeRecord: runtimeRecordId,
};

export type RuntimeTarget = keyof typeof runtimeTargets;

export interface DeletionActivities {
  markKymaDeleting(ref: ObjectRef): Promise<void>;
  markRuntimeKymaDeleting(ref: ObjectRef): Promise<void>;
  /** Returns the object's ID if its deletion has not finished yet. */
  deleteFromRuntime(ref: ObjectRef, target: RuntimeTarget): Promise<ObjectId | undefined>;
  releaseKyma(ref: ObjectRef): Promise<void>;
  purgeRuntime(ref: ObjectRef): Promise<void>;
  releasePurgeFinalizer(ref: ObjectRef): Promise<void>;
}

async function clearFinalizers(runtime: KubeClient, { spec }: Crd): Promise<void> {
  const served = spec.versions.filter((version) => version.served);
  const version = served.find(({ storage }) => storage) ?? served[0];
  if (!version) return;
  const kind = { apiVersion: `${spec.group}/${version.name}`, kind: spec.names.kind };
  const objects = (await runtime.list(kind, { metadataOnly: true }).catch(ignoreAbsent)) ?? [];
  const held = objects.filter(({ metadata }) => metadata.finalizers?.length);
  if (held.length > 0) await assertStillOwner();
  await mapLimited(held, 8, (object) => removeFinalizers(runtime, object, 'all', managers.lifecycle));
}

export function createDeletionActivities(deps: KymaDeps): DeletionActivities {
  const { controlPlane, store, runtimes, settings, events, counters } = deps;

  /** Returns the Kyma only if it is being deleted. A workflow reset must not touch a recreated Kyma. */
  async function deletingKyma(ref: ObjectRef): Promise<Kyma | undefined> {
    const [kyma] = await Promise.all([store.kyma(ref), assertStillOwner()]);
    return kyma && isDeleting(kyma) ? kyma : undefined;
  }

  const deleting = (operation: string): Kyma['status'] => ({
    state: 'Deleting',
    lastOperation: { operation, lastUpdateTime: timestamp(new Date()) },
  });

  async function purgeStep(kyma: Kyma, errReason: string, work: () => Promise<unknown>): Promise<void> {
    try {
      await work();
      counters.purgeRecovered(kyma, errReason);
    } catch (error) {
      counters.purgeFailed(kyma, errReason);
      throw error;
    }
  }

  return {
    async markKymaDeleting(ref) {
      const kyma = await deletingKyma(ref);
      if (!kyma || kyma.status?.state === 'Deleting') return;
      await writeKymaStatus(deps, kyma, { ...kyma.status, ...deleting(deletingNote) });
      counters.requeued('kyma_deletion', 'intended');
    },

    async markRuntimeKymaDeleting(ref) {
      const runtime = (await deletingKyma(ref)) && (await runtimes.find(ref))?.client;
      const live = await runtime?.get<Kyma>(runtimeKymaId);
      if (!runtime || !live || live.status?.state === 'Deleting') return;
      const options = { manager: managers.operator, subresource: 'status' };
      await runtime
        .patch(live, { status: deleting('.status.State set to Deleting') }, options)
        .catch(ignoreAbsent);
    },

    async deleteFromRuntime(ref, target) {
      const runtime = (await deletingKyma(ref)) && (await runtimes.find(ref));
      if (!runtime || runtime.standing === 'shared') return undefined;
      const { left, kept } = await deleteInWaves(runtime.client, [runtimeTargets[target]], {
        created: isCatalogCopy,
      });
      await noteKept(deps, ref, 'catalog', kept);
      // The CRD was kept for users' own templates, so Pawl's copies must be deleted separately.
      if (kept.length > 0) await pruneCatalog(runtime.client, []);
      return left[0];
    },

    async releaseKyma(ref) {
      const kyma = await deletingKyma(ref);
      if (!kyma) return;
      const left = (await store.everyManifest(ref)).map(({ metadata }) => metadata.name);
      if (left.length > 0)
        throw new PawlError('ManifestsLeft', `Manifests are still there: ${left.join(', ')}`);
      const released = await removeFinalizers(controlPlane, kyma, [finalizers.kyma], managers.operator);
      const ours: string[] = [finalizers.kyma, finalizers.purge, 'foregroundDeletion'];
      const foreign = released?.metadata.finalizers?.filter((finalizer) => !ours.includes(finalizer)) ?? [];
      if (foreign.length > 0)
        await events.warning(kyma, 'KymaDeletionStuck', `finalizers remain: ${foreign.join(', ')}`);
    },

    async purgeRuntime(ref) {
      const kyma = await deletingKyma(ref);
      const skip = settings.purge?.skip;
      if (!kyma || !skip) return;
      const startedAt = Date.now();
      counters.purgeStarted();
      await purgeStep(kyma, 'CleanupError', async () => {
        const runtime = (await runtimes.find(ref))?.client;
        if (!runtime) return;
        const crds = (
          await runtime.list<Crd>(kinds.CustomResourceDefinition, { keep: withoutSchemas })
        ).filter((crd) => isPurged(crd, skip));
        // One kind whose webhook is dead must not keep the others from being purged.
        const errors: unknown[] = [];
        await mapLimited(crds, 4, (crd) =>
          clearFinalizers(runtime, crd).catch((error: unknown) => errors.push(error)),
        );
        if (errors.length > 0) throw errors[0];
      });
      counters.purgeTook((Date.now() - startedAt) / 1000);
    },

    async releasePurgeFinalizer(ref) {
      const kyma = await deletingKyma(ref);
      if (!kyma) return;
      await purgeStep(kyma, 'PurgeFinalizerRemovalError', () =>
        removeFinalizers(controlPlane, kyma, [finalizers.purge], managers.lifecycle),
      );
    },
  };
}
