import { describeFailure } from '../../engine/progress.js';
import { describeChange, describeTrigger } from '../../engine/triggers.js';
import { timestamp } from '../../lib/kube/objects.js';
import { clip } from '../../lib/text.js';
import { formatDuration } from '../../lib/duration.js';
import { ago, describeAuthor, orDash } from '../fleet/render.js';
import { formatTable, printable } from '../terminal.js';
import type { PastOperation } from './operations.js';

const moment = (time: string): string => timestamp(new Date(time));

function lengthOf(ms: number): string {
  const precisionMs = ms < 10_000 ? 100 : 1000;
  return formatDuration(Math.round(ms / precisionMs) * precisionMs);
}

const triggerWidth = 70;

const notesOn = ({
  trigger = '',
  changes,
  laterTriggers,
  requests = [],
  lastError,
}: PastOperation): string[] => [
  ...(clip(trigger, triggerWidth) === trigger ? [] : [trigger]),
  ...changes.map(describeChange),
  ...laterTriggers.map(({ trigger, author }) => `then ${describeTrigger({ reason: trigger, by: author })}`),
  ...requests.map((request) => `${request.action} at ${moment(request.at)} by ${describeAuthor(request)}`),
  ...(lastError
    ? [clip(`last error: ${describeFailure(lastError.errorClass, lastError.message, lastError.codes)}`, 300)]
    : []),
];

export function renderHistory(
  operations: PastOperation[],
  now: number,
  { withObjects = false } = {},
): string {
  const rows = operations.map(
    ({ object, startedAt, operation, trigger = '', author = '', durationMs, open, outcome }) =>
      orDash([
        `${moment(startedAt)} (${ago(startedAt, now)})`,
        ...(withObjects ? [object] : []),
        operation,
        clip(trigger, triggerWidth),
        clip(author, 40),
        lengthOf(durationMs),
        open ? `${outcome} (still open)` : outcome,
      ]),
  );
  const [heading, ...lines] = formatTable([
    ['STARTED', ...(withObjects ? ['OBJECT'] : []), 'OPERATION', 'TRIGGER', 'AUTHOR', 'DURATION', 'OUTCOME'],
    ...rows,
  ]).split('\n');
  const entries = operations.flatMap((operation, index) => [
    lines[index],
    ...notesOn(operation).map((note) => `    ${printable(note)}`),
  ]);
  return [heading, ...entries].join('\n');
}
