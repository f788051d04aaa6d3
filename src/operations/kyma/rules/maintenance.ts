import { z } from 'zod';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { firstIssue } from '../../../lib/schema.js';
import { labels } from './names.js';

export interface MaintenanceWindow {
  begin: Date;
  end: Date;
}

/** With `days`, `begin` and `end` are times of day, midnight UTC if left out. Without, they are instants. */
type WindowRule = z.infer<typeof windowSchema>;

export interface MaintenancePolicy {
  rules: { match: { label: string; pattern: RegExp }[]; windows: WindowRule[] }[];
  default?: WindowRule;
}

const dayMs = 86_400_000;
const weekdays = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'] as const;
const timeOfDay = /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/;
const instant = z.iso.datetime({ offset: true });

/** The keys are lower case because Go ignores case in JSON, and real policies vary `globalAccountID`. */
const matchLabels = new Map<string, string>([
  ['globalaccountid', labels.globalAccountId],
  ['plan', labels.plan],
  ['region', labels.region],
  ['platformregion', labels.platformRegion],
]);

const windowSchema = z
  .object({
    days: z.array(z.enum(weekdays)).nullish(),
    begin: z.string().optional(),
    end: z.string().optional(),
  })
  .superRefine(({ days, ...ends }, context) => {
    const example = days?.length
      ? 'a time of day such as 21:00:00Z'
      : 'an instant such as 2030-01-31T21:00:00Z';
    for (const [key, text] of Object.entries(ends)) {
      const fits = days?.length ? timeOfDay.test(text ?? '') : instant.safeParse(text).success;
      if (!fits) context.addIssue({ code: 'custom', path: [key], message: `expected ${example}` });
    }
  });

const matchSchema = z.record(z.string(), z.string()).transform((match, context) =>
  Object.entries(match).flatMap(([key, source]) => {
    const label = matchLabels.get(key.toLowerCase());
    if (!label || source === '') return [];
    try {
      // Go writes "ignore case" as the prefix `(?i)`, while JavaScript needs a flag.
      const anyCase = source.startsWith('(?i)');
      const pattern = anyCase ? new RegExp(source.slice(4), 'i') : new RegExp(source);
      // A pattern that is too large to compile fails only on first use, so use it now.
      pattern.test('');
      return [{ label, pattern }];
    } catch (error) {
      context.addIssue({ code: 'custom', path: [key], message: messageOf(error) });
      return [];
    }
  }),
);

const policySchema = z.object({
  rules: z
    .array(z.object({ match: matchSchema.default([]), windows: z.array(windowSchema).default([]) }))
    .default([]),
  default: windowSchema.optional(),
});

const invalidPolicy = (cause: string): PawlError =>
  new PawlError('InvalidPolicy', `invalid maintenance policy: ${cause}`);

export function parseMaintenancePolicy(text: string): MaintenancePolicy {
  // Trimming also drops a byte order mark.
  if (text.trim() === '') throw invalidPolicy('the file is empty');
  let json: unknown;
  try {
    json = JSON.parse(text.trim());
  } catch (error) {
    throw invalidPolicy(`it is not JSON: ${messageOf(error)}`);
  }
  const result = policySchema.safeParse(json);
  if (!result.success) throw invalidPolicy(firstIssue(result.error));
  return result.data;
}

/** Lists a rule's windows in time order, from today's UTC date. One that began yesterday is left out. */
function occurrences({ days, begin, end }: WindowRule, now: Date): MaintenanceWindow[] {
  if (!days?.length) return begin && end ? [{ begin: new Date(begin), end: new Date(end) }] : [];
  return Array.from({ length: 8 }, (_, ahead) => new Date(now.getTime() + ahead * dayMs))
    .filter((day) => days.some((name) => weekdays.indexOf(name) === day.getUTCDay()))
    .map((day) => {
      const at = (time = '00:00:00Z'): number => Date.parse(`${day.toISOString().slice(0, 10)}T${time}`);
      return { begin: new Date(at(begin)), end: new Date(at(end) > at(begin) ? at(end) : at(end) + dayMs) };
    });
}

/** Returns the Kyma's current or next window that has more than `minWindowMs` left. */
export function resolveWindow(
  policy: MaintenancePolicy,
  kymaLabels: Record<string, string> | undefined,
  now: Date,
  minWindowMs: number,
): MaintenanceWindow {
  const rule = policy.rules.find(({ match }) =>
    match.some(({ label, pattern }) => kymaLabels?.[label] && pattern.test(kymaLabels[label])),
  );
  const window = [...(rule?.windows ?? []), ...(policy.default ? [policy.default] : [])]
    .flatMap((candidate) => occurrences(candidate, now))
    .find(({ begin, end }) => begin < end && end.getTime() > now.getTime() + minWindowMs);
  if (window) return window;
  const cause = rule
    ? `rule ${policy.rules.indexOf(rule) + 1} has no window left`
    : 'no rule matches the Kyma';
  throw new PawlError(
    'NoMaintenanceWindow',
    `in the maintenance policy, ${cause}, and the default gives none`,
  );
}
