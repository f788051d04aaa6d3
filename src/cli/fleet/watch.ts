import { setTimeout as sleep } from 'node:timers/promises';
import { clip } from '../../lib/text.js';
import { temporalMessageOf } from '../../engine/temporal/connection.js';
import { printable, printableJsonLine } from '../terminal.js';
import { noticesIn, type Reading } from './read.js';
import { clock, type View } from './views.js';

type Size = Pick<NodeJS.WriteStream, 'rows' | 'columns'>;
type Show<T> = (found: T, notices: string[], readAt: number) => void;

const shortestPauseMs = 2000;
const longestPauseMs = 30_000;
const [home, eraseLine, eraseBelow] = ['\x1b[H', '\x1b[K', '\x1b[J'];

/** A slow read gets a longer pause, so that watching an incident does not add to the load. */
export const pauseAfter = (readMs: number): number =>
  Math.min(longestPauseMs, Math.max(shortestPauseMs, 4 * readMs));

/** Cuts text to the screen from the bottom, because the worst rows come first. */
export function fitScreen(text: string, { rows, columns }: Size): string[] {
  const lines = text.split('\n');
  const room = Math.max(2, (rows || 24) - 1);
  const kept =
    lines.length > room ? [...lines.slice(0, room - 1), `… ${lines.length - room + 1} more lines`] : lines;
  return kept.map((line) => clip(line, (columns || 80) - 1));
}

function onScreen<T>(view: View<T>): Show<T> {
  return (found, notices, readAt) => {
    const heading = [`As of ${clock(readAt)}. Ctrl-C ends.`, ...notices.map(printable)];
    const parts = [heading.join('\n'), view.summary?.(found, readAt), view.text(found, readAt)];
    const lines = fitScreen(parts.filter(Boolean).join('\n\n'), process.stdout);
    process.stdout.write(`${home}${lines.map((line) => `${line}${eraseLine}\n`).join('')}${eraseBelow}`);
  };
}

const isWarning = (notice: string): boolean => notice.startsWith('warning:');

/** A freeze counts as lifted only if all could be read. */
export function noticeNews(told: string[], notices: string[]): string[] {
  const ended = told.filter((notice) => !notices.includes(notice));
  const fresh = notices.filter((notice) => !told.includes(notice));
  if (notices.some(isWarning)) return fresh;
  if (ended.some(isWarning)) return ['reading works again', ...fresh];
  return ended.length > 0 && notices.length === 0 ? ['the freeze is lifted'] : fresh;
}

function asStream<T>(view: View<T>, asJson: boolean): Show<T> {
  let before: T | undefined;
  let told: string[] = [];

  function wholeIfChanged(found: T, now: number): string[] {
    const json = printableJsonLine(view.json(found));
    if (before && json === printableJsonLine(view.json(before))) return [];
    return [asJson ? json : `${clock(now)}\n${view.text(found, now)}\n`];
  }

  return (found, notices, readAt) => {
    for (const line of noticeNews(told, notices)) console.error(`pawl: ${printable(line)}`);
    const lines = view.news?.(before, found, readAt, asJson) ?? wholeIfChanged(found, readAt);
    if (lines.length > 0) console.log(lines.join('\n'));
    [before, told] = [found, notices];
  };
}

/** Redraws on a terminal, and elsewhere appends what changes. Only a failure of the first read ends it. */
export async function watch<T extends Reading>(
  read: () => Promise<T>,
  view: View<T>,
  asJson: boolean,
): Promise<void> {
  const show = process.stdout.isTTY && !asJson ? onScreen(view) : asStream(view, asJson);
  let last: { found: T; at: number } | undefined;
  let readerLeft = false;
  process.stdout.once('error', () => (readerLeft = true));

  while (!readerLeft) {
    const began = Date.now();
    try {
      const found = await read();
      last = { found, at: Date.now() };
      show(found, noticesIn(found), last.at);
    } catch (error) {
      if (!last) throw error;
      const warning = `warning: this is out of date, trying again: ${temporalMessageOf(error)}`;
      show(last.found, [...(last.found.notices ?? []), warning], last.at);
    }
    await sleep(pauseAfter(Date.now() - began));
  }
}
