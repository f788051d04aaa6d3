// A run's progress as the Markdown that the Temporal UI shows. Workflows load this file: keep it pure.
import type { RunLink } from './links.js';
import { asCode, asLink, asProse, asText, asTime, lines, maxUrlBytes, urlBytes } from './markdown.js';
import {
  type AnsweredOrder,
  type Change,
  planStepId,
  type Progress,
  type SentSignal,
  type StepProgress,
  type StepState,
  type Trigger,
} from './operation.js';
import { countOf, decisiveStep, describeFailure, isFailing } from './progress.js';
import { describeChange, describeReason } from './triggers.js';

const lastLineBytes = 100;
/** Of the room that the blocker leaves, the steps get at least this. */
const stepsBytes = 800;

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

function noteOf(step: StepProgress): string | undefined {
  const { state, errorClass, error, errorCodes, waitingFor } = step;
  if (isFailing(step) || (state === 'Cancelled' && error))
    return describeFailure(errorClass, error, errorCodes);
  return state === 'Waiting' || state === 'Cancelled' ? waitingFor : undefined;
}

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
    `**${step.state === 'Cancelled' ? 'Stopped at' : 'Blocker'}:** ${asText(step.name)}`,
    cause && `**Cause:** ${asCode(cause, 1200)}`,
    step.nextAttemptAt && `**Next attempt:** ${asTime(step.nextAttemptAt)}`,
  );
}

type Item = [label: string, text: string];

/** One line for each label, with as many of its items as there is room for. */
function labelled(items: Item[], bytes: number): string {
  const byLabel = new Map<string, Set<string>>();
  for (const [label, text] of items) {
    const texts = byLabel.get(label) ?? new Set<string>();
    if (texts.has(text)) continue;
    bytes -= urlBytes(texts.size > 0 ? `, ${text}` : `\n**${label}:** ${text}, …`);
    if (bytes >= 0) byLabel.set(label, texts.add(text));
    else if (texts.size > 0) texts.add('…');
  }
  return lines(...[...byLabel].map(([label, texts]) => `**${label}:** ${[...texts].join(', ')}`));
}

const triggerItem = ({ reason, by }: Trigger, index: number): Item => [
  index === 0 ? 'Triggered by' : 'Then by',
  asCode(describeReason(reason), 300) + (by ? ` (author: ${asCode(by, 150)})` : ''),
];
const linkItem = (link: RunLink): Item => [asText(link.label), asLink(link)];
const changeItem = (change: Change): Item => ['Changes', asCode(describeChange(change), 200)];

/** What is known when a run starts. Temporal stores it, so the UI shows it with no worker. */
export const startDetailsOf = (trigger: Trigger): string =>
  labelled([triggerItem(trigger, 0), ...(trigger.link ? [linkItem(trigger.link)] : [])], maxUrlBytes);

/** Why the run happened, what it changes, and the runs that it has to do with. */
function backgroundOf({ triggers = [], changes = [], links = [] }: Progress, bytes: number): string {
  const allLinks = [...links, ...triggers.flatMap(({ link }) => link ?? [])];
  const linked = labelled(allLinks.map(linkItem), bytes / 2);
  const told = [...triggers.map(triggerItem), ...changes.map(changeItem)];
  return lines(labelled(told, Math.min(bytes - urlBytes(linked), 2000)), linked);
}

const ignoredLine = ({ signal, by = 'someone', at }: SentSignal): string =>
  `**Ignored:** unknown signal ${asCode(signal, 60)} from ${asCode(by, 80)} at ${asTime(at)}`;

function orderLine({ what, by = 'someone', at, reason, refused, waitsForHold }: AnsweredOrder): string {
  const why = refused ?? reason;
  const wait = waitsForHold ? '. It waits for the hold: send retry to lift that' : '';
  const order = `${asCode(what, 120)} from ${asCode(by, 100)} at ${asTime(at)}`;
  return `**${refused ? 'Refused' : 'Order'}:** ${order}${why ? `: ${asCode(why, 400)}` : ''}${wait}`;
}

/** The state, the blocker, the next action and the steps. Other people's text never becomes markup. */
export function checklistOf(progress: Progress): string {
  const {
    operation,
    state,
    since,
    errorClass,
    nextAction,
    cancelled,
    details = {},
    doneEarlier = [],
  } = progress;
  const steps = [
    ...doneEarlier.map((step): StepProgress => ({ ...step, state: 'Succeeded', attempts: 1 })),
    // Planning is routine, and worth a line only while it lasts.
    ...progress.steps.filter((step) => step.id !== planStepId || step.state !== 'Succeeded'),
  ];
  const stopped = steps.find((step) => step.state === 'Cancelled' && step.name === progress.step);
  const blocker = state === 'Running' ? undefined : (decisiveStep(steps) ?? stopped);
  const { done, all } = countOf(steps);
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
  const background = backgroundOf(progress, Math.min(4000, maxUrlBytes - urlBytes(head) - stepsBytes));
  const lead = [
    head,
    ...(background ? [background] : []),
    all > 0 ? `**Steps:** ${done} of ${all} done (${progress.percent}%)` : '',
  ].join('\n\n');
  const checklist = lines(lead, listOf(steps, blocker, maxUrlBytes - urlBytes(lead) - lastLineBytes));
  const whole = `${checklist}\n\n${lines(...facts)}`;
  return (urlBytes(whole) <= maxUrlBytes ? whole : checklist).trimEnd();
}
