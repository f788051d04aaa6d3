import { audienceDenial, mandatoryModules, restrictionDenial } from '../../operations/kyma/rules/catalog.js';
import { recordOf, releaseSpecOf } from '../../operations/kyma/rules/inventory.js';
import { desiredManifest, moduleNameOf, releaseAnnotation } from '../../operations/kyma/rules/manifest.js';
import { waitingForReadiness } from '../../operations/kyma/rules/module-status.js';
import { labels, managers } from '../../operations/kyma/rules/names.js';
import type { ReleaseTarget } from '../../operations/kyma/rules/plan.js';
import { servingLabelsOf } from '../../operations/kyma/rules/serving.js';
import type { Kyma, Manifest, ModuleTemplate } from '../../operations/kyma/rules/types.js';
import { idOf, isDeleting, timestamp } from '../../lib/kube/objects.js';
import { type ObjectRef, stalePlan } from '../../engine/operation.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import { contentOf, pulledFor } from './content.js';
import type { KymaDeps } from './deps.js';
import { assertPermitted } from './permit.js';
import type { KymaStore } from './store.js';

/**
 * The Lifecycle Manager of 2024 applied Manifests under the Kyma's `managed-by` value. Until that manager
 * lets go, a field that only its release had would outlive every upgrade.
 */
async function retireEarlierManager(client: KubeClient, kyma: Kyma, manifest: Manifest): Promise<void> {
  const manager = kyma.metadata.labels?.[labels.managedBy] ?? managers.lifecycle;
  const { name, namespace, uid, managedFields } = manifest.metadata;
  const applied = managedFields?.some((entry) => entry.manager === manager && entry.operation === 'Apply');
  if (manager === managers.lifecycle || !applied) return;
  await client.apply({ ...idOf(manifest, name), metadata: { name, namespace, uid } }, { manager });
}

/** A source that is deleted waits only for the Manifests that exist, so none may be made behind it. */
async function assertStillMandatory({ store }: KymaDeps, module: string): Promise<void> {
  if (mandatoryModules(await store.catalog()).sources.some((source) => source.module === module)) return;
  throw stalePlan(`${module} is no longer mandatory`);
}

/** The plan's catalog and labels may be older than the runtime's request for the module. */
async function assertStillAllowed(
  { store, settings }: KymaDeps,
  kyma: Kyma,
  module: string,
  template: ModuleTemplate,
): Promise<void> {
  const meta = await store.meta(module, kyma.metadata.namespace ?? '');
  const restriction = meta && restrictionDenial(meta, kyma, settings.restrictedModules);
  if (restriction === undefined && !audienceDenial(template, kyma)) return;
  throw stalePlan(`${module} is no longer allowed for this Kyma`);
}

/** Once the Manifest names another release, nothing else would say which one runs, or how to repair it. */
async function recordRunning(store: KymaStore, manifest: Manifest): Promise<void> {
  const { version, install } = manifest.spec;
  const layer = install.source.ref;
  const record = recordOf(manifest);
  const fromLifecycleManager =
    !manifest.metadata.annotations?.[releaseAnnotation] && manifest.status?.synced?.length;
  if (fromLifecycleManager || (record?.layer === layer && !record.running))
    await store.record(manifest, {
      ...(fromLifecycleManager && { version, layer }),
      running: releaseSpecOf(manifest.spec),
    });
}

/** Pulls a release's descriptor and makes the module's Manifest say what it does. */
export async function writeRelease(
  deps: KymaDeps,
  ref: ObjectRef,
  target: ReleaseTarget,
): Promise<Manifest | undefined> {
  const { controlPlane, store, settings } = deps;
  const pulled = await pulledFor(deps.sources, target);
  const [kyma, live, gate] = await Promise.all([
    store.requireKyma(ref),
    store.manifest(ref, target.manifest),
    store.gate(),
    assertStillOwner(),
  ]);
  const { template, content: release } = await contentOf(deps, target, { live, gate, pulled });
  if (!live && (!target.create || isDeleting(kyma))) return undefined;
  if (
    live &&
    (moduleNameOf(live) !== target.module || live.metadata.labels?.[labels.kymaName] !== ref.name)
  ) {
    const cause = `Manifest ${target.manifest} belongs to module ${moduleNameOf(live)}; names are cut at 62 characters`;
    throw new PawlError('NameClash', `${cause}, so the Kyma needs a shorter one`, { retryable: false });
  }
  if (target.channel) await assertStillAllowed(deps, kyma, target.module, template);
  else if (!live) await assertStillMandatory(deps, target.module);
  // A legacy template may have been overwritten with another version since the plan.
  assertPermitted(gate, kyma, target.legacy ? { ...target, version: release.version } : target, live);

  if (live) await recordRunning(store, live);
  if (live?.status?.state === 'Ready' && live.spec.install.source.ref !== release.source.ref) {
    // First, so that the new version is never seen beside the old one's Ready.
    const lastOperation = { operation: waitingForReadiness, lastUpdateTime: timestamp(new Date()) };
    await store.patchStatus(live, { state: 'Processing', lastOperation });
  }
  const desired = desiredManifest(kyma, target, template, release, settings);
  Object.assign(desired.metadata.labels ?? {}, servingLabelsOf(kyma, live, settings.shard));
  // With the UID, a Manifest that has just gone is not made again.
  desired.metadata.uid = live?.metadata.uid;
  const written = await controlPlane.apply<Manifest>(desired, { manager: managers.lifecycle });
  await retireEarlierManager(controlPlane, kyma, written);
  return store.record(written, {});
}

/** For a Manifest whose objects are not to be applied with the write. */
export async function writeManifest(deps: KymaDeps, ref: ObjectRef, target: ReleaseTarget): Promise<void> {
  await writeRelease(deps, ref, target);
}
