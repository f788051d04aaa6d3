// The gate's part in writing a Manifest, which is the only way that a cluster's version changes.
import { installedVersion } from '../../domain/kyma/assign.js';
import { releaseDigest } from '../../domain/kyma/manifest.js';
import type { ReleaseTarget } from '../../domain/kyma/plan.js';
import type { Release } from '../../domain/kyma/resolve.js';
import type { Manifest, ModuleTemplate } from '../../domain/kyma/types.js';
import { type ObjectRef, stalePlan } from '../../domain/operation.js';
import { keptReleases, permit } from '../../domain/rollout/gate.js';
import { mandatoryChannel, type Track } from '../../domain/rollout/types.js';
import { classOf, PawlError } from '../../support/errors.js';
import type { KymaStore } from '../kyma/store.js';

const trackOf = ({ template, module, channel }: ReleaseTarget): Track => ({
  namespace: template.namespace,
  module,
  channel: channel ?? mandatoryChannel,
});

/** The template that was planned from. A rollout keeps it if it has since been deleted or overwritten. */
export async function templateOf(store: KymaStore, target: ReleaseTarget): Promise<ModuleTemplate> {
  const wasPlanned = (release: Release): boolean => releaseDigest(release) === target.digest;
  const kept = async (): Promise<ModuleTemplate | undefined> =>
    keptReleases(await store.gate(), trackOf(target)).find(wasPlanned)?.template;
  try {
    const template = await store.template(target.template);
    return wasPlanned({ ...target, template }) ? template : ((await kept()) ?? template);
  } catch (error) {
    const template = classOf(error) === 'NotInCatalog' ? await kept() : undefined;
    if (!template) throw error;
    return template;
  }
}

/** A plan may be older than an abort or a freeze, so the gate is read again just before the write. */
export async function assertPermitted(
  store: KymaStore,
  ref: ObjectRef,
  target: ReleaseTarget,
  manifest: Manifest | undefined,
): Promise<void> {
  const { version, module, channel } = target;
  if (manifest?.spec.version === version) return;
  const [gate, kyma] = await Promise.all([store.gate(), store.requireKyma(ref)]);
  const entry = channel ? kyma.status?.modules?.find(({ name }) => name === module) : undefined;
  const installed = manifest && installedVersion(manifest, entry);
  if (permit(gate, { ...trackOf(target), version }, { kyma, manifest, installed }).version === version)
    return;
  throw new PawlError(stalePlan, `${module} ${version} is no longer admitted`, { retryable: false });
}
