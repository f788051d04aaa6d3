import { toJson } from '../lib/json.js';

/** One line in which users' text cannot move the cursor, recolour or reorder what a terminal shows. */
export const printable = (text: string): string =>
  text
    .replace(/[\t\r\n]+/g, ' ')
    .replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => escapeCharacter(character));

export const printableLines = (text: string): string => text.split('\n').map(printable).join('\n');

const escapeCharacter = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Indented JSON that is safe to print. `JSON.stringify` escapes only the control characters below space. */
export const printableJson = (value: unknown): string =>
  toJson(value, { indent: 2 }).replace(/[\x7f-\x9f\p{Bidi_Control}]/gu, escapeCharacter);

/** Like `printableJson`, but on one line for a stream. */
export const printableJsonLine = (value: unknown): string => printable(toJson(value));

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Formats items as `a, b, c and 797 more`. */
export const aFewOf = (items: string[], most = 3): string =>
  items.slice(0, most).join(', ') + (items.length > most ? ` and ${items.length - most} more` : '');

/** Aligned columns. The first row is the heading. */
export function formatTable(rows: string[][]): string {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
