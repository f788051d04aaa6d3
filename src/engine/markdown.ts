// Markdown for the Temporal UI, in which other people's text stays text. Workflows load this file: keep it pure.
import { type RunLink, runPath } from './links.js';

/** The UI puts the whole text in a URL, and proxies commonly refuse one of more than 8 KiB. */
export const maxUrlBytes = 7000;
export const urlBytes = (text: string): number => encodeURIComponent(text).length;

/** One line of well-formed text, cut where it would take more than `bytes` of a URL once it is spelled out. */
function clip(text: string, bytes: number, spell: (character: string) => string): string {
  let kept = '';
  for (const character of text.replace(/[\s\p{Cc}\p{Cs}]+/gu, ' ').trim()) {
    if ((bytes -= urlBytes(spell(character))) < 0) return `${kept}…`;
    kept += character;
  }
  return kept;
}

/** The UI's parser takes a backslash only before these, and would show one before any other character. */
const escaped = (text: string): string => text.replace(/[\\`*_{}[\]()#+\-.!:|&<>~$]/g, '\\$&');

export const asText = (text: string, bytes = 200): string => escaped(clip(text, bytes, escaped));

/** A backtick may lengthen both fences. */
const inCode = (character: string): string => (character === '`' ? '```' : character);

/** Outside code the UI would also curl quotes and set `1/3` as a fraction. */
export function asCode(text: string, bytes: number): string {
  // The UI fills in these three placeholders even in code, unless a word joiner breaks them.
  const line = clip(text, bytes, inCode).replace(/\{(?=(namespace|workflowId|runId)\})/g, '{\u2060');
  const fence = '`'.repeat(1 + Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length)));
  return `${fence} ${line || '-'} ${fence}`;
}

/** Text in which only `commands between backticks` are markup. */
export const asProse = (text: string, bytes: number): string =>
  clip(text, bytes, escaped).replace(/(?<=^| )`([^`]+)`(?!`)|./gu, (all, code?: string) =>
    code ? asCode(code, bytes) : escaped(all),
  );

/** The UI shows Markdown in a frame at `<its address>/render`, and fills in the namespace. */
export const asLink = (link: RunLink): string =>
  `[${asText(link.workflowId, 400)}](./${runPath('{namespace}', link)})`;

export const lines = (...all: (string | false | undefined)[]): string => all.filter(Boolean).join('\n');

export const asTime = (time: string): string => `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
