// Detects the damage that pasting from a web page or word processor does to YAML. No message quotes the text.
import type { LoadOptions } from 'js-yaml';

const oddSpace = String.raw`\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`;
const zeroWidth = String.raw`\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff`;
const unseen = `[${oddSpace}${zeroWidth}]`;
const oddDash = String.raw`[\u2010-\u2015\u2212]`;
const oddColon = String.raw`[\uff1a\ufe55\ua789\u2236]`;
const curlyQuote = String.raw`[\u2018\u2019\u201c-\u201e]`;
const word = String.raw`[\w./-]{1,320}`;
const items = '^ *(?:- +)*';
const keyEnd = String.raw`:(?:\s|$)`;
/** After a dash only a word like a field's name counts as a key, since a list may hold sentences. */
const key = String.raw`(?:^ *(?:${word}|"${word}")|${items}[a-z][a-zA-Z]*)`;
const longestLine = 1000;

function nameOf(character: string): string {
  const code = `U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`;
  if (/[\xa0\u2007\u202f]/.test(character)) return `a no-break space (${code})`;
  if (new RegExp(`[${oddSpace}]`).test(character)) return `an unusual space (${code})`;
  if (new RegExp(unseen).test(character)) return `an invisible character (${code})`;
  return /\p{Cc}/u.test(character) ? `a control character (${code})` : `a look-alike character (${code})`;
}

/** A pattern whose group captures the faulty character, and the text that follows that character's name. */
type Rule = [pattern: RegExp, cause: string];

const rule = (pattern: string, cause: string): Rule => [new RegExp(pattern), cause];
const fence = 'a Markdown code fence: remove it, and any text around the YAML';

/** These are always mistakes at the start of a key or item, even where the YAML would still parse. */
const certain = [
  rule('^(?: *```|~~~)', fence),
  rule(`^---(${unseen})`, 'after "---": remove it'),
  rule(`^ *(${unseen})(?: |${unseen})*(?:$|#|- |"?${word}"?:)`, 'in the indentation: use plain spaces'),
  rule(`${items}(${unseen})${word}${keyEnd}`, 'before a key: remove it'),
  rule(`${items}-(${unseen})`, 'after the dash of a list item: use a plain space'),
  rule(`${key}:(${unseen})`, "after a key's colon: use a plain space, or quote the text if it is no key"),
  rule(`${items}${word} *(${unseen})(?: |${unseen})*${keyEnd}`, 'after a key: remove it'),
  rule(`${items}${word}([${zeroWidth}])${word}${keyEnd}`, 'inside a key: remove it'),
  rule(`${key}(${oddColon})`, 'after a key: use ":" and a space, or quote the text if it is no key'),
  rule(`^ *(${oddDash}) `, 'where a list item begins: use "-", or quote the text if it is no item'),
  rule(`${items}(${curlyQuote})${word}${curlyQuote}${keyEnd}`, 'around a key: use straight quotes'),
];

const lookAlikeLetter = rule(
  String.raw`${items}(?=[^\s:a-zA-Z]*[a-zA-Z])[a-zA-Z]*([\u0370-\u052f\uff21-\uff5a])[^\s:]*${keyEnd}`,
  'in a key: type the key again',
);

/** These may be intentional, so they are used only to explain a line that has failed to parse. */
const likely = [
  ...certain,
  rule(`^-*(${oddDash})(?:-|${oddDash})*\\s*$`, 'in a separator: use "---"'),
  rule(`^ *(\u2022)`, 'where a list item begins: use "-"'),
  rule(`^ *(${unseen})`, 'in the indentation: use plain spaces'),
  rule(
    `${items}${word}: +(?:[|>][-+]?|".*"|'.*'|\\[.*\\]|\\{.*\\})? *(${unseen})\\s*(?:#|$)`,
    'at the end of the line: remove it',
  ),
  rule(
    `(?:^|[:,[{]) *(${curlyQuote})[^\u2019\u201d]*(?:: |${curlyQuote}:)`,
    'as a quote: use straight quotes',
  ),
];
const tab = rule('^[ -]*\\t', 'a tab in the indentation: use spaces');

export interface Slip {
  /** The line number, counted from 0. */
  line: number;
  cause: string;
}

function slipIn(text: string, line: number, rules: Rule[]): Slip | undefined {
  const start = text.slice(0, longestLine);
  for (const [pattern, cause] of rules) {
    const match = pattern.exec(start);
    if (match) return { line, cause: match[1] ? `${nameOf(match[1])} ${cause}` : cause };
  }
  return undefined;
}

const suspect = new RegExp(['```|~~~', unseen, oddDash, oddColon, curlyQuote].join('|'));

/** Checks only the lines where the parser starts a node, so that quoted and block text is never flagged. */
export function slipListener(text: string, found: (slip: Slip) => never): LoadOptions['listener'] {
  if (!suspect.test(text)) return undefined;
  let judged = -1;
  return (event, { input, position, line, lineStart }) => {
    if (event !== 'open' || line === judged || position - lineStart > longestLine) return;
    judged = line;
    if (!/^ *(?:- +)*$/.test(input.slice(lineStart, position))) return;
    const [current = ''] = input.slice(lineStart, lineStart + longestLine).split(/\r?\n/, 1);
    const slip = slipIn(current, line, certain);
    if (slip) found(slip);
  };
}

/** Finds the slip behind a parse error. It checks the previous line too, as the parser often stops late. */
export function slipBehind(text: string, failedLine: number, reason: string): Slip | undefined {
  if (/non-printable|null byte|valid JSON character/.test(reason)) {
    const control = /(?![\t\r\n\x85])\p{Cc}/u.exec(text);
    if (control)
      return { line: lineBreaksIn(text.slice(0, control.index)), cause: `${nameOf(control[0])}: remove it` };
  }
  const lines = text.split(/\r?\n/, failedLine + 1);
  let before = Math.min(failedLine, lines.length) - 1;
  while (before > 0 && /^ *(?:#|$)/.test(lines[before]!)) before--;
  // JSON may be indented with tabs.
  const tabs = /^\s*[{[]/.test(text) ? [] : [tab];
  return (
    slipIn(lines[failedLine] ?? '', failedLine, [...likely, ...tabs]) ??
    slipIn(lines[before] ?? '', before, likely)
  );
}

/** Finds a key with a look-alike letter, which explains why a field that seems present is missing. */
export function lookAlikeKeyIn(text: string): Slip | undefined {
  for (const [line, each] of text.split('\n').entries()) {
    const slip = slipIn(each, line, [lookAlikeLetter]);
    if (slip) return slip;
  }
  return undefined;
}

export function lineBreaksIn(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
