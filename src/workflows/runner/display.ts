import { defineSearchAttributeKey } from '@temporalio/common';
import {
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { Progress, StepProgress } from '../../domain/operation.js';
import type { Board } from './board.js';
import { rememberError } from './memo.js';

const keyword = (name: string, value: string | undefined) =>
  ({ key: defineSearchAttributeKey(name, 'KEYWORD'), value: value?.slice(0, 200) ?? null }) as const;

/** Errors quote other people's text, which must not become links or markup in the UI. */
const asText = (text: string): string => text.replace(/\s+/g, ' ').replace(/[!-/:-@[-`{-~]/g, '\\$&');

function checklistLine({ name, state, attempts, error, waitingFor }: StepProgress): string {
  if (state === 'Succeeded') return `- ✓ ${asText(name)}`;
  const note = state === 'Waiting' ? waitingFor : error;
  const tries = attempts > 1 ? `, attempt ${attempts}` : '';
  return `- ${error ? '✗' : '○'} ${asText(name)} (${state}${tries})${note ? `: ${asText(note)}` : ''}`;
}

function detailsOf({ operation, state, since, percent, nextAction, cancelled, steps }: Progress): string {
  const heading = `**${asText(operation)}: ${state}** since ${since}, ${percent}% done`;
  const next = nextAction ? `**What to do:** ${nextAction}` : '';
  const author = [cancelled?.by, cancelled?.reason].filter(Boolean).join(': ');
  const held = author && `**Cancelled by** ${asText(author)}`;
  return [heading, held, next, steps.map(checklistLine).join('\n')].filter(Boolean).join('\n\n');
}

/** Keeps what the Temporal UI shows in step with the board. Returns a function that does so at once. */
export function display(board: Board): () => void {
  let attributes = '';
  let details = '';

  const refresh = (): void => {
    const progress = board.progress();
    setCurrentDetails((details = detailsOf(progress)));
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
      await condition(() => detailsOf(board.progress()) !== details);
      refresh();
    }
  });
  return refresh;
}
