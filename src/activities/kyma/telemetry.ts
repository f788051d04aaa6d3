// Lifecycle Manager's counters and Events, laid over the activities that do what its steps did.
import { isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { activitySignal } from '../runner/interceptor.js';
import type { KymaDeps } from './deps.js';

interface Telemetry {
  /** The `requeue_reason` that a failure counts under. */
  reason: string;
  /** The reasons of the Events that a step of a Kyma's deletion leaves. */
  events?: string[];
  /** A failure's Event, and whether it goes on the Manifest that the activity was called for. */
  warning?: { reason: string; onManifest?: boolean };
}

const manifestWarning = (reason: string): Telemetry['warning'] => ({ reason, onManifest: true });

/** By activity name, or by the name of its second argument where that says more. */
const table: Record<string, Telemetry> = {
  adoptKyma: { reason: 'labels_and_finalizers_update' },
  namespace: { reason: 'sync_context_retrieval' },
  crds: { reason: 'crds_sync' },
  pullSecret: { reason: 'image_pull_secret_sync' },
  catalog: { reason: 'module_catalog_sync' },
  syncRuntimeKyma: { reason: 'spec_replacement_from_remote' },
  issueCertificate: { reason: 'skr_webhook_installation' },
  checkCaRotation: { reason: 'skr_webhook_installation' },
  applyWatcherResources: { reason: 'skr_webhook_installation' },
  writeManifest: { reason: 'manifest_reconciliation' },
  pruneModule: { reason: 'manifest_prune_diff' },
  createDefaultResource: { reason: 'manifest_sync_resources' },
  awaitModuleReady: { reason: 'manifest_sync_state' },
  deleteModuleResources: { reason: 'manifest_pre_delete' },
  uninstallModule: { reason: 'manifest_prune_diff' },
  unmanageModule: { reason: 'manifest_unmanaged_update', warning: manifestWarning('UpdateObject') },
  releaseManifest: { reason: 'manifest_reconcile_finished', warning: manifestWarning('PatchObject') },
  reportOrphan: { reason: 'manifest_orphaned', warning: manifestWarning('PatchStatus') },
  markKymaDeleting: {
    reason: 'kyma_status_update_to_deleting',
    events: ['SetKcpKymaStateDeleting'],
    warning: { reason: 'UpdateStatusError' },
  },
  markRuntimeKymaDeleting: { reason: 'status_sync_to_remote', events: ['SetSkrKymaStateDeleting'] },
  deleteManifest: { reason: 'manifest_crs_cleanup', events: ['DeleteManifests'] },
  removeCertificate: { reason: 'skr_webhook_installation', events: ['DeleteCertificateSetup'] },
  removeWatcherResources: { reason: 'skr_webhook_installation', events: ['DeleteSkrWebhookResources'] },
  DeleteSkrModuleTemplateCrd: {
    reason: 'remote_module_catalog_deletion',
    events: ['DeleteSkrModuleTemplateCrd'],
  },
  DeleteSkrModuleReleaseMetaCrd: {
    reason: 'remote_module_catalog_deletion',
    events: ['DeleteSkrModuleReleaseMetaCrd'],
  },
  DeleteSkrKyma: { reason: 'remote_kyma_deletion', events: ['DeleteSkrKyma'] },
  DeleteSkrKymaCrd: { reason: 'remote_kyma_deletion', events: ['DeleteSkrKymaCrd'] },
  releaseKyma: {
    reason: 'manifest_crs_cleanup',
    events: ['DeleteMetrics', 'EnsureManifestDeletion', 'DropKymaFinalizer'],
  },
  releasePurgeFinalizer: { reason: 'kyma_deletion', warning: { reason: 'RemovingPurgeFinalizerFailed' } },
};

const byArgument = new Set(['syncRuntimePart', 'deleteFromRuntime']);

/** For an activity whose parts count under different reasons. */
export const countAs =
  ({ counters }: KymaDeps, reason: string) =>
  (error: unknown): never => {
    if (!activitySignal()?.aborted) counters.requeued(reason, 'unexpected');
    throw error;
  };

type Activity = (ref: ObjectRef, ...rest: unknown[]) => Promise<unknown>;

export function withTelemetry<A extends object>({ store, events, counters }: KymaDeps, activities: A): A {
  const wrap =
    (name: string, activity: Activity): Activity =>
    async (ref, ...rest) => {
      const entry = table[byArgument.has(name) ? String(rest[0]) : name];
      // Read first: the last step takes the Kyma away.
      const kyma = entry?.events && (await store.kyma(ref));
      const deleted = kyma && isDeleting(kyma) ? kyma : undefined;
      try {
        const result = await activity(ref, ...rest);
        if (deleted && entry?.events) {
          counters.requeued(entry.reason, 'intended');
          for (const reason of entry.events) await events.normal(deleted, reason, 'Success');
        }
        return result;
      } catch (error) {
        if (!entry || activitySignal()?.aborted) throw error;
        counters.requeued(entry.reason, 'unexpected');
        if (deleted && entry.events) await events.warning(deleted, entry.events.at(-1) ?? name, error);
        if (entry.warning) {
          const read = entry.warning.onManifest ? store.manifest(ref, String(rest[0])) : store.kyma(ref);
          const object = await read.catch(() => undefined);
          if (object) await events.warning(object, entry.warning.reason, error);
        }
        throw error;
      }
    };
  return Object.fromEntries(
    Object.entries(activities).map(([name, activity]) => [name, wrap(name, activity as Activity)]),
  ) as A;
}
