import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import {
  type Failure,
  lastErrorMemo,
  longestNote,
  type Progress,
  type Trigger,
} from '../../engine/operation.js';
import { memoKeys } from '../../engine/triggers.js';

/** Pawl gives a run its trigger as it starts it. Anybody else may give any memo. */
export function startingTriggers(): Trigger[] {
  const triggers = workflowInfo().memo?.[memoKeys.triggers];
  return Array.isArray(triggers)
    ? (triggers as (Trigger | null)[]).filter((each): each is Trigger => typeof each?.reason === 'string')
    : [];
}

/** Writes only what is new, in one event. The last error outlasts the failure. */
export function remember({ errorClass, error, errorCodes, triggers, changes, ignored }: Progress): void {
  const lastError: Failure | undefined = errorClass && {
    errorClass,
    message: error?.slice(0, 2 * longestNote) ?? '',
    codes: errorCodes,
  };
  const known = workflowInfo().memo ?? {};
  const news = Object.entries({
    [lastErrorMemo]: lastError,
    [memoKeys.triggers]: triggers,
    [memoKeys.changes]: changes,
    [memoKeys.ignored]: ignored,
  }).filter(([key, value]) => value && JSON.stringify(value) !== JSON.stringify(known[key] ?? []));
  if (news.length > 0) upsertMemo(Object.fromEntries(news));
}
