// Keeps the results of a wave's checks, and says which are due and what they mean for the wave.
import { digestOf } from '../../../../lib/digest.js';
import type { CheckStatus } from '../types.js';
import type { Measurement } from './answers.js';
import type { Subject } from './placeholders.js';
import type { Check } from './spec.js';

export interface DueCheck {
  check: Check;
  subject: Subject;
}

/** This round's measurements, under `measurementKey`. */
export type Measurements = Map<string, Measurement>;

export const measurementKey = (wave: string, { name }: Check): string => `${wave}/${name}`;

export interface Review {
  results: CheckStatus[];
  due: Check[];
  /** Why the rollout must halt. */
  failure?: string;
  /** Why the wave cannot pass for now. */
  wait?: string;
}

interface Timing {
  now: Date;
  /** Once the soak has ended, a result from before its end no longer passes the wave. */
  soakEndedAt?: Date;
}

const longestRetryMs = 30_000;

function waitFor({ name, failureLimit }: Check, result: CheckStatus | undefined): string | undefined {
  if (!result) return `the check ${name}`;
  const { outcome, message, failures } = result;
  if (outcome === 'Unknown') return `the check ${name}, which cannot be evaluated: ${message}`;
  if (outcome === 'Failed')
    return `the check ${name}, which has ${failures} of ${failureLimit} allowed failures: ${message}`;
  return undefined;
}

export function reviewChecks(
  { name: wave, checks = [] }: { name: string; checks?: Check[] },
  stored: CheckStatus[] | undefined,
  measurements: Measurements | undefined,
  { now, soakEndedAt }: Timing,
): Review {
  const all = checks.map((check) => {
    // An edited check starts afresh.
    const digest = digestOf(check, 8);
    const last = stored?.find((each) => each.digest === digest);
    const fresh = measurements?.get(measurementKey(wave, check));
    const failures = (last?.failures ?? 0) + Number(fresh?.outcome === 'Failed');
    const result = fresh ? { name: check.name, ...fresh, at: now.toISOString(), failures, digest } : last;
    const at = result ? Date.parse(result.at) : -Infinity;
    const gap = result?.outcome === 'Unknown' ? Math.min(check.interval, longestRetryMs) : check.interval;
    const due = !fresh && (now.getTime() >= at + gap || at < (soakEndedAt?.getTime() ?? 0));
    return { check, result, due, wait: waitFor(check, result) };
  });
  const failed = all.find(({ check, result }) => result && result.failures > check.failureLimit)?.result;
  const due = all.filter((each) => each.due).map(({ check }) => check);
  const unmeasured = soakEndedAt && due[0] && waitFor(due[0], undefined);
  return {
    results: all.flatMap(({ result }) => result ?? []),
    due,
    failure: failed && `failed the check ${failed.name} in wave ${wave}: ${failed.message}`,
    wait: all.find(({ result, wait }) => result && wait)?.wait ?? unmeasured,
  };
}
