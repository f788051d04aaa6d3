// The rules of a CA rotation that is gated on evidence: when it may switch, and how each stage moves on.
import { rootSecretId } from './names.js';
import {
  rotationKeys,
  type RotationRecord,
  type Stage,
  type Straggler,
  type SwitchReason,
} from './rotation-record.js';
import type { GateSettings } from './settings.js';
import { describeStragglers, isOnItsWay, summarizeStragglers } from './stragglers.js';

/** What the root Secret says. `record` is set only if it is about this CA. */
export interface GateFacts {
  authority: string;
  record?: RotationRecord;
  override?: string;
}

/** A rotation under way: the gateway trusts the new CA and does not serve with it yet. */
export interface GatedRotation {
  authority: string;
  stage: Stage;
  reissuesPerMinute: number;
  /** The end of the grace period, if there is one. Only a forced switch comes sooner. */
  notBefore?: string;
  /** When the switch stops waiting for evidence and for the grace period. */
  forceAt: string;
  /** Present once the gateway may switch. */
  because?: SwitchReason;
}

export function gatedRotation(
  { authority, record, override }: GateFacts,
  gateway: { bundledAt: Date; servesUntil: Date },
  { reissuesPerMinute, forceBeforeExpiryMs, gracePeriodMs }: GateSettings,
  now: Date,
): GatedRotation {
  const [start, end] = [gateway.bundledAt.getTime(), gateway.servesUntil.getTime()];
  // A late rotation still gets half of the remaining time, or it would cut off healthy runtimes.
  const forceAt = new Date(Math.min(end, Math.max(end - forceBeforeExpiryMs, (start + end) / 2)));
  const notBefore = gracePeriodMs ? new Date(start + gracePeriodMs) : undefined;
  const stage = record?.stage ?? 'Spreading';
  const reasons: [SwitchReason, boolean][] = [
    ['Confirmed', stage === 'Confirmed' && (!notBefore || notBefore <= now)],
    ['Override', override?.trim() === authority],
    ['Expiry', forceAt <= now],
  ];
  const because = reasons.find(([, holds]) => holds)?.[0];
  return {
    authority,
    stage,
    reissuesPerMinute,
    notBefore: notBefore?.toISOString(),
    forceAt: forceAt.toISOString(),
    because,
  };
}

/** One round's outcome. Without `waitingFor` its stage is over. */
export interface Round {
  record: RotationRecord;
  waitingFor?: string;
  pauseMs?: number;
}

const minuteMs = 60_000;
const clamp = (value: number, least: number, most: number): number => Math.min(Math.max(value, least), most);

/** Allows ten Kymas a second for a new bundle to spread, plus ten minutes for those that are slow. */
const spreadPatienceMs = (runtimes: number): number => 10 * minuteMs + 100 * runtimes;

/** Advances after a check. Spreading skips runtimes that are stuck, but confirming needs every one. */
export function afterCheck(before: RotationRecord, found: Straggler[], runtimes: number, now: Date): Round {
  const stragglers = summarizeStragglers(found, runtimes);
  const record = { ...before, stragglers };
  const ageMs = now.getTime() - Date.parse(record.startedAt);
  if (record.stage === 'Spreading' && (!found.some(isOnItsWay) || ageMs >= spreadPatienceMs(runtimes))) {
    return { record: { ...record, stage: 'Reissuing' } };
  }
  if (found.length === 0) return { record: { ...record, stage: 'Confirmed' } };
  // The pause grows with the fleet and the wait, as each round lists every Kyma and waits can last weeks.
  const pauseMs = clamp(Math.max(ageMs / 20, 10 * runtimes), 1000, 2 * minuteMs);
  return { record, waitingFor: describeStragglers(stragglers), pauseMs };
}

/** Lets the next Kymas reissue their certificates. Time in which no round ran does not cause a burst. */
export function afterTurns(before: RotationRecord, kymaKeys: string[], perMinute: number, now: Date): Round {
  const { through = '', at } = before.reissued ?? {};
  const waiting = kymaKeys.filter((key) => key > through).sort();
  const gapMs = minuteMs / perMinute;
  const pauseMs = Math.ceil(Math.max(gapMs, clamp(3 * kymaKeys.length, 1000, minuteMs / 2)));
  const earned = at ? Math.floor((now.getTime() - Date.parse(at)) / gapMs) : 1;
  const chosen = waiting.slice(0, clamp(earned, 0, Math.ceil((2 * pauseMs) / gapMs)));
  const last = chosen.at(-1);
  const record = last ? { ...before, reissued: { through: last, at: now.toISOString() } } : before;
  const left = waiting.length - chosen.length;
  if (left === 0) return { record: { ...record, stage: 'Confirming' } };
  return { record, waitingFor: `${left} of ${kymaKeys.length} runtimes to get their turn`, pauseMs };
}

const switchCauses: Record<SwitchReason, string> = {
  Confirmed: 'every runtime was confirmed',
  Override: 'forced by an override',
  Expiry: "forced by the old certificate's expiry",
};

/** What on-call sees beside the steps, during a rotation and after it. */
export function rotationDetails(
  { authority, record, override }: GateFacts,
  rotation: GatedRotation | undefined,
): Record<string, string> | undefined {
  const { name, namespace } = rootSecretId.metadata;
  if (rotation) {
    return {
      'New CA': authority,
      ...(rotation.notBefore && { 'Grace period ends at': rotation.notBefore }),
      'Switch is forced at': rotation.forceAt,
      'To force it now': `kubectl -n ${namespace} annotate --overwrite secret ${name} ${rotationKeys.override}=${authority}`,
      ...(override !== undefined &&
        override.trim() !== authority && { Override: 'ignored, as it does not name the new CA' }),
      'Stragglers are listed in': `annotation ${rotationKeys.record} of that Secret`,
    };
  }
  const { switched, stragglers } = record ?? {};
  if (!switched) return undefined;
  return {
    'Gateway switched': `at ${switched.at} to CA ${authority}: ${switchCauses[switched.because]}`,
    ...(stragglers?.listed[0] && { 'Unconfirmed at the last check': describeStragglers(stragglers) }),
  };
}
