import { CronExpressionParser } from 'cron-parser';
import { messageOf } from '../../../lib/errors.js';
import type { Shoot } from './types.js';

/** A firing that Pawl missed by more than this is skipped. */
const deadlineMs = 2 * 3_600_000;

export interface Firing {
  hibernate: boolean;
  at: Date;
}

interface Entry {
  cron: string;
  location: string;
  hibernate: boolean;
}

const entriesOf = ({ spec }: Shoot): Entry[] =>
  (spec.hibernation?.schedules ?? []).flatMap(({ start, end, location }) => [
    ...(start ? [{ cron: start, location: location || 'UTC', hibernate: true }] : []),
    ...(end ? [{ cron: end, location: location || 'UTC', hibernate: false }] : []),
  ]);

const firingOf = ({ cron, location, hibernate }: Entry, from: Date, direction: 'next' | 'prev'): Firing => ({
  hibernate,
  at: CronExpressionParser.parse(cron.trim(), { currentDate: from, tz: location })[direction]().toDate(),
});

function problemOf(entry: Entry, now: Date): string | undefined {
  try {
    firingOf(entry, now, 'next');
    return undefined;
  } catch (error) {
    return `hibernation schedule ${JSON.stringify(entry.cron)} in ${entry.location} is invalid: ${messageOf(error)}`;
  }
}

export const scheduleProblem = (shoot: Shoot, now: Date): string | undefined =>
  entriesOf(shoot)
    .map((entry) => problemOf(entry, now))
    .find(Boolean);

const firings = (shoot: Shoot, from: Date, direction: 'next' | 'prev'): Firing[] =>
  entriesOf(shoot)
    .filter((entry) => !problemOf(entry, from))
    .map((entry) => firingOf(entry, from, direction))
    .sort((a, b) => a.at.getTime() - b.at.getTime());

/** The latest firing that has not been acted on. */
export function dueFiring(shoot: Shoot, now: Date): Firing | undefined {
  const handled = shoot.status?.lastHibernationTriggerTime ?? shoot.metadata.creationTimestamp ?? 0;
  const after = Math.max(new Date(handled).getTime(), now.getTime() - deadlineMs);
  // `prev` excludes its starting point, so start a second later to include a firing that is due now.
  const justAfterNow = new Date((Math.floor(now.getTime() / 1000) + 1) * 1000);
  const latest = firings(shoot, justAfterNow, 'prev').at(-1);
  return latest && latest.at.getTime() > after ? latest : undefined;
}

export const nextFiring = (shoot: Shoot, now: Date): Date | undefined => firings(shoot, now, 'next')[0]?.at;
