import { defineSearchAttributeKey, type SearchAttributeUpdatePair } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertSearchAttributes,
  type WorkflowInternalsInterceptor,
} from '@temporalio/workflow';
import { checklistOf } from '../../engine/checklist.js';
import { reportStepId } from '../../engine/operation.js';
import { isFailing, summarize, type Summary } from '../../engine/progress.js';
import { type StepRecords, type RunState, shownRecords } from './step-records.js';
import { remember } from './memo.js';
import { ignoredSignals } from './senders.js';

const keyword = (name: string, value: string | undefined) =>
  ({ key: defineSearchAttributeKey(name, 'KEYWORD'), value: value?.slice(0, 200) ?? null }) as const;

/** Temporal takes a list of one for a `KEYWORD` too, and fails the workflow task for a longer one. */
function keywords(
  name: string,
  values: (string | undefined)[],
  { listAttributes }: RunState,
): SearchAttributeUpdatePair {
  const value = [...new Set(values)]
    .filter((each) => each !== undefined)
    .slice(0, listAttributes?.includes(name) ? 20 : 1);
  return {
    key: defineSearchAttributeKey(name, 'KEYWORD_LIST'),
    value: value.length > 0 ? value : null,
  } as const;
}

let displayed: StepRecords | undefined;

/** The checklist is written only when the UI asks for it, so a run that nobody looks at pays nothing. */
export const checklistOnDemand: WorkflowInternalsInterceptor = {
  activate(input, next) {
    const asked = input.activation.jobs?.some(
      (job) => job.queryWorkflow?.queryType === '__temporal_workflow_metadata',
    );
    if (asked && displayed) setCurrentDetails(checklistOf(displayed.shown()));
    next(input);
  },
};

/** An upsert costs Temporal about as much as an activity, so `PawlStep` alone follows no faster than this. */
const stepLagMs = 5000;

/** What the search attributes and the memo derive from. It is checked often, so it copies little. */
function outlineOf(run: RunState): { summaryKey: string; step?: string } {
  const { operation, outcome, runningSince, triggers, changes } = run;
  const records = shownRecords(run);
  const { state, since, step, error, errorClass }: Summary = outcome ?? summarize(records, runningSince);
  const failing = records.filter(isFailing).map((each) => `${each.state} ${each.errorClass}`);
  const noted = JSON.stringify([triggers, changes, ignoredSignals().length, run.cancelledRun?.link]);
  // The final report is over too soon to be worth a timer.
  const isReporting = records.some(({ id, name }) => id === reportStepId && name === step);
  return {
    summaryKey: `${operation} ${state} ${since} ${errorClass} ${error} ${failing.join()} ${noted}`,
    step: isReporting ? undefined : step,
  };
}

/** Keeps what the Temporal UI shows in step with the board. Returns a function that does so at once. */
export function display(stepRecords: StepRecords): () => void {
  let attributes = '';
  let outline: ReturnType<typeof outlineOf> = { summaryKey: '' };
  displayed = stepRecords;

  const refresh = (): void => {
    outline = outlineOf(stepRecords.state);
    const progress = stepRecords.shown();
    remember(progress);
    const { operation, state, step, errorClass, since } = progress;
    const failing = progress.steps.filter(isFailing);
    const updates = [
      keyword('PawlOperation', operation),
      keywords('PawlState', [state, ...failing.map((each) => each.state)], stepRecords.state),
      keyword('PawlStep', step),
      keywords('PawlError', [errorClass, ...failing.map((each) => each.errorClass)], stepRecords.state),
      { key: defineSearchAttributeKey('PawlSince', 'DATETIME'), value: new Date(since) },
    ];
    const latest = JSON.stringify(updates);
    if (latest === attributes) return;
    attributes = latest;
    upsertSearchAttributes(updates);
  };
  const differs = (part: 'summaryKey' | 'step'): boolean =>
    (outlineOf(stepRecords.state)[part] ?? outline[part]) !== outline[part];

  // Conditions are checked when everything else has come to rest, so a burst of changes is one upsert.
  void CancellationScope.nonCancellable(async () => {
    for (;;) {
      await condition(() => differs('summaryKey') || differs('step'));
      if (!differs('summaryKey')) await condition(() => differs('summaryKey'), stepLagMs);
      refresh();
    }
  });
  return refresh;
}
