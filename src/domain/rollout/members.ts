// Where each cluster stands in a rollout, judged from the control plane and from looks at its runtime.
import { installedVersion } from '../kyma/assign.js';
import { isLeftAlone } from '../kyma/inputs.js';
import { recordOf } from '../kyma/inventory.js';
import { isMandatory, isSkipped, isUnmanaged } from '../kyma/manifest.js';
import { namesInvalidRelease } from '../kyma/module-status.js';
import { labels } from '../kyma/names.js';
import { checkRelease, isDowngrade, type Release, type ResolveContext } from '../kyma/resolve.js';
import type { Kyma, Manifest, ModuleStatus } from '../kyma/types.js';
import { holdOf } from '../marks.js';
import { isDeleting } from '../objects.js';
import { type Admission, belongsTo, lastAdmission } from './admission.js';
import { channelOf } from './gate.js';
import { mandatoryChannel, type RolloutStatus, type Track } from './types.js';

/** What the runtime itself says of the module. `forgotten` is a version that its Manifest knows nothing of. */
export type Look =
  | { state: 'Ready' | 'Processing' | 'Error'; workload?: string; forgotten?: string }
  | { unreachable: string };

export interface Member {
  /** `<namespace>/<name>` of the Kyma. */
  cluster: string;
  kyma: Kyma;
  manifest: Manifest;
  entry?: ModuleStatus;
  running: string;
  /** To this rollout. */
  admission?: Admission;
  look?: Look;
}

export type Standing =
  | { is: 'Ready' | 'Waiting' }
  /** `stalled`: its deadline has passed with no sign that Pawl has even tried. */
  | { is: 'Updating'; stalled?: boolean }
  | { is: 'Failed' | 'Deferred'; reason: string; message?: string; until?: Date };

/** A Manifest keeps its labels for a while after its module has become mandatory, or has ceased to be. */
function isOn({ channel }: Track, manifest: Manifest, entry?: ModuleStatus): boolean {
  if (channel === mandatoryChannel) return true;
  return (isMandatory(manifest) ? entry?.channel : channelOf(manifest)) === channel;
}

/** The Kymas that have the module from this channel. `manifests` are the module's. */
export function membersOf(
  track: Track,
  kymas: Kyma[],
  manifests: Manifest[],
  status?: RolloutStatus,
): Member[] {
  const byName = new Map(kymas.map((kyma) => [`${kyma.metadata.namespace}/${kyma.metadata.name}`, kyma]));
  return manifests.flatMap((manifest) => {
    const cluster = `${manifest.metadata.namespace}/${manifest.metadata.labels?.[labels.kymaName]}`;
    const kyma = byName.get(cluster);
    if (!kyma || isDeleting(kyma) || isDeleting(manifest) || isUnmanaged(manifest)) return [];
    const entry = kyma.status?.modules?.find(({ name }) => name === track.module);
    if (!isOn(track, manifest, entry)) return [];
    const last = lastAdmission(kyma, track.module);
    const admission = status && belongsTo(last, track, status) ? last : undefined;
    const running = installedVersion(manifest, entry) ?? manifest.spec.version ?? '';
    return { cluster, kyma, manifest, entry, running, admission };
  });
}

const deferred = (reason: string, message?: string, until?: Date): Standing => ({
  is: 'Deferred',
  reason,
  message,
  until,
});

/** A run that could not plan, or could not get past the Kyma's own spec, leaves its conditions Unknown. */
function cannotBePlanned({ status }: Kyma): boolean {
  const unknown = status?.conditions?.filter((condition) => condition.status === 'Unknown') ?? [];
  const others = status?.conditions?.filter(({ type }) => type !== 'Modules') ?? [];
  const allUnknown = others.length > 0 && others.every((condition) => unknown.includes(condition));
  return status?.state === 'Error' && (allUnknown || unknown.some(({ type }) => type === 'Modules'));
}

/** Why nothing can be done or learned there for now. */
export function absence({ kyma, manifest, look }: Member): Standing | undefined {
  if (holdOf(kyma)) return deferred('Held', 'its operation was cancelled');
  if (isLeftAlone(kyma) || isSkipped(manifest)) return deferred('Held', 'it has the skip label');
  if (cannotBePlanned(kyma)) return deferred('Unreachable', kyma.status?.lastOperation?.operation);
  return look && 'unreachable' in look ? deferred('Unreachable', look.unreachable) : undefined;
}

export interface Goal extends Track {
  version: string;
  /** Absent if its template is gone. */
  release?: Release;
  rollback?: boolean;
  deadlineMs: number;
  epoch: number;
}

export type Surroundings = Omit<ResolveContext, 'kyma'>;

/** Why the Kyma would not take the release even if it were admitted. */
function refusal({ kyma, running, entry }: Member, goal: Goal, around: Surroundings): Standing | undefined {
  const { module, channel, release, rollback } = goal;
  if (!rollback && isDowngrade(running, goal.version)) return deferred('Ahead', `it runs ${running}`);
  if (channel === mandatoryChannel || !release) return undefined;
  const wish = { module, channel, rollback, installed: { version: running } };
  const verdict = checkRelease(release, wish, { ...around, kyma });
  if ('windowOpensAt' in verdict) {
    const opens = verdict.windowOpensAt;
    return deferred('OutOfWindow', `its window opens at ${opens.toISOString()}`, opens);
  }
  if ('problem' in verdict) return deferred(verdict.problem.errorClass, verdict.problem.message);
  // Its user has asked for another channel, which it cannot have yet.
  const leaving = entry?.maintenance || entry?.message?.includes('ignore channel skew');
  return leaving ? deferred('OtherChannel', entry?.message) : undefined;
}

function errorOf({ manifest, entry }: Member): string | undefined {
  const { state, lastOperation } = manifest.status ?? {};
  if (entry?.state === 'Error' && entry.message) return entry.message;
  return state === 'Error' || state === 'Warning' ? lastOperation?.operation : undefined;
}

/** Every object of the version has been applied. Lifecycle Manager's Manifests have no record. */
export function isApplied({ manifest, running }: Member, version: string): boolean {
  const record = recordOf(manifest);
  return running === version && manifest.spec.version === version && (!record || !!record.applied);
}

/** The reason of a failure that is the release's own. */
export const invalidRelease = 'InvalidModule';

export function standingOf(member: Member, goal: Goal, around: Surroundings): Standing {
  const { manifest, admission, look, running } = member;
  const away = absence(member) ?? (running === goal.version ? undefined : refusal(member, goal, around));
  if (away) return away;

  const applied = isApplied(member, goal.version);
  const seen = look && 'state' in look ? look : undefined;
  if (seen?.forgotten && isDowngrade(seen.forgotten, goal.version))
    return deferred('Ahead', `it runs ${seen.forgotten}`);
  const { state, lastOperation } = manifest.status ?? {};
  if (applied && state === 'Ready' && (seen?.state ?? 'Ready') === 'Ready') return { is: 'Ready' };
  if (admission?.version !== goal.version || admission.suspended) return { is: 'Waiting' };
  if (applied && seen?.state === 'Error')
    return { is: 'Failed', reason: 'ModuleUnhealthy', message: seen.workload };
  if (!applied && admission.epoch !== goal.epoch) return { is: 'Waiting' };
  if (manifest.spec.version === goal.version && namesInvalidRelease(manifest))
    return { is: 'Failed', reason: invalidRelease, message: lastOperation?.operation };

  // Its Kyma's workflow has yet to report what the runtime already shows.
  const arrived = running === goal.version;
  if (arrived && (state === 'Ready' || (applied && state === 'Processing' && seen?.state === 'Ready')))
    return { is: 'Updating' };
  // One that was Ready and no longer is gets the deadline again.
  const relapsed = arrived && state === 'Processing' ? Date.parse(lastOperation?.lastUpdateTime ?? '') : 0;
  const dueAt = Math.max(Date.parse(admission.at), relapsed || 0) + goal.deadlineMs;
  if (around.now.getTime() < dueAt) return { is: 'Updating' };

  const error = errorOf(member);
  if (!error && !applied && !admission.extended) return { is: 'Updating', stalled: true };
  const message = error ?? (applied ? lastOperation?.operation : 'the version was never applied');
  return { is: 'Failed', reason: 'DeadlineExceeded', message };
}
