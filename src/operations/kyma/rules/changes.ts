// What a Kyma's run says of itself: what set it off, which versions it changes, and for which rollouts.
import { convergedOf, readRecord } from '../../../engine/annotations.js';
import { specFieldsThatDiffer } from '../../../engine/edits.js';
import type { RunLink } from '../../../engine/links.js';
import { type Change, longestNote, type Trigger, workflowIdOf } from '../../../engine/operation.js';
import { controlTrigger } from '../../../engine/triggers.js';
import { clip } from '../../../lib/text.js';
import { admissionsOn, belongsTo, lastAdmission } from '../../rollout/rules/admission.js';
import { channelOf, type Gate, recordFor } from '../../rollout/rules/gate.js';
import { mandatoryChannel, refOfTrack, type Track, watcherTrack } from '../../rollout/rules/types.js';
import { installedRevision } from './installed.js';
import { modulePinOf, modulePinsOn, unpinnedBy } from './module-pins.js';
import { managers } from './names.js';
import { type KymaPlan, type ModulePlan, moduleWork } from './plan.js';
import { namedRevision, revisionOf } from './revision.js';
import { runtimeSpecAnnotation, specSchema } from './runtime-spec.js';
import type { Kyma, Manifest } from './types.js';

const manifestOf = ({ manifest }: ModulePlan, manifests: Manifest[]): Manifest | undefined =>
  manifests.find(({ metadata }) => metadata.name === manifest);

/** For each module, what is installed and what is to be. */
export const versionsIn = (modules: ModulePlan[], manifests: Manifest[]): Change[] =>
  modules.map((plan) => {
    const { name: module, action, write, apply } = plan;
    const manifest = manifestOf(plan, manifests);
    const target = write ? revisionOf(write) : manifest && namedRevision(manifest);
    const from = write?.recovered ? target : manifest && installedRevision(manifest);
    if (action === 'remove') return { module, from };
    return { module, from, to: action === 'install' && apply ? target : from };
  });

const linkTo = (track: Track): RunLink => ({ label: 'Rollout', workflowId: workflowIdOf(refOfTrack(track)) });

/** The rollouts that upgrade the Kyma, that it waits for, or that admitted a module which still has work. */
function rolloutLinks(kyma: Kyma, plan: KymaPlan, manifests: Manifest[], gate: Gate): RunLink[] {
  const upgrades = (module: string): boolean =>
    !!plan.versions?.some((each) => each.module === module && each.from && each.to && each.from !== each.to);
  const involves = (track: Track, hasWork: boolean): boolean => {
    const status = recordFor(gate, track)?.status;
    if (!status) return false;
    return upgrades(track.module) || (hasWork && belongsTo(lastAdmission(kyma, track.module), track, status));
  };
  const tracks = plan.modules.flatMap((module) => {
    const { name, write, entry, need } = module;
    const manifest = manifestOf(module, manifests);
    const track = {
      namespace:
        write?.template.namespace ?? entry?.template?.metadata.namespace ?? kyma.metadata.namespace ?? '',
      module: name,
      channel:
        (write ? write.channel : manifest && channelOf(manifest)) ?? entry?.channel ?? mandatoryChannel,
    };
    return need || involves(track, !!moduleWork(module)) ? [track] : [];
  });
  const ofWatcher = plan.watcher && involves(watcherTrack, plan.watcher.awaitReady);
  return [...tracks, ...(ofWatcher ? [watcherTrack] : [])].map(linkTo);
}

/** The admission that is new on this version of the Kyma, if one is. */
export function admissionTrigger(kyma: Kyma, previous: Kyma): Trigger | undefined {
  const before = new Map(admissionsOn(previous));
  const [key = ''] = admissionsOn(kyma).find(([each, text]) => before.get(each) !== text) ?? [];
  const module = key.slice(key.indexOf('/') + 1);
  const admission = lastAdmission(kyma, module);
  if (!admission) return undefined;
  const { channel, wave, version, rollback } = admission;
  const entry = kyma.status?.modules?.find(({ name }) => name === module);
  const namespace =
    module === watcherTrack.module
      ? watcherTrack.namespace
      : (entry?.template?.metadata.namespace ?? kyma.metadata.namespace ?? '');
  const link = linkTo({ namespace, module, channel });
  const earlier = lastAdmission(previous, module);
  // A rollback also amends the admissions to the version that it rejects, so these must not name theirs.
  if (admission.suspended) return { reason: `rollout ${module}/${channel} deferred it`, link };
  const same = (['channel', 'rollout', 'epoch', 'version', 'rollback', 'suspended'] as const).every(
    (field) => earlier?.[field] === admission[field],
  );
  if (same) return { reason: `rollout ${module}/${channel} checked on it`, link };
  const what = rollback ? 'rollback' : 'rollout';
  return {
    reason: `${what} of ${module}/${channel} to ${version}${rollback ? '' : `, wave ${wave}`}`,
    link,
  };
}

/** The pin that is new or gone on this version of the Kyma, if one is. */
export function pinTrigger(kyma: Kyma, previous: Kyma): Trigger | undefined {
  const pin = modulePinsOn(kyma).find(({ module, version }) => {
    const earlier = modulePinOf(previous, module);
    return !earlier || earlier.version !== version;
  });
  if (pin) return controlTrigger('a pin', ` of ${pin.module}${pin.version ? ` at ${pin.version}` : ''}`, pin);
  const gone = modulePinsOn(previous).find(({ module }) => !modulePinOf(kyma, module));
  return gone && controlTrigger('an unpin', ` of ${gone.module}`, unpinnedBy(kyma, previous));
}

/** A tenant's edit reaches Pawl as a watcher's report or a sweep's finding, and neither says what it was. */
function runtimeEditOf(kyma: Kyma, runtimeKyma: Kyma | undefined): Trigger | undefined {
  const remembered = readRecord(kyma, runtimeSpecAnnotation, specSchema);
  if (!remembered || !runtimeKyma) return undefined;
  const { channel, modules = [] } = runtimeKyma.spec;
  const fields = specFieldsThatDiffer({ channel, modules }, remembered);
  if (fields.length === 0) return undefined;
  // An edit that only removes fields leaves no trace, and an earlier writer must not be named for it.
  const lastRunEnded = convergedOf(kyma)?.at?.replace(/\.\d+Z$/, 'Z');
  const editors = (runtimeKyma.metadata.managedFields ?? [])
    .filter(({ fieldsV1, time = '' }) => fieldsV1?.['f:spec'] && lastRunEnded && time >= lastRunEnded)
    .flatMap(({ manager }) => (manager && manager !== managers.syncContext ? manager : []));
  return {
    reason: `the runtime's Kyma: ${fields.join(', ')} edited`,
    by: clip([...new Set(editors)].join(', '), longestNote) || undefined,
  };
}

/** `plan.versions` has the watcher's so far. */
export function backgroundOf(
  plan: KymaPlan,
  {
    kyma,
    runtimeKyma,
    manifests,
    gate,
  }: { kyma: Kyma; runtimeKyma?: Kyma; manifests: Manifest[]; gate: Gate },
): Pick<KymaPlan, 'versions' | 'links' | 'edit'> {
  const versions = [...versionsIn(plan.modules, manifests), ...(plan.versions ?? [])];
  const links = rolloutLinks(kyma, { ...plan, versions }, manifests, gate);
  const edit = plan.operation === 'Reconcile' ? runtimeEditOf(kyma, runtimeKyma) : undefined;
  return { versions, links: links.length > 0 ? links : undefined, edit };
}
