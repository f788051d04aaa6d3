import { counted, formatTable, printable } from '../terminal.js';
import type { Result } from './checks.js';

const statusLabels: Record<Result['status'], string> = {
  ok: 'ok',
  warning: 'warn',
  failed: 'FAIL',
  skipped: '-',
};

/** The width of the first two columns. */
const indent = 25;

/** Breaks at spaces. A longer word, such as an address, stays whole. */
const wrap = (text: string, width: number): string[] =>
  printable(text).match(new RegExp(`\\S.{0,${width - 1}}(?= |$)|\\S+`, 'g')) ?? [''];

export function renderResults(results: Result[], columns = Infinity): string {
  const width = Math.min(1000, Math.max(40, columns - indent - 1));
  const rows = results.flatMap(({ status, check, detail, fix }) =>
    [...wrap(detail, width), ...(fix ? wrap(`Fix: ${fix}`, width) : [])].map((line, index) =>
      index === 0 ? [statusLabels[status], check, line] : ['', '', line],
    ),
  );
  const having = (wanted: Result['status']): string[] =>
    results.filter(({ status }) => status === wanted).map(({ check }) => check);
  const [failures, warnings] = [having('failed'), having('warning')];
  const verdict = [
    failures.length > 0
      ? `${counted(failures.length, 'check')} failed: ${failures.join(', ')}.`
      : 'No check failed.',
    warnings.length > 0 && `${counted(warnings.length, 'warning')}: ${warnings.join(', ')}.`,
  ];
  return `${formatTable(rows)}\n\n${verdict.filter(Boolean).join(' ')}`;
}
