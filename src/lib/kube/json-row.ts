import { outsideStrings, parseJson } from '../json.js';

const nextObject = /[ \t\r\n\uFEFF]*(?=\{)/y;

/** The JSON object that comes next in `text`, if one does and is no longer than `maxLength`. */
export function jsonObjectAt(
  text: string,
  from: number,
  maxLength: number,
): { value: unknown; start: number; end: number } | undefined {
  nextObject.lastIndex = from;
  if (!nextObject.test(text)) return undefined;
  const start = nextObject.lastIndex;
  const ahead = text.slice(start, start + maxLength);
  let depth = 0;
  for (const { 0: brace, index } of outsideStrings(ahead, /[{}]/)) {
    depth += brace === '{' ? 1 : -1;
    if (depth > 0) continue;
    try {
      return { value: parseJson(ahead.slice(0, index + 1)), start, end: start + index + 1 };
    } catch {
      // It may still be YAML, whose parser also gives the line of a fault.
      return undefined;
    }
  }
  return undefined;
}
