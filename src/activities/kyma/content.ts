// What a Manifest is written from: a template, and the content that its revision stands for.
import { type Content, releaseDigest } from '../../operations/kyma/rules/manifest.js';
import type { ReleaseTarget } from '../../operations/kyma/rules/plan.js';
import { pinOf, revisionOf } from '../../operations/kyma/rules/revision.js';
import type { Manifest, ModuleTemplate, Release } from '../../operations/kyma/rules/types.js';
import { type Gate, keptReleases } from '../../operations/rollout/rules/gate.js';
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

/** Undefined for a legacy template, which holds its descriptor. */
type Pulled = PromiseSettledResult<ModuleRelease> | undefined;

/** The slow part of `contentOf`, so that a caller can read the gate after it. It never rejects. */
export async function pulledFor(sources: ModuleSources, target: ReleaseTarget): Promise<Pulled> {
  if (target.legacy) return undefined;
  const { componentName, version, fresh } = target;
  const pulling = sources.describe(componentName, version, { fresh });
  return (await Promise.allSettled([pulling]))[0];
}

export async function contentOf(
  { store, sources }: Pick<KymaDeps, 'store' | 'sources'>,
  target: ReleaseTarget,
  { live, gate, pulled }: { live: Manifest | undefined; gate: Gate; pulled: Pulled },
): Promise<{ template: ModuleTemplate; content: Content }> {
  const releases = target.offered ? keptReleases(gate, trackOf(target)) : [];
  const kept = releases.find((release) => revisionOf(release) === revisionOf(target));
  const template = await templateOf(store, target, kept);
  const fixed = fixedContent(target, kept, live);
  const describe = async (): Promise<ModuleRelease> => {
    if (pulled?.status === 'rejected') throw withContext('failed to get descriptor', pulled.reason);
    return pulled?.value ?? describeRelease(sources, { ...target, template });
  };
  const described = await describe().catch((error: unknown) => {
    if (!fixed || !(error instanceof PawlError)) throw error;
    return fixed;
  });
  const { data, manager } = template.spec;
  const content = fixed ?? { ...described, data, manager };
  const { layer: ref = content.source.ref } = target.recovered ?? {};
  // The same layer may be in another registry by now.
  const source = ref === described.source.ref ? described.source : { ...content.source, ref };
  return { template, content: { ...content, source, ...(target.recovered && { version: target.version }) } };
}
