import { defineSearchAttributeKey } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertSearchAttributes,
  type WorkflowInternalsInterceptor,
} from '@temporalio/workflow';
import { checklistOf } from '../../engine/checklist.js';
import { summarize, type Summary } from '../../engine/progress.js';
import { type StepRecords, type RunState, shownRecords } from './step-records.js';
import { rememberError } from './memo.js';

const keyword = (name: string, value: string | undefined) =>
  ({ key: defineSearchAttributeKey(name, 'KEYWORD'), value: value?.slice(0, 200) ?? null }) as const;

let displayed: StepRecords | undefined;

/** The checklist is written only when the UI asks for it, so a run that nobody looks at pays nothing. */
export const checklistOnDemand: WorkflowInternalsInterceptor = {
  activate(input, next) {
    const asked = input.activation.jobs?.some(
      (job) => job.queryWorkflow?.queryType === '__temporal_workflow_metadata',
    );
    if (asked && displayed) setCurrentDetails(checklistOf(displayed.shown(), displayed.state.doneEarlier));
    next(input);
  },
};

/** An upsert costs Temporal about as much as an activity, so `PawlStep` alone follows no faster than this. */
const stepLagMs = 5000;

/** What the search attributes and the memo derive from. It is checked often, so it copies little. */
function outlineOf(stepRecords: RunState): { summaryKey: string; step?: string } {
  const { operation, outcome, runningSince } = stepRecords;
  const { state, since, step, error, errorClass }: Summary =
    outcome ?? summarize(shownRecords(stepRecords), runningSince);
  return { summaryKey: `${operation} ${state} ${since} ${errorClass} ${error}`, step };
}

/** Keeps what the Temporal UI shows in step with the board. Returns a function that does so at once. */
export function display(stepRecords: StepRecords): () => void {
  let attributes = '';
  let outline: ReturnType<typeof outlineOf> = { summaryKey: '' };
  displayed = stepRecords;

  const refresh = (): void => {
    outline = outlineOf(stepRecords.state);
    const progress = stepRecords.shown();
    rememberError(progress);
    const { operation, state, step, errorClass, since } = progress;
    const latest = JSON.stringify([operation, state, step, errorClass, since]);
    if (latest === attributes) return;
    attributes = latest;
    upsertSearchAttributes([
      keyword('PawlOperation', operation),
      keyword('PawlState', state),
      keyword('PawlStep', step),
      keyword('PawlError', errorClass),
      { key: defineSearchAttributeKey('PawlSince', 'DATETIME'), value: new Date(since) },
    ]);
  };
  const differs = (part: 'summaryKey' | 'step'): boolean =>
    outlineOf(stepRecords.state)[part] !== outline[part];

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
