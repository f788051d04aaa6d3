// Judges what a check's server answered. Only a clear answer passes or fails: any doubt is `Unknown`.
import { z } from 'zod';
import { parseRecord } from '../../../../engine/annotations.js';
import type { CheckStatus } from '../types.js';
import type { Bounds, HttpCheck } from './spec.js';

export type Measurement = Pick<CheckStatus, 'outcome' | 'message'>;

export interface Answer {
  status: number;
  text: string;
}

export const unknown = (message: string): Measurement => ({ outcome: 'Unknown', message });

/** `of` says what was measured. It comes last, because a long one is cut. */
function within({ min, max }: Bounds, value: number, of = ''): Measurement {
  if (!Number.isFinite(value)) return unknown(`the value is ${value}${of}`);
  if (max !== undefined && value > max)
    return { outcome: 'Failed', message: `${value} is above the maximum of ${max}${of}` };
  if (min !== undefined && value < min)
    return { outcome: 'Failed', message: `${value} is below the minimum of ${min}${of}` };
  return { outcome: 'Passed', message: `the value is ${value}${of}` };
}

const numberIn = (text: string): number => (text.trim() ? Number(text.replace(/Inf$/, 'Infinity')) : NaN);

const sample = z.tuple([z.number(), z.string()]);
const series = z.object({ metric: z.record(z.string(), z.string()), value: sample });
const queryAnswer = z.object({
  status: z.enum(['success', 'error']),
  error: z.string().optional(),
  warnings: z.array(z.string()).default([]),
  data: z.unknown().optional(),
});
const instantResult = z.union([
  z.object({ resultType: z.literal('vector'), result: z.array(series) }).transform(({ result }) => result),
  z
    .object({ resultType: z.literal('scalar'), result: sample })
    .transform(({ result }) => [{ metric: {}, value: result }]),
]);

/** Every series must be within the bounds. */
export function judgeQuery(bounds: Bounds, { status, text }: Answer): Measurement {
  const answer = parseRecord(text, queryAnswer);
  if (answer?.error) return unknown(`Prometheus refused the query: ${answer.error}`);
  if (status !== 200) return unknown(`it answered HTTP ${status}`);
  if (answer?.status !== 'success') return unknown("the answer is not Prometheus's");
  // A warning can mean that part of the data is missing. Some versions list mere hints there too.
  const warning = answer.warnings.find((each) => !each.startsWith('PromQL info'));
  if (warning) return unknown(`Prometheus warned: ${warning}`);
  const found = instantResult.safeParse(answer.data).data;
  if (!found) return unknown('the query must give a scalar, or an instant vector of numbers');
  const all = found.map(({ metric, value }) => {
    const labels = Object.entries(metric).map(([name, label]) => `${name}="${label}"`);
    return within(bounds, numberIn(value[1]), labels.length > 0 ? ` for {${labels.join(', ')}}` : '');
  });
  const worst = ['Failed', 'Unknown'].flatMap((bad) => all.find(({ outcome }) => outcome === bad) ?? [])[0];
  if (!worst && all.length > 1) return { outcome: 'Passed', message: `${all.length} series are in range` };
  return worst ?? all[0] ?? unknown('the query gave no data');
}

/** These speak of the address, the credentials or a proxy, and not of the release. */
const noVerdict = [401, 403, 404, 405, 407, 408, 413, 414, 429, 501, 502, 503, 504];

function valueAt(path: string, json: unknown): unknown {
  return path
    .split('.')
    .reduce<unknown>(
      (value, key) =>
        typeof value === 'object' && value && Object.hasOwn(value, key)
          ? (value as Record<string, unknown>)[key]
          : undefined,
      json,
    );
}

export function judgeCall({ field, equals, ...bounds }: HttpCheck, { status, text }: Answer): Measurement {
  const message = `it answered HTTP ${status}`;
  if (status < 200 || status > 299)
    return field || status < 400 || noVerdict.includes(status)
      ? unknown(message)
      : { outcome: 'Failed', message };
  if (!field) return { outcome: 'Passed', message };
  const value = valueAt(field, parseRecord(text, z.unknown()));
  if (typeof value !== 'string' && typeof value !== 'number' && typeof value !== 'boolean')
    return unknown(`the answer is not JSON with a value at ${field}`);
  if (equals === undefined) return within(bounds, numberIn(String(value)), ` for ${field}`);
  return String(value) === equals
    ? { outcome: 'Passed', message: `${field} is ${equals}` }
    : { outcome: 'Failed', message: `${field} should be ${equals}, and is ${value}` };
}
