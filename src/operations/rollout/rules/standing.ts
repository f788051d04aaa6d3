// Decides where one cluster stands in a rollout, from the control plane and its runtime's health check.
import type { Unready } from '../../../lib/kube/health/types.js';
import { isLeftAlone } from '../../kyma/rules/inputs.js';
import { recordOf } from '../../kyma/rules/inventory.js';
import { isSkipped } from '../../kyma/rules/manifest.js';
import { describePin } from '../../kyma/rules/module-pins.js';
import { namesInvalidRelease } from '../../kyma/rules/module-status.js';
import { checkRelease, isDowngrade, type ResolveContext } from '../../kyma/rules/resolve.js';
import { reportedRestOf } from '../../kyma/rules/rest.js';
import { versionIn } from '../../kyma/rules/revision.js';
import type { KymaSettings } from '../../kyma/rules/settings.js';
import type { Kyma, Release } from '../../kyma/rules/types.js';
import { describeHold, holdOf } from '../../../engine/annotations.js';
import type { Admission } from './admission.js';
import { isApplied, type Member } from './members.js';
import { isWatcher, mandatoryChannel, type Track } from './types.js';

export type Standing =
  | { is: 'Ready' | 'Waiting' }
  /** `stalled`: the deadline passed before Pawl tried. `failing`: unhealthy, but not yet for long. */
  | { is: 'Updating'; stalled?: boolean; failing?: boolean; cause?: string }
  | { is: 'Failed' | 'Deferred'; reason: string; message?: string; until?: Date };

export interface Goal extends Track {
  /** The revision to reach. */
  version: string;
  /** Absent if its template is gone. */
  release?: Release;
  rollback?: boolean;
  mayDowngrade?: boolean;
  rejected: string[];
  deadlineMs: number;
  epoch: number;
}

export interface Surroundings extends Omit<ResolveContext, 'kyma'> {
  settings: ResolveContext['settings'] & Pick<KymaSettings, 'failAfterMs'>;
}

/** The failure reason that blames the release rather than the cluster. */
export const invalidRelease = 'InvalidModule';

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

/** Returns a deferral if the cluster is held, skipped, at rest or unreachable. */
export function absence({ kyma, manifest, healthCheck }: Member): Standing | undefined {
  const hold = holdOf(kyma);
  if (hold) return deferred('Held', describeHold(hold));
  if (isLeftAlone(kyma) || (manifest && isSkipped(manifest)))
    return deferred('Held', 'it has the skip label');
  const rest = reportedRestOf(kyma);
  if (rest) return deferred(rest, kyma.status?.lastOperation?.operation);
  if (cannotBePlanned(kyma)) return deferred('Unreachable', kyma.status?.lastOperation?.operation);
  return healthCheck?.unreachable === undefined
    ? undefined
    : deferred('Unreachable', healthCheck.unreachable);
}

/** A cluster that is pinned to the goal itself is judged like any other. */
const byPin = ({ pin, running }: Member, goal: Goal): Standing | undefined =>
  pin && running !== goal.version ? deferred('Pinned', describePin({ ...pin, version: running })) : undefined;

export const isPinned = (standing: Standing): boolean =>
  standing.is === 'Deferred' && standing.reason === 'Pinned';

/** Why the Kyma would not take the release even if it were admitted. */
function refusal({ kyma, running, entry }: Member, goal: Goal, around: Surroundings): Standing | undefined {
  const { module, channel, release, rollback, mayDowngrade } = goal;
  if (!rollback && !mayDowngrade && isDowngrade(running, goal.version))
    return deferred('Ahead', `it runs ${running}`);
  if (channel === mandatoryChannel || !release) return undefined;
  const request = {
    module,
    channel,
    rollback,
    installed: { version: versionIn(running), revision: running },
  };
  const verdict = checkRelease(release, request, { ...around, kyma });
  if ('windowOpensAt' in verdict) {
    const opens = verdict.windowOpensAt;
    return deferred('OutOfWindow', `its window opens at ${opens.toISOString()}`, opens);
  }
  if ('problem' in verdict) return deferred(verdict.problem.errorClass, verdict.problem.message);
  // The cluster's user has asked for another channel, and that switch is still pending.
  const skew = entry?.message?.match(/ignore channel skew \(from (\S+) to (?!\1\))/);
  const leaving = skew ?? (entry?.maintenance && !release.template.spec.requiresDowntime);
  return leaving ? deferred('OtherChannel', entry?.message) : undefined;
}

/** Finds a cluster's fault. A default CR's Error counts only if this or a rejected release caused it. */
function faultOn({ healthCheck, manifest, admission }: Member, goal: Goal, now: Date): Unready | undefined {
  const before = manifest && recordOf(manifest)?.erringUnder;
  const upgraded = !!admission && admission.from !== goal.version;
  const blamed = upgraded && (!before || goal.rejected.includes(before));
  const message = blamed ? healthCheck?.resourceError : undefined;
  return (
    healthCheck?.unready ?? (message ? { message, troubled: true, failingSince: now.getTime() } : undefined)
  );
}

function errorOf({ manifest, entry, state, kyma }: Member): string | undefined {
  if (entry?.state === 'Error' && entry.message) return entry.message;
  const { status } = manifest ?? kyma;
  const troubled = manifest ? state === 'Error' || state === 'Warning' : status?.state === 'Error';
  return troubled ? status?.lastOperation?.operation : undefined;
}

/** Judges by its deadline an admitted cluster that is neither Ready nor known to have failed. */
function byDeadline(member: Member, admission: Admission, goal: Goal, now: Date, fault?: Unready): Standing {
  const { running, state, healthCheck, manifest } = member;
  const applied = isApplied(member, goal.version);
  const arrived = running === goal.version;
  // The runtime is already healthy, but the Kyma's workflow has not reported that yet.
  const unreported = state === 'Ready' ? !fault : applied && state === 'Processing' && healthCheck && !fault;
  if (arrived && unreported) return { is: 'Updating' };
  // A cluster that was Ready and no longer is gets a new deadline.
  const { lastUpdateTime = '' } = manifest?.status?.lastOperation ?? {};
  const relapsed = arrived && state === 'Processing' ? Date.parse(lastUpdateTime) : 0;
  const dueAt = Math.max(Date.parse(admission.at), relapsed || 0) + goal.deadlineMs;
  const error = errorOf(member);
  const cause = fault?.troubled ? fault.message : error;
  if (now.getTime() < dueAt || (arrived && state === 'Ready' && manifest)) return { is: 'Updating', cause };
  if (!error && !applied && !admission.extended) return { is: 'Updating', stalled: true };
  const message = fault?.message ?? error ?? (applied ? 'it is not Ready' : 'the version was never applied');
  return { is: 'Failed', reason: 'DeadlineExceeded', message };
}

export function standingOf(member: Member, goal: Goal, around: Surroundings): Standing {
  const { manifest, admission, healthCheck, running, named, state } = member;
  const { now, settings } = around;
  const away =
    byPin(member, goal) ??
    absence(member) ??
    (running === goal.version ? undefined : refusal(member, goal, around));
  if (away) return away;
  if (healthCheck?.forgotten && isDowngrade(healthCheck.forgotten, goal.version))
    return deferred('Ahead', `it runs ${healthCheck.forgotten}`);

  const applied = isApplied(member, goal.version);
  const fault = applied ? faultOn(member, goal, now) : undefined;
  // The watcher has no Manifest status, so a passed health check is enough.
  if (applied && !fault && (state === 'Ready' || (healthCheck && isWatcher(goal)))) return { is: 'Ready' };
  if (admission?.version !== goal.version) return { is: 'Waiting' };
  if (fault?.nodeDown) return deferred('NodeDown', fault.message);
  if (admission.suspended || (!applied && admission.epoch !== goal.epoch)) return { is: 'Waiting' };

  if (fault?.failingSince !== undefined) {
    // A single health check never fails a cluster, unless Kubernetes itself has given up.
    const lasted = now.getTime() - Date.parse(admission.doubtedAt ?? '') >= settings.failAfterMs;
    return lasted || fault.failingSince === 0
      ? { is: 'Failed', reason: 'ModuleUnhealthy', message: fault.message }
      : { is: 'Updating', failing: true, cause: fault.message };
  }
  if (manifest && named === goal.version && namesInvalidRelease(manifest))
    return { is: 'Failed', reason: invalidRelease, message: manifest.status?.lastOperation?.operation };
  return byDeadline(member, admission, goal, now, fault);
}
