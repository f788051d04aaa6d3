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

/** Explains the dispatcher's signal reasons in plainer words. */
const triggers = new Map([
  ['held', 'parked after a cancel'],
  ['unconverged', 'new or unfinished'],
  ['changed', 'its inputs changed'],
]);

const notesOn = ({ requests, lastError }: PastOperation): string[] => [
  ...requests.map((request) => `${request.action} at ${moment(request.at)} by ${describeAuthor(request)}`),
  ...(lastError ? [clip(`last error: ${lastError.errorClass}: ${lastError.message}`, 300)] : []),
];

export function renderHistory(operations: PastOperation[], now: number): string {
  const rows = operations.map(({ startedAt, operation, trigger = '', durationMs, open, outcome }) =>
    orDash([
      `${moment(startedAt)} (${ago(startedAt, now)})`,
      operation,
      triggers.get(trigger) ?? clip(trigger, 60),
      lengthOf(durationMs),
      open ? `${outcome} (still open)` : outcome,
    ]),
  );
  const [heading, ...lines] = formatTable([
    ['STARTED', 'OPERATION', 'TRIGGER', 'DURATION', 'OUTCOME'],
    ...rows,
  ]).split('\n');
  const entries = operations.flatMap((operation, index) => [
    lines[index],
    ...notesOn(operation).map((note) => `    ${printable(note)}`),
  ]);
  return [heading, ...entries].join('\n');
}
