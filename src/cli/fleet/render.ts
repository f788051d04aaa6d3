import type { StepProgress } from '../../domain/operation.js';
import { formatTable } from '../terminal.js';
import type { Detail } from './detail.js';
import type { Row } from './rows.js';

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

const ago = (time: string | undefined, now: number): string | undefined =>
  time && Number.isFinite(Date.parse(time)) ? `${formatAge(now - Date.parse(time))} ago` : undefined;

const orDash = (cells: (string | undefined)[]): string[] => cells.map((cell) => cell || '-');

export const renderRows = (rows: Row[], now: number): string =>
  formatTable([
    ['OBJECT', 'STATE', 'STATUS', 'STEP', 'ERROR', 'SINCE'],
    ...rows.map((row) =>
      orDash([row.object, row.state, row.status, row.step, row.errorClass, ago(row.since, now)]),
    ),
  ]);

function noteOf(step: StepProgress, now: number): string {
  if (step.state === 'Waiting' && step.waitingFor) return `waiting for ${step.waitingFor}`;
  const next = step.nextAttemptAt
    ? ` (next attempt in ${formatAge(Date.parse(step.nextAttemptAt) - now)})`
    : '';
  return step.error ? `${step.errorClass ?? 'Error'}: ${step.error}${next}` : '';
}

export function renderDetail(detail: Detail, now: number): string {
  const { run, since, percent, steps } = detail;
  const facts = Object.entries({
    Object: detail.object,
    Operation: detail.operation && detail.operation + (percent === undefined ? '' : `, ${percent}% done`),
    State: detail.state,
    Since: since && `${since} (${ago(since, now)})`,
    Status: detail.status,
    Step: detail.step,
    Error: [detail.errorClass, detail.error].filter(Boolean).join(': '),
    [run?.closedAt ? 'Last run' : 'Run']:
      run && [run.runId, run.status.toLowerCase(), ago(run.closedAt, now)].filter(Boolean).join(' '),
    'What to do': detail.nextAction,
  }).concat(Object.entries(detail.details ?? {}));
  const summary = formatTable(facts.flatMap(([name, value]) => (value ? [[`${name}:`, value]] : [])));
  if (steps.length === 0) return summary;
  const rows = steps.map((step) => [step.name, step.state, String(step.attempts), noteOf(step, now)]);
  return `${summary}\n\n${formatTable([['STEP', 'STATE', 'ATTEMPTS', 'NOTE'], ...rows])}`;
}
