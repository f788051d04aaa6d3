import { defineSearchAttributeKey } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertSearchAttributes,
  type WorkflowInternalsInterceptor,
} from '@temporalio/workflow';
import { checklistOf } from '../../domain/checklist.js';
import { summarize } from '../../domain/progress.js';
import type { Board, BoardState } from './board.js';
import { rememberError } from './memo.js';

const keyword = (name: string, value: string | undefined) =>
  ({ key: defineSearchAttributeKey(name, 'KEYWORD'), value: value?.slice(0, 200) ?? null }) as const;

let shown: Board | undefined;

/** The checklist is written only when the UI asks for it, so a run that nobody looks at pays nothing. */
export const checklistOnDemand: WorkflowInternalsInterceptor = {
  activate(input, next) {
    const asked = input.activation.jobs?.some(
      (job) => job.queryWorkflow?.queryType === '__temporal_workflow_metadata',
    );
    if (asked && shown) setCurrentDetails(checklistOf(shown.progress(), shown.state.doneEarlier));
    next(input);
  },
};

/** Changes with anything that the search attributes derive from. It is checked often, so it copies little. */
function outlineOf({ operation, outcome, records, runningSince }: BoardState): string {
  const summary = outcome ?? summarize(records, runningSince);
  let outline = `${operation} ${summary.state} ${summary.since}`;
  for (const { name, state, attempts, error, waitingFor } of records) {
    outline += name;
    if (state === 'Succeeded') continue;
    outline += `${state} ${Math.max(attempts, 1)} ${!error} ${state === 'Waiting' ? waitingFor : error}`;
  }
  return outline;
}

/** Keeps what the Temporal UI shows in step with the board. Returns a function that does so at once. */
export function display(board: Board): () => void {
  let attributes = '';
  let outline = '';
  shown = board;

  const refresh = (): void => {
    outline = outlineOf(board.state);
    const progress = board.progress();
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

  // Conditions are checked when everything else has come to rest, so a burst of changes is one upsert.
  void CancellationScope.nonCancellable(async () => {
    for (;;) {
      await condition(() => outlineOf(board.state) !== outline);
      refresh();
    }
  });
  return refresh;
}
