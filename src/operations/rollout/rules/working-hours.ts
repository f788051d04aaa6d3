// A policy's working hours. They follow the wall clock of their time zone, whatever daylight saving does to it.
import { z } from 'zod';

const week = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'] as const;
const minuteMs = 60_000;

/** A format is costly to make, and every plan of a Kyma parses the policies. */
const clocks = new Map<string, Intl.DateTimeFormat>();

function clockIn(timeZone: string): Intl.DateTimeFormat {
  const shown = { weekday: 'short', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
  const clock = clocks.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { timeZone, ...shown });
  clocks.set(timeZone, clock);
  return clock;
}

function isTimeZone(name: string): boolean {
  try {
    return /^[A-Za-z]/.test(name) && !!clockIn(name);
  } catch {
    return false;
  }
}

export const workingHoursSchema = z
  .strictObject({
    days: z.array(z.enum(week)).min(1).default(week.slice(0, 5)),
    start: z.string().regex(/^([01]\d|2[0-3]):[0-5]\d$/, 'expected a time such as 09:00'),
    end: z.string().regex(/^(([01]\d|2[0-3]):[0-5]\d|24:00)$/, 'expected a time such as 17:00'),
    timeZone: z.string().refine(isTimeZone, 'expected a time zone such as Europe/Berlin or UTC'),
  })
  .refine(({ start, end }) => start !== end, 'start and end are the same: a whole day is 00:00 to 24:00');

export type WorkingHours = z.infer<typeof workingHoursSchema>;

/** Hours that run past midnight belong to the day on which they start. */
export function isWorkingTime({ days, start, end, timeZone }: WorkingHours, at: Date): boolean {
  const parts = clockIn(timeZone).formatToParts(at);
  const { weekday, hour, minute } = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  const [today, time] = [week.findIndex((day) => day === weekday), `${hour}:${minute}`];
  const works = (index: number): boolean => days.some((day) => day === week.at(index));
  if (start < end) return works(today) && time >= start && time < end;
  return (works(today) && time >= start) || (works(today - 1) && time < end);
}

/**
 * When working hours next begin. Time zones differ and change by quarters of an hour, so in each quarter only
 * two moments can be the first: its beginning, where a clock may jump, and the minute of `start`.
 */
export function nextWorkingTime(hours: WorkingHours, now: Date): Date {
  const quarterMs = 15 * minuteMs;
  const offsets = new Set([0, (Number(hours.start.slice(3)) % 15) * minuteMs]);
  for (let quarter = Math.floor(now.getTime() / quarterMs) * quarterMs; ; quarter += quarterMs) {
    const moments = [...offsets].map((offset) => new Date(quarter + offset));
    const first = moments.find((moment) => moment > now && isWorkingTime(hours, moment));
    if (first) return first;
  }
}
