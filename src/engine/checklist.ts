// A run's progress as the Markdown that the Temporal UI shows. Workflows load this file: keep it pure.
import type { RunLink } from './links.js';
import { asCode, asLink, asProse, asText, asTime, lines, maxUrlBytes, urlBytes } from './markdown.js';
import {
  type AnsweredOrder,
  planStepId,
  type Progress,
  type SentSignal,
  type StepProgress,
  type StepState,
} from './operation.js';
import { decisiveStep, isFailing } from './progress.js';

const lastLineBytes = 100;
const linksBytes = 2000;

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

/** One line for each label, with as many of its links as there is room for. */
function linksOf(links: RunLink[], bytes: number): string {
  const byLabel = new Map<string, Set<string>>();
  for (const link of links) {
    const [label, text] = [asText(link.label), asLink(link)];
    if ((bytes -= urlBytes(`${label}, ${text}`)) < 0) break;
    byLabel.set(label, (byLabel.get(label) ?? new Set<string>()).add(text));
  }
  return lines(...[...byLabel].map(([label, texts]) => `**${label}:** ${[...texts].join(', ')}`));
}

const ignoredLine = ({ signal, by = 'someone', at }: SentSignal): string =>
  `**Ignored:** unknown signal ${asCode(signal, 60)} from ${asCode(by, 80)} at ${asTime(at)}`;

function orderLine({ what, by = 'someone', at, reason, refused }: AnsweredOrder): string {
  const why = refused ?? reason;
  const order = `${asCode(what, 120)} from ${asCode(by, 100)} at ${asTime(at)}`;
  return `**${refused ? 'Refused' : 'Order'}:** ${order}${why ? `: ${asCode(why, 400)}` : ''}`;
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

  const head = [
    `### ${operation === 'Plan' ? '' : `${asText(operation)}: `}${state}`,
    lines(
      `**Since:** ${asTime(since)}`,
      blocker && blockerOf(blocker),
      cancelled?.by && `**${cancelled.explicit ? 'Held' : 'Cancelled'} by:** ${asCode(cancelled.by, 150)}`,
      cancelled?.reason && `**Reason:** ${asCode(cancelled.reason, 1000)}`,
      cancelled?.until && `**Until:** ${asTime(cancelled.until)}`,
      nextAction && `**What to do:** ${asProse(nextAction, 1200)}${entry}`,
      ...(progress.orders ?? []).map(orderLine),
      ...(progress.ignored ?? []).map(ignoredLine),
    ),
  ].join('\n\n');
  const lead = [
    lines(head, linksOf(progress.links ?? [], Math.min(linksBytes, maxUrlBytes - urlBytes(head) - 500))),
    steps.length > 0 ? `**Steps:** ${done} of ${steps.length} done` : '',
  ].join('\n\n');
  const checklist = lines(lead, listOf(steps, blocker, maxUrlBytes - urlBytes(lead) - lastLineBytes));
  const whole = `${checklist}\n\n${lines(...facts)}`;
  return (urlBytes(whole) <= maxUrlBytes ? whole : checklist).trimEnd();
}
