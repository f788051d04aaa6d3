// A run's progress as the Markdown that the Temporal UI shows. Workflows load this file: keep it pure.
import { planStepId, type Progress, type StepProgress, type StepState } from './operation.js';
import { decisiveStep, isFailing } from './progress.js';

/** The UI puts the whole text in a URL, and proxies commonly refuse one of more than 8 KiB. */
export const maxUrlBytes = 7000;
const lastLineBytes = 100;
const urlBytes = (text: string): number => encodeURIComponent(text).length;

/** One line of well-formed text, cut where it would take more than `bytes` of a URL. */
function clip(text: string, bytes: number): string {
  let kept = '';
  for (const character of text.replace(/[\s\p{Cc}\p{Cs}]+/gu, ' ').trim()) {
    if ((bytes -= urlBytes(character)) < 0) return `${kept}…`;
    kept += character;
  }
  return kept;
}

/** The UI's parser takes a backslash only before these, and would show one before any other character. */
const asText = (text: string): string => clip(text, 150).replace(/[\\`*_{}[\]()#+\-.!:|&<>~$]/g, '\\$&');

/** Outside code the UI would also curl quotes and set `1/3` as a fraction. */
function asCode(text: string, bytes: number): string {
  // The UI fills in these three placeholders even in code, unless a word joiner breaks them.
  const line = clip(text, bytes).replace(/\{(?=(namespace|workflowId|runId)\})/g, '{\u2060');
  const fence = '`'.repeat(1 + Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length)));
  return `${fence} ${line || '-'} ${fence}`;
}

const lines = (...all: (string | undefined)[]): string => all.filter(Boolean).join('\n');

const asTime = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;

/** In the order in which steps get a line when there is no room for all. */
const marks: Record<StepState, string> = {
  Blocked: '✗',
  Retrying: '✗',
  Waiting: '►',
  Running: '►',
  Cancelled: '■',
  Pending: '○',
  Succeeded: '✓',
};
const urgency = Object.keys(marks);

const noteOf = (step: StepProgress): string | undefined =>
  isFailing(step)
    ? `${step.errorClass}: ${step.error}`
    : step.state === 'Waiting'
      ? step.waitingFor
      : undefined;

function lineOf(step: StepProgress, isBlocker: boolean): string {
  const { name, state, attempts } = step;
  if (state === 'Succeeded' || state === 'Pending') return `${marks[state]} ${asText(name)}`;
  const note = !isBlocker && noteOf(step);
  const how = `${state.toLowerCase()}${attempts > 1 ? `, attempt ${attempts}` : ''}`;
  return `${marks[state]} **${asText(name)}** (${how})${note ? ` ${asCode(note, 250)}` : ''}`;
}

function listOf(steps: StepProgress[], blocker: StepProgress | undefined, bytes: number): string {
  const shown = new Map<StepProgress, string>();
  for (const step of steps.toSorted((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state))) {
    const line = lineOf(step, step === blocker);
    if ((bytes -= urlBytes(`${line}\n`)) < 0) break;
    shown.set(step, line);
  }
  const more = steps.length - shown.size;
  return steps
    .flatMap((step) => shown.get(step) ?? [])
    .concat(more > 0 ? `and ${more} more, which \`pawl status\` lists` : [])
    .join('\n');
}

function blockerOf(step: StepProgress): string {
  const cause = noteOf(step);
  return lines(
    `**Blocker:** ${asText(step.name)}`,
    cause && `**Cause:** ${asCode(cause, 1200)}`,
    step.nextAttemptAt && `**Next attempt:** ${asTime(step.nextAttemptAt)}`,
  );
}

/** The state, the blocker, the next action and the steps. Other people's text never becomes markup. */
export function checklistOf(
  progress: Progress,
  doneEarlier: Pick<StepProgress, 'id' | 'name'>[] = [],
): string {
  const { operation, state, since, errorClass, nextAction, cancelled, details = {} } = progress;
  const steps = [
    ...doneEarlier.map((step): StepProgress => ({ ...step, state: 'Succeeded', attempts: 1 })),
    // Planning is routine, and worth a line only while it lasts.
    ...progress.steps.filter((step) => step.id !== planStepId || step.state !== 'Succeeded'),
  ];
  const blocker = state === 'Running' ? undefined : decisiveStep(steps);
  const done = steps.filter((step) => step.state === 'Succeeded').length;
  const entry = errorClass ? ` See **${asText(errorClass)}** in the runbook.` : '';
  const facts = Object.entries(details).map(([name, value]) => `${asText(name)}: ${asCode(value, 150)}`);

  const lead = [
    `### ${operation === 'Plan' ? '' : `${asText(operation)}: `}${state}`,
    lines(
      `**Since:** ${asTime(since)}`,
      blocker && blockerOf(blocker),
      cancelled?.by && `**Cancelled by:** ${asCode(cancelled.by, 150)}`,
      cancelled?.reason && `**Reason:** ${asCode(cancelled.reason, 1000)}`,
      nextAction && `**What to do:** ${nextAction}${entry}`,
    ),
    steps.length > 0 ? `**Steps:** ${done} of ${steps.length} done` : '',
  ].join('\n\n');
  const checklist = lines(lead, listOf(steps, blocker, maxUrlBytes - urlBytes(lead) - lastLineBytes));
  const whole = `${checklist}\n\n${lines(...facts)}`;
  return (urlBytes(whole) <= maxUrlBytes ? whole : checklist).trimEnd();
}
