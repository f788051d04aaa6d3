// What the query and the UI say of a run, beyond what it reports to its object.
import type { RunLink } from '../../engine/links.js';
import type { Progress, Recalled, StepProgress } from '../../engine/operation.js';
import { decisiveStep, failureIn } from '../../engine/progress.js';
import { ignoredSignals } from './senders.js';

export interface Background extends Pick<Progress, 'triggers' | 'changes' | 'links' | 'orders'> {
  /** Until the step that it was at has succeeded. */
  terminatedRun?: Recalled['terminated'];
  /** For a parked run, until it goes to work. */
  cancelledRun?: { link: RunLink; work?: Pick<Progress, 'operation' | 'steps' | 'doneEarlier'> };
}

const maxIgnored = 3;

/** The trouble that a terminated run was in has not begun anew just because another run has found it. */
function sinceOf({ state, since, step, errorClass }: Progress, earlier: Recalled['terminated']): string {
  const troubles = earlier?.state === 'Waiting' ? ['Waiting'] : ['Retrying', 'Blocked', 'Waiting'];
  if (!earlier || !troubles.includes(earlier.state) || !troubles.includes(state)) return since;
  const isSame = step === earlier.step || (!!errorClass && errorClass === earlier.errorClass);
  return isSame && earlier.since < since ? earlier.since : since;
}

function stoppedAt(steps: StepProgress[]): Partial<Progress> {
  const cancelled = steps.filter(({ state }) => state === 'Cancelled');
  const step = cancelled.find(({ error }) => error) ?? cancelled[0];
  return step ? failureIn(step) : {};
}

export function shownProgress(progress: Progress, run: Background): Progress {
  const { state, steps } = progress;
  const advice = state === 'Running' ? undefined : decisiveStep(steps);
  const links = [
    ...(run.cancelledRun ? [run.cancelledRun.link] : []),
    ...(advice?.links ?? []),
    ...(run.links ?? []),
  ];
  const ignored = ignoredSignals().slice(-maxIgnored);
  return {
    ...progress,
    ...(state === 'Held' && stoppedAt(steps)),
    since: sinceOf(progress, run.terminatedRun),
    nextAction: advice?.nextAction ?? progress.nextAction,
    triggers: run.triggers,
    changes: run.changes,
    orders: run.orders,
    links: links.length > 0 ? links : undefined,
    ignored: ignored.length > 0 ? ignored : undefined,
  };
}
