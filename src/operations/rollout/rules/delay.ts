// Why a policy admits no cluster to a new version for now. Rollbacks are never delayed.
import type { Policy } from './policy.js';
import type { RolloutStatus } from './types.js';
import { isWorkingTime, nextWorkingTime } from './working-hours.js';

export interface Delay {
  waitsFor: RolloutStatus['waitsFor'];
  /** Completes "it waits for". */
  what: string;
  until?: string;
}

export function delayOf({ workingHours: hours }: Policy, now: Date, predecessor?: string): Delay | undefined {
  if (predecessor) return { waitsFor: 'Predecessor', what: predecessor };
  if (!hours || isWorkingTime(hours, now)) return undefined;
  const until = nextWorkingTime(hours, now).toISOString();
  const what = `working hours (${hours.start} to ${hours.end}, ${hours.timeZone}), which begin at ${until}`;
  return { waitsFor: 'WorkingHours', what, until };
}

export const delayed = (status: RolloutStatus, { waitsFor, what, until }: Delay): RolloutStatus => ({
  ...status,
  message: `${status.message}; further clusters wait for ${what}`,
  waitsFor: status.waitsFor ?? waitsFor,
  dueAt: [status.dueAt, until].sort()[0],
});
