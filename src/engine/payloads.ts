// Temporal refuses a payload over 2 MiB, and the workflow task that made it then fails for good. The largest
// that a run makes is a report: its plan, its steps and their texts. These limits keep that sum below.
import { PawlError } from '../lib/errors.js';
import { clip } from '../lib/text.js';
import type { StepProgress } from './operation.js';

export const maxBytes = { activityResult: 512 * 1024, steps: 896 * 1024, activityInput: 1920 * 1024 };

/** Characters in one error or one reason for waiting, and in those of all steps together. */
export const longestText = 4000;
const longestTexts = 80_000;

/** What a step's state, counts and times add to its names. */
const recordBytes = 200;

export const bytesOf = (value: unknown): number => new TextEncoder().encode(JSON.stringify(value)).length;

function checkBytes(what: string, bytes: number, limit: number): void {
  if (bytes <= limit) return;
  const message = `${what} would take ${Math.ceil(bytes / 1024)} KiB in Temporal, and the limit is ${limit / 1024} KiB`;
  throw new PawlError('LimitExceeded', message, { retryable: false });
}

export const checkResult = (activity: string, result: unknown): void =>
  checkBytes(`the result of ${activity}`, bytesOf(result), maxBytes.activityResult);

export const checkInput = (activity: string, args: unknown[]): void =>
  checkBytes(`the input of ${activity}`, bytesOf(args), maxBytes.activityInput);

export function checkSteps(steps: { id: string; name: string; key?: string }[]): void {
  const names = bytesOf(steps.map(({ id, name, key }) => [id, name, key]));
  checkBytes(`the plan's ${steps.length} steps`, names + steps.length * recordBytes, maxBytes.steps);
}

/** The more steps have a text, the shorter each is cut. */
export function withTextsClipped<T extends Pick<StepProgress, 'error' | 'waitingFor'>>(steps: T[]): T[] {
  const texts = steps.flatMap(({ error, waitingFor }) => [error, waitingFor]).filter((text) => !!text);
  const length = Math.min(longestText, Math.floor(longestTexts / texts.length));
  return steps.map((step) => ({
    ...step,
    ...(step.error && { error: clip(step.error, length) }),
    ...(step.waitingFor && { waitingFor: clip(step.waitingFor, length) }),
  }));
}
