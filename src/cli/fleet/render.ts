import type { Author, HoldTerms, StepProgress } from '../../engine/operation.js';
import { describeFailure } from '../../engine/progress.js';
import { describeChange, describeTrigger } from '../../engine/triggers.js';
import { clip } from '../../lib/text.js';
import type { Freeze } from '../../operations/rollout/rules/freeze.js';
import { aFewOf, counted, formatTable, printable } from '../terminal.js';
import type { Cause } from './causes.js';
import type { Detail } from './detail.js';
import { rowStates } from './rows.js';
import type { Row } from './types.js';

const units = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
] as const;

/** In the largest unit of which there are at least two, as kubectl shows an age. */
export function formatAge(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

const ageOf = (time: string | undefined, now: number): string | undefined =>
  time && Number.isFinite(Date.parse(time)) ? formatAge(now - Date.parse(time)) : undefined;

export const ago = (time: string | undefined, now: number): string | undefined =>
  ageOf(time, now)?.concat(' ago');

export const orDash = (cells: (string | undefined)[]): string[] => cells.map((cell) => cell || '-');

export const describeAuthor = ({ by = 'someone', reason }: Author): string =>
  reason ? `${by}: ${reason}` : by;

/** Counts rows by state, as in `780 Retrying, 20 Held`. */
export const tally = (rows: Row[]): string =>
  rowStates
    .map((state) => [rows.filter((row) => row.state === state).length, state])
    .flatMap(([count, state]) => (count ? `${count} ${state}` : []))
    .join(', ');

/** The expiry comes before the reason, which may be cut. */
function holdRemark({ explicit, until, ...author }: HoldTerms, now: number): string {
  const leftMs = Date.parse(until ?? '') - now;
  const end = until ? (leftMs > 0 ? ` for ${formatAge(leftMs)} more` : ' past its expiry') : '';
  return clip(`${explicit ? 'held' : 'cancelled'}${end} by ${describeAuthor(author)}`, 80);
}

const freezeFact = (freeze: Freeze): string =>
  `${freeze.allWrites ? 'no writes' : 'no version changes'} since ${freeze.since}, by ${describeAuthor(freeze)}`;

export function remarksOn(
  { cancelled, pinned, unserved, watcherSilentSince: silent }: Row,
  now: number,
): string {
  const remarks = [
    unserved,
    silent && `watcher silent for ${ageOf(silent, now) ?? 'some time'}`,
    cancelled && holdRemark(cancelled, now),
    pinned && `${aFewOf(pinned)} pinned`,
  ];
  return remarks.filter(Boolean).join('; ');
}

/** The last two columns are there only if a Kyma is not the default shard's, and if some row has a note. */
export function renderRows(rows: Row[], now: number): string {
  const isSplit = rows.some(({ servedBy = 'pawl' }) => servedBy !== 'pawl');
  const cells = rows.map((row) => [
    ...orDash([row.object, row.state, row.status, row.step, row.errorClass, ago(row.since, now)]),
    ...(isSplit ? orDash([row.servedBy]) : []),
    remarksOn(row, now),
  ]);
  const note = cells.some((row) => row.at(-1)) ? 'NOTE' : '';
  return formatTable([
    ['OBJECT', 'STATE', 'STATUS', 'STEP', 'ERROR', 'SINCE', ...(isSplit ? ['SERVED BY'] : []), note],
    ...cells,
  ]);
}

function renderCause(
  { cause, errorClass, count, example, steps, since, objects }: Cause,
  now: number,
): string {
  const heading = [
    `${errorClass}: ${counted(count, 'object')}`,
    since && `for ${count > 1 ? 'up to ' : ''}${ageOf(since, now)}`,
    steps.length > 0 &&
      `at step ${aFewOf(
        steps.map((step) => `"${step}"`),
        2,
      )}`,
  ];
  const lines = [example && `${count > 1 ? 'such as: ' : ''}${clip(example, 400)}`, aFewOf(objects)];
  return [
    `${heading.filter(Boolean).join(', ')}  [--cause ${cause}]`,
    ...lines.flatMap((line) => (line ? `    ${line}` : [])),
  ]
    .map(printable)
    .join('\n');
}

export function renderCauses(causes: Cause[], now: number, most = Infinity): string {
  const more = causes.length - most;
  const rest = more > 0 ? [`And ${counted(more, 'rarer cause')}: add --by-cause to see all.`] : [];
  return [...causes.slice(0, most).map((cause) => renderCause(cause, now)), ...rest].join('\n');
}

const dated = (time: string, now: number): string => (ago(time, now) ? `${time} (${ago(time, now)})` : time);

function noteOf(step: StepProgress, now: number): string {
  if (step.state === 'Waiting' && step.waitingFor) return step.waitingFor;
  const next = step.nextAttemptAt
    ? ` (next attempt in ${formatAge(Date.parse(step.nextAttemptAt) - now)})`
    : '';
  return step.error ? describeFailure(step.errorClass, step.error, step.errorCodes) + next : '';
}

export function renderDetail(detail: Detail, now: number): string {
  const { run, since, percent, steps, cancelled, watcherSilentSince: silent } = detail;
  // An object that was held before any plan has no operation to speak of.
  const operation = detail.state === 'Held' && detail.operation === 'Plan' ? undefined : detail.operation;
  const facts = Object.entries({
    Object: detail.object,
    Operation: operation && operation + (percent === undefined ? '' : `, ${percent}% done`),
    State: detail.state,
    Since: since && dated(since, now),
    [cancelled?.explicit ? 'Held by' : 'Cancelled by']: cancelled && describeAuthor(cancelled),
    'Held until': cancelled?.until,
    Pinned: detail.pinned?.join(', '),
    Frozen: detail.freeze && freezeFact(detail.freeze),
    Status: detail.status,
    'Served by': [detail.servedBy, detail.unserved].filter(Boolean).join(': '),
    Watcher: silent && `silent since ${dated(silent, now)}: edits on the runtime wait for the next sweep`,
    Step: detail.step,
    Error: detail.errorClass && describeFailure(detail.errorClass, detail.error, detail.errorCodes),
    'Triggered by': detail.triggers?.map(describeTrigger).join('; then '),
    Changes: detail.changes?.map(describeChange).join(', '),
    'Ignored signals': detail.ignored?.map(({ signal, by = 'someone' }) => `${signal} from ${by}`).join(', '),
    [run?.closedAt ? 'Last run' : 'Run']:
      run && [run.runId, run.status.toLowerCase(), ago(run.closedAt, now)].filter(Boolean).join(' '),
    'What to do': detail.nextAction,
  }).concat(Object.entries(detail.details ?? {}));
  const summary = formatTable(facts.flatMap(([name, value]) => (value ? [[`${name}:`, value]] : [])));
  const table = (heading: string[], rows: string[][]): string[] =>
    rows.length > 0 ? [formatTable([heading, ...rows])] : [];
  const stepRows = steps.map((step) => [step.name, step.state, String(step.attempts), noteOf(step, now)]);
  const keptRows = (detail.kept ?? []).map(({ object, module, reason }) => [`  ${object}`, module, reason]);
  return [
    summary,
    ...table(['STEP', 'STATE', 'ATTEMPTS', 'NOTE'], stepRows),
    ...table(['  OBJECT', 'MODULE', 'BECAUSE'], keptRows).map((text) => `Kept:\n${text}`),
  ].join('\n\n');
}
