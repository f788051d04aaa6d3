import { recordOf } from '../../domain/kyma/inventory.js';
import { desiredManifest } from '../../domain/kyma/manifest.js';
import { waitingForReadiness } from '../../domain/kyma/module-status.js';
import { managers } from '../../domain/kyma/names.js';
import type { ReleaseTarget } from '../../domain/kyma/plan.js';
import type { Manifest, ModuleTemplate } from '../../domain/kyma/types.js';
import { isDeleting, timestamp } from '../../domain/objects.js';
import type { ObjectRef } from '../../domain/operation.js';
import { withContext } from '../../support/errors.js';
import type { ModuleRelease, ModuleSources } from '../modules/types.js';
import { assertStillOwner } from '../runtime/ownership.js';
import type { KymaDeps } from './deps.js';

async function describeRelease(
  sources: ModuleSources,
  target: ReleaseTarget,
  template: ModuleTemplate,
): Promise<ModuleRelease> {
  const { legacy, componentName, version, fresh } = target;
  try {
    return legacy
      ? sources.describeLegacy(template)
      : await sources.describe(componentName, version, { fresh });
  } catch (error) {
    throw withContext('failed to get descriptor', error);
  }
}

/** Pulls a release's descriptor and makes the module's Manifest say what it does. */
export async function writeManifest(deps: KymaDeps, ref: ObjectRef, target: ReleaseTarget): Promise<void> {
  const { controlPlane, store, sources, settings } = deps;
  const [kyma, template] = await Promise.all([store.requireKyma(ref), store.template(target.template)]);
  const release = await describeRelease(sources, target, template);
  const [live] = await Promise.all([store.manifest(ref, target.manifest), assertStillOwner()]);
  if (!live && (!target.create || isDeleting(kyma))) return;

  if (live && !recordOf(live) && live.status?.synced?.length) {
    // Lifecycle Manager installed it, and after this write nothing else would say which version runs.
    await store.record(live, { version: live.spec.version, layer: live.spec.install.source.ref });
  }
  if (live?.status?.state === 'Ready' && live.spec.install.source.ref !== release.source.ref) {
    // First, so that the new version is never seen beside the old one's Ready.
    const lastOperation = { operation: waitingForReadiness, lastUpdateTime: timestamp(new Date()) };
    await store.patchStatus(live, { state: 'Processing', lastOperation });
  }
  const desired = desiredManifest(kyma, target, template, release, settings);
  // With the UID, a Manifest that has just gone is not made again.
  desired.metadata.uid = live?.metadata.uid;
  await store.record(await controlPlane.apply<Manifest>(desired, { manager: managers.lifecycle }), {});
}
