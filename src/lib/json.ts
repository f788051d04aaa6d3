// Kubernetes stores 64-bit integers, but a JavaScript number holds only 53 bits, so larger ones are BigInts
// here. Node 20's JSON cannot read or write BigInts, so they pass through it as prefixed strings.
import { randomUUID } from 'node:crypto';

const prefix = `integer-${randomUUID()}:`;
const prefixed = new RegExp(`"${prefix}(-?\\d+)"`, 'g');
const mayHoldLongInteger = /[:,[\s]-?\d{16,19}[\s,}\]]/;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  value !== null && typeof value === 'object' && !Array.isArray(value);

/** Returns a number if that loses no digits, or if the value exceeds 64 bits, where Kubernetes rounds too. */
export function exactInteger(value: bigint): number | bigint {
  const number = Number(value);
  return String(number) === String(value) || BigInt.asIntN(64, value) !== value ? number : value;
}

/** The matches of `pattern` that are not inside a JSON string. */
export function* outsideStrings(text: string, pattern: RegExp): Generator<RegExpExecArray> {
  const token = new RegExp(`\\\\.|"|${pattern.source}`, 'gs');
  let inString = false;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (match[0] === '"') inString = !inString;
    else if (!inString && match[0][0] !== '\\') yield match;
  }
}

/** `JSON.parse` that rounds no 64-bit integer. */
export function parseJson(text: string): unknown {
  if (!mayHoldLongInteger.test(text)) return JSON.parse(text);
  let rewritten = '';
  let copied = 0;
  const longInteger = /(?<=[:,[\s])-?[1-9]\d{15,18}(?=[\s,}\]])/;
  for (const { 0: digits, index } of outsideStrings(text, longInteger)) {
    if (typeof exactInteger(BigInt(digits)) === 'number') continue;
    rewritten += `${text.slice(copied, index)}"${prefix}${digits}"`;
    copied = index + digits.length;
  }
  if (copied === 0) return JSON.parse(text);
  return JSON.parse(rewritten + text.slice(copied), (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(prefix) ? BigInt(value.slice(prefix.length)) : value,
  );
}

interface JsonOptions {
  replace?: (value: unknown) => unknown;
  indent?: number;
}

/** `JSON.stringify` for anything that may hold part of a Kubernetes object. */
export function toJson(value: unknown, { replace = (same) => same, indent }: JsonOptions = {}): string {
  const replacer = (_key: string, each: unknown): unknown =>
    typeof each === 'bigint' ? `${prefix}${each}` : replace(each);
  return JSON.stringify(value ?? null, replacer, indent).replace(prefixed, '$1');
}
