// A shoot's daily maintenance window. It ends a quarter of an hour early, so that work begun in it fits.
import { digestOf } from '../../../lib/digest.js';
import type { Shoot, TimeWindow } from './types.js';

const hourMs = 3_600_000;
const dayMs = 24 * hourMs;
const marginMs = hourMs / 4;

const withinDay = (ms: number): number => ((ms % dayMs) + dayMs) % dayMs;

/** Returns a number in [0, 1) that spreads the fleet like a random one, but is stable for each shoot. */
export const spreadOf = ({ metadata }: Shoot, purpose: string): number =>
  parseInt(digestOf([metadata.uid, purpose], 8), 16) / 2 ** 32;

function timeOfDay(text: string): number {
  const iso = text.replace(/^(\d\d)(\d\d)(\d\d)([+-]\d\d)(\d\d)$/, '1970-01-02T$1:$2:$3$4:$5');
  return iso === text ? NaN : withinDay(Date.parse(iso));
}

/** Returns undefined for a missing or unparsable window, which means that any time is allowed. */
function effectiveWindow({ spec }: Shoot): { beginMs: number; lengthMs: number } | undefined {
  const { begin = '', end = '' } = spec.maintenance?.timeWindow ?? {};
  const beginMs = timeOfDay(begin);
  const lengthMs = withinDay(timeOfDay(end) - marginMs - beginMs);
  return Number.isNaN(lengthMs) ? undefined : { beginMs, lengthMs };
}

export function isInWindow(shoot: Shoot, time: Date): boolean {
  const window = effectiveWindow(shoot);
  return !window || withinDay(time.getTime() - window.beginMs) <= window.lengthMs;
}

export function wasReconciledInWindow(shoot: Shoot, now: Date): boolean {
  const last = new Date(shoot.status?.lastOperation?.lastUpdateTime ?? 0);
  return isInWindow(shoot, last) && now.getTime() - last.getTime() <= 6 * hourMs;
}

/** Returns the time in the next window at which this shoot's work is due. */
export function nextWindowMoment(shoot: Shoot, now: Date): Date {
  const window = effectiveWindow(shoot);
  if (!window) return new Date(now.getTime() + dayMs);
  const untilBegin = withinDay(window.beginMs - now.getTime()) || dayMs;
  return new Date(now.getTime() + untilBegin + Math.floor(spreadOf(shoot, 'moment') * window.lengthMs));
}

export function defaultWindow(shoot: Shoot): TimeWindow {
  const hour = Math.floor(spreadOf(shoot, 'window') * 24);
  const format = (value: number): string => `${String(value % 24).padStart(2, '0')}0000+0000`;
  return { begin: format(hour), end: format(hour + 1) };
}
