// What a Manifest is written from: a template, and the content that its revision stands for.
import { type Content, releaseDigest } from '../../operations/kyma/rules/manifest.js';
import type { ReleaseTarget } from '../../operations/kyma/rules/plan.js';
import { pinOf, revisionOf } from '../../operations/kyma/rules/revision.js';
import type { Manifest, ModuleTemplate, Release } from '../../operations/kyma/rules/types.js';
import { keptReleases } from '../../operations/rollout/rules/gate.js';
import { classOf, PawlError, withContext } from '../../lib/errors.js';
import type { ModuleRelease, ModuleSources } from './sources/types.js';
import type { KymaDeps } from './deps.js';
import { trackOf } from './permit.js';
import type { KymaStore } from './store.js';

export async function describeRelease(
  sources: ModuleSources,
  { legacy, template, componentName, version }: Release,
  fresh?: boolean,
): Promise<ModuleRelease> {
  try {
    return legacy
      ? sources.describeLegacy(template)
      : await sources.describe(componentName, version, { fresh });
  } catch (error) {
    throw withContext('failed to get descriptor', error);
  }
}

/** The template that was planned from. A rollout keeps it if it has since been deleted or overwritten. */
async function templateOf(store: KymaStore, target: ReleaseTarget, kept?: Release): Promise<ModuleTemplate> {
  try {
    const template = await store.template(target.template);
    return releaseDigest({ ...target, template }) === target.digest ? template : (kept?.template ?? template);
  } catch (error) {
    if (!kept || classOf(error) !== 'NotInCatalog') throw error;
    return kept.template;
  }
}

/** What is fixed already: the Manifest's own content, or the pin in a rollout's record. */
function fixedContent(
  { version, keep }: ReleaseTarget,
  kept?: Release,
  live?: Manifest,
): Content | undefined {
  if (keep && live) return { ...pinOf(live), version, data: live.spec.resource, manager: live.spec.manager };
  const { data, manager } = kept?.template.spec ?? {};
  return kept?.pin && { ...kept.pin, version, data, manager };
}

export async function contentOf(
  { store, sources }: Pick<KymaDeps, 'store' | 'sources'>,
  target: ReleaseTarget,
  live: Manifest | undefined,
): Promise<{ template: ModuleTemplate; content: Content }> {
  const releases = target.offered ? keptReleases(await store.gate(), trackOf(target)) : [];
  const kept = releases.find((release) => revisionOf(release) === revisionOf(target));
  const template = await templateOf(store, target, kept);
  const fixed = fixedContent(target, kept, live);
  const described = await describeRelease(sources, { ...target, template }, target.fresh).catch(
    (error: unknown) => {
      if (!fixed || !(error instanceof PawlError)) throw error;
      return fixed;
    },
  );
  const { data, manager } = template.spec;
  const content = fixed ?? { ...described, data, manager };
  const { layer: ref = content.source.ref } = target.recovered ?? {};
  // The same layer may be in another registry by now.
  const source = ref === described.source.ref ? described.source : { ...content.source, ref };
  return { template, content: { ...content, source, ...(target.recovered && { version: target.version }) } };
}
