// How steps add up to an operation's state. Workflows load this file: keep it pure.
import {
  type Backoff,
  type HoldTerms,
  type OperationState,
  planStepId,
  type Progress,
  reportStepId,
  type StepProgress,
  type StepState,
} from './operation.js';

/** Trouble outranks work, and work outranks waiting. */
const precedence = ['Retrying', 'Blocked', 'Running', 'Waiting'] as const;

const isOwn = ({ id }: StepProgress): boolean => id === planStepId || id === reportStepId;

export const isFailing = (step: StepProgress): boolean =>
  step.state === 'Retrying' || step.state === 'Blocked';

export const nextActions: Record<OperationState, string | undefined> = {
  Running: undefined,
  Succeeded: undefined,
  Waiting: 'Nothing, unless it takes too long: it carries on by itself. Cancel to hold it.',
  Retrying: 'Fix the cause: it retries by itself. Send retry to skip the backoff, or cancel to hold it.',
  Blocked: 'Retrying cannot fix this. Change what the error names, or send retry once it is fixed.',
  Held: 'It was cancelled, and nothing is written to it. Send retry, or change its spec on the control plane, to release it.',
};

export const unfreezeAction = 'All writes are frozen. Once that is no longer needed, run `pawl unfreeze`.';

export const unpinAction = (kyma: string, module: string): string =>
  `${module} is pinned, so no release or rollback reaches it. If its version is at fault, run \`pawl unpin ${kyma} ${module}\`. If not, fix what the step names, or wait.`;

export function nextActionOf(state: OperationState, { explicit, until }: HoldTerms = {}): string | undefined {
  if (state !== 'Held' || !explicit) return nextActions[state];
  const end = until
    ? 'Wait for the hold to expire, or send retry to release it now'
    : 'Send retry to release it';
  return `It is held, and neither an edit nor its deletion is acted on. ${end}.`;
}

/** The runner's own steps do not count. */
export function countOf(steps: StepProgress[], doneEarlier = 0): { done: number; all: number } {
  const planned = steps.filter((step) => !isOwn(step));
  const done = planned.filter((step) => step.state === 'Succeeded');
  return { done: done.length + doneEarlier, all: planned.length + doneEarlier };
}

export function percentOf(steps: StepProgress[], doneEarlier = 0): number {
  const { done, all } = countOf(steps, doneEarlier);
  return all === 0 ? 0 : Math.floor((100 * done) / all);
}

/** Most waits end with their first look, and until one has a reason it is as good as work. */
export const shownState = ({ state, waitingFor }: StepProgress): StepState =>
  state === 'Waiting' && !waitingFor ? 'Running' : state;

/** The step that explains the operation's state. */
export function decisiveStep(steps: StepProgress[]): StepProgress | undefined {
  // Planning again is routine, and must not make a waiting operation look busy.
  const telling = steps.filter((step) => step.id !== planStepId || isFailing(step));
  for (const state of precedence) {
    const step = telling.find((candidate) => shownState(candidate) === state);
    if (step) return step;
  }
  return steps.find((step) => step.state === 'Running');
}

export type Summary = Pick<Progress, 'state' | 'since' | 'step' | 'error' | 'errorClass' | 'errorCodes'>;

export const failureIn = ({
  name,
  error,
  errorClass,
  errorCodes,
}: StepProgress): Omit<Summary, 'state' | 'since'> => ({
  step: name,
  error,
  errorClass,
  errorCodes,
});

/** Such as `Failed (ERR_INFRA_QUOTA_EXCEEDED): no addresses are left`. */
export const describeFailure = (errorClass = 'Error', message?: string, codes?: string[]): string =>
  `${errorClass}${codes?.length ? ` (${codes.join(', ')})` : ''}${message ? `: ${message}` : ''}`;

export function summarize(steps: StepProgress[], runningSince: string): Summary {
  const step = decisiveStep(steps);
  if (step?.state === 'Retrying' || step?.state === 'Blocked') {
    return { state: step.state, since: step.failingSince ?? runningSince, ...failureIn(step) };
  }
  if (step && shownState(step) === 'Waiting') {
    // A step that keeps timing out and waiting again must not look new each time.
    const since = step.failingSince ?? step.waitingSince ?? runningSince;
    return { state: 'Waiting', since, step: step.name };
  }
  return { state: 'Running', since: runningSince, step: step?.name };
}

/** Doubles up to the ceiling. `random`, from 0 to 1, takes off up to a tenth, so that a fleet spreads out. */
export const backoffDelay = ({ baseMs, maxMs }: Backoff, failures: number, random: number): number =>
  Math.max(1, Math.round(Math.min(maxMs, baseMs * 2 ** Math.min(failures - 1, 40)) * (1 - random / 10)));

/** Once this holds, a run sleeps until the starter finds that its cluster answers. By default: after 5 minutes. */
export const hasBeenUnreachable = (
  errorClass: string | undefined,
  failingMs: number,
  { maxMs }: Backoff,
): boolean => errorClass === 'Unreachable' && failingMs >= 10 * maxMs;

/** A sleeping run still tries now and then, in case the starter cannot reach a cluster that workers can. */
export const sleepingBackoff = ({ maxMs }: Backoff): Backoff => ({ baseMs: 60 * maxMs, maxMs: 60 * maxMs });
