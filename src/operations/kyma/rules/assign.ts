// Pairs what a Kyma should have with the Manifests that it has, and decides what becomes of each.
// Nothing here looks at the runtime: `work.ts` adds what is found there.
import { isDeleting } from '../../../lib/kube/objects.js';
import { type Gated, resolveGated, resolveGatedMandatory } from '../../rollout/rules/resolve.js';
import { refOfTrack, mandatoryChannel } from '../../rollout/rules/types.js';
import { mandatoryModules } from './catalog.js';
import { installedRevision, installedVersion } from './installed.js';
import { recordOf } from './inventory.js';
import {
  isMandatory,
  isSkipped,
  isUnmanaged,
  manifestName,
  moduleNameOf,
  releaseAnnotation,
  releaseDigest,
} from './manifest.js';
import { modulePinOf } from './module-pins.js';
import { annotations, kymaKinds, labels } from './names.js';
import type { ModuleEntry, ModulePlan, ReleaseTarget } from './plan.js';
import type { Resolution, ResolveContext } from './resolve.js';
import { namedRevision, revisionOf } from './revision.js';
import { deliveryOf, forgottenUpgrade } from './runtime-record.js';
import { maxModules } from './runtime-spec.js';
import type { Kyma, KymaSpec, Manifest, ModuleSpec, ModuleStatus, Release, RuntimeRecord } from './types.js';

/** A Manifest that no Kyma status lists may run for this long before it counts as an orphan. */
const orphanToleranceMs = 5 * 60_000;

export interface Assignment {
  plan: ModulePlan;
  manifest?: Manifest;
  dueAt?: Date;
}

/** Whether the Manifest's release failed before any of its objects were written. */
const neverWorked = (manifest: Manifest): boolean =>
  manifest.status?.state === 'Error' &&
  manifest.metadata.annotations?.[releaseAnnotation] !== undefined &&
  recordOf(manifest)?.layer !== manifest.spec.install.source.ref;

function isCurrent(manifest: Manifest, release: Release, channel?: string, entry?: ModuleStatus): boolean {
  const { labels: stored, annotations } = manifest.metadata;
  // Lifecycle Manager from 2024 gave mandatory Manifests a channel too, so their channel label is ignored.
  if (isMandatory(manifest) !== !channel || (channel && stored?.[labels.channel] !== channel)) return false;
  const written = annotations?.[releaseAnnotation];
  if (written) return written === releaseDigest(release) && manifest.spec.version === release.version;
  // Lifecycle Manager wrote this Manifest, and recorded the template's generation in the Kyma's status.
  const generation = entry?.template?.metadata.generation ?? release.template.metadata.generation;
  return manifest.spec.version === release.version && generation === release.template.metadata.generation;
}

function actionFor(manifest: Manifest | undefined, remove: boolean): Pick<ModulePlan, 'action' | 'delete'> {
  if (!manifest) return { action: 'leave' };
  const toDelete = (remove && !isDeleting(manifest)) || undefined;
  if (isSkipped(manifest)) return { action: 'leave', delete: toDelete };
  if (isUnmanaged(manifest)) return { action: 'unmanage' };
  return remove || isDeleting(manifest) ? { action: 'remove', delete: toDelete } : { action: 'install' };
}

interface Slot {
  module: string;
  manifest?: Manifest;
  remove: boolean;
  channel?: string;
  spec?: ModuleSpec;
  stored?: ModuleStatus;
}

function planSlot(slot: Slot, branch: string, kymaName: string, gated: Gated = {}): ModulePlan {
  const { resolution, offered, recovered, need } = gated;
  const { module, manifest, remove, channel, spec, stored } = slot;
  const plan: ModulePlan = {
    name: module,
    branch,
    manifest: manifest?.metadata.name,
    ...actionFor(manifest, remove),
    need: remove && !manifest ? undefined : need,
  };
  if (!resolution || !('release' in resolution) || plan.action === 'unmanage' || (remove && !manifest))
    return plan;

  const { release } = resolution;
  const fresh = manifest && neverWorked(manifest);
  if (manifest && !fresh && isCurrent(manifest, release, channel, stored)) return plan;
  const { template, componentName, version, revision, legacy } = release;
  const leaving = remove || (manifest && isDeleting(manifest));
  const write: ReleaseTarget = {
    module,
    // A Manifest keeps its name even if its component is renamed, or two would manage the same objects.
    manifest: manifest?.metadata.name ?? manifestName(kymaName, componentName, module),
    template: { name: template.metadata.name, namespace: template.metadata.namespace ?? '' },
    componentName,
    version,
    ...{ revision, offered, recovered },
    keep: (offered && manifest && !fresh && namedRevision(manifest) === revisionOf(release)) || undefined,
    digest: releaseDigest(release),
    legacy,
    channel,
    policy: (leaving ? manifest?.spec : spec)?.customResourcePolicy ?? 'CreateAndDelete',
    create: !leaving,
    fresh: fresh || undefined,
  };
  // Only the rollout can notice that a pinned tag was pushed again with a fix, so wake it.
  const rollout = refOfTrack({
    namespace: write.template.namespace,
    module,
    channel: channel ?? mandatoryChannel,
  });
  if (fresh && offered) plan.need ??= { rollout, wake: true };
  return { ...plan, manifest: write.manifest, write, ...(!manifest && { action: 'install' }) };
}

function entryFor({ manifest, channel, spec, stored }: Slot, resolution?: Resolution): ModuleEntry {
  const wanted = !!spec;
  if (resolution && 'release' in resolution) {
    const { metadata } = resolution.release.template;
    const { name, namespace, generation } = metadata;
    const template = { ...kymaKinds.ModuleTemplate, metadata: { name, namespace, generation } };
    const clusterScoped = metadata.annotations?.[annotations.clusterScoped] === 'true' || undefined;
    return { wanted, channel, template, clusterScoped };
  }
  // No release was resolved, so the entry keeps describing the existing Manifest, if there is one.
  return {
    wanted,
    channel: manifest?.metadata.labels?.[labels.channel] ?? channel,
    template: manifest && stored?.template,
    clusterScoped: (stored?.resource && !stored.resource.metadata.namespace) || undefined,
    maintenance: (resolution && 'windowOpensAt' in resolution) || undefined,
  };
}

function assignRegular(slot: Slot & { channel: string }, context: ResolveContext, asIs: boolean): Assignment {
  const { module, manifest, channel, spec, stored } = slot;
  const branch = `module/${module}`;
  const kymaName = context.kyma.metadata.name;
  const unmanaged = spec ? spec.managed === false : stored?.state === 'Unmanaged';
  if (unmanaged || (manifest && isUnmanaged(manifest))) {
    const action = manifest && !isSkipped(manifest) ? 'unmanage' : 'leave';
    const entry = { wanted: !!spec, channel, unmanaged: true };
    return { manifest, plan: { name: module, branch, manifest: manifest?.metadata.name, action, entry } };
  }

  const version = manifest && installedVersion(manifest, stored);
  const installed = version ? { version, channel: manifest?.metadata.labels?.[labels.channel] } : undefined;
  const gated = asIs ? {} : resolveGated({ module, channel, installed }, manifest, stored, context);
  const { resolution } = gated;
  // A catalog problem counts only for a wanted module, so that it cannot block a removal.
  const problem = spec && resolution && 'problem' in resolution ? resolution.problem : undefined;
  const remove = slot.remove || (!!problem?.uninstall && !context.gate?.frozen);
  const plan = planSlot({ ...slot, remove }, branch, kymaName, gated);
  return {
    manifest,
    plan: { ...plan, problem, entry: entryFor(slot, resolution) },
    dueAt: resolution && 'windowOpensAt' in resolution ? resolution.windowOpensAt : undefined,
  };
}

/** Plans a Manifest that no module claims. Being unclaimed is never enough to get it deleted. */
function assignUnclaimed(
  manifest: Manifest,
  remove: boolean,
  orphanFrom: Date | undefined,
  now: Date,
): Assignment {
  const { name } = manifest.metadata;
  const plan = planSlot({ module: moduleNameOf(manifest), manifest, remove }, `manifest/${name}`, '');
  if (plan.action !== 'install' || !orphanFrom) return { manifest, plan };
  return orphanFrom <= now
    ? { manifest, plan: { ...plan, action: 'orphan' } }
    : { manifest, plan, dueAt: orphanFrom };
}

/** Leaves a module untouched if writing it would undo an upgrade that the control plane has forgotten. */
export function withoutDowngrade(assignment: Assignment, record: RuntimeRecord | undefined): Assignment {
  const { plan, manifest } = assignment;
  const version = plan.write?.version ?? manifest?.spec.version;
  const problem = forgottenUpgrade(deliveryOf(record, plan.name), manifest, version);
  if (!problem || plan.action !== 'install') return assignment;
  const untouched = { action: 'leave', manifest: manifest?.metadata.name, write: undefined } as const;
  return { ...assignment, plan: { ...plan, ...untouched, problem } };
}

/** Leaves a pinned module untouched while its Manifest names another release, and cannot be written back. */
function withPin(assignment: Assignment, kyma: Kyma): Assignment {
  const { plan, manifest } = assignment;
  if (plan.action !== 'install' || !modulePinOf(kyma, plan.name)) return assignment;
  const running =
    manifest &&
    installedRevision(
      manifest,
      kyma.status?.modules?.find(({ name }) => name === plan.name),
    );
  const strays = !plan.write && running && running !== namedRevision(manifest);
  return { ...assignment, plan: { ...plan, pinned: true, ...(strays && { action: 'leave' }) } };
}

/** Plans the Manifests of a Kyma that is gone. Deletions in progress finish, and the rest are orphans. */
export const assignOrphans = (manifests: Manifest[], now: Date): Assignment[] =>
  manifests.map((manifest) => assignUnclaimed(manifest, false, now, now));

/**
 * `runtimeSpec` is the spec in force. Without one, as for a skipped or invalid Kyma, no release is chosen and
 * no module is added or removed, but the Manifests that exist keep running.
 */
export function assignModules(
  runtimeSpec: KymaSpec | undefined,
  manifests: Manifest[],
  context: ResolveContext,
): Assignment[] {
  const { kyma, catalog, now } = context;
  const deleting = isDeleting(kyma);
  const asIs = deleting || !runtimeSpec;
  const unclaimed = new Set(manifests);
  const claim = (
    module: string,
    fits: (manifest: Manifest) => boolean,
    name?: string,
  ): Manifest | undefined => {
    const candidates = [...unclaimed].filter(
      (manifest) => moduleNameOf(manifest) === module && fits(manifest),
    );
    const manifest = candidates.find(({ metadata }) => metadata.name === name) ?? candidates[0];
    if (manifest) unclaimed.delete(manifest);
    return manifest;
  };

  const { sources, withdrawn } = mandatoryModules(catalog);
  const mandatory = sources.map((source): Assignment => {
    // A module that becomes mandatory keeps the Manifest that it has.
    const manifest = claim(source.module, (found) => isMandatory(found) || !asIs);
    const gated = asIs ? {} : resolveGatedMandatory(source, manifest, context);
    const { resolution } = gated;
    const slot = { module: source.module, manifest, remove: deleting };
    const plan = planSlot(slot, `mandatory/${source.module}`, kyma.metadata.name, gated);
    return {
      manifest,
      plan: { ...plan, problem: resolution && 'problem' in resolution ? resolution.problem : undefined },
    };
  });

  const statuses = kyma.status?.modules ?? [];
  // A run may have died between writing a Manifest and listing it in the status.
  const ours = [...unclaimed]
    .filter((manifest) => !isMandatory(manifest) && recordOf(manifest))
    .map(moduleNameOf);
  // Unwanted status entries without a Manifest need no work, and a stored status may list thousands.
  const installed = new Set(manifests.map(moduleNameOf));
  const listed = statuses.filter(({ name }, index) => installed.has(name) || (asIs && index < maxModules));
  const names = new Set([...(runtimeSpec?.modules ?? []), ...listed].map(({ name }) => name).concat(ours));
  const regular = [...names].sort().map((module) => {
    const stored = statuses.find(({ name }) => name === module);
    const spec = deleting
      ? undefined
      : runtimeSpec
        ? runtimeSpec.modules?.find(({ name }) => name === module)
        : { name: module };
    const fits = (found: Manifest): boolean =>
      !isMandatory(found) || (!!spec && !asIs && !withdrawn.includes(module));
    const manifest = claim(module, fits, stored?.manifest?.metadata.name);
    const known = stored?.channel ?? manifest?.metadata.labels?.[labels.channel];
    const channel = (spec && runtimeSpec ? spec.channel : known) || runtimeSpec?.channel || 'regular';
    const unmanaged = !runtimeSpec && stored?.state === 'Unmanaged' && { managed: false };
    const slot = {
      module,
      manifest,
      remove: !spec,
      channel,
      spec: spec && { ...spec, ...unmanaged },
      stored,
    };
    return assignRegular(slot, context, asIs);
  });

  const rest = [...unclaimed].map((manifest) => {
    const isWithdrawn = isMandatory(manifest) && withdrawn.includes(moduleNameOf(manifest));
    const remove = deleting || (isWithdrawn && !context.gate?.frozen);
    const created = Date.parse(manifest.metadata.creationTimestamp ?? '');
    const orphanFrom = isMandatory(manifest) ? undefined : new Date(created + orphanToleranceMs);
    return assignUnclaimed(manifest, remove, orphanFrom, now);
  });
  return [...regular, ...mandatory, ...rest].map((assignment) => withPin(assignment, kyma));
}
