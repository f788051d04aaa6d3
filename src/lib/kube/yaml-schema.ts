import { randomUUID } from 'node:crypto';
import yaml from 'js-yaml';
import { exactInteger } from '../json.js';

// kubectl reads YAML with go-yaml v2, whose scalars are neither YAML 1.1's nor 1.2's.
const nulls = /^(~|null|Null|NULL|)$/;
const truths = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const falsehoods = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const integers = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const floats = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const nonFinite = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;

const withoutSeparators = (text: string): string =>
  /^[-+\d]/.test(text) ? text.replaceAll('_', '') : text.replace(/(?<=\d)_(?=\d)/g, '');

function integerOf(text: string): number | bigint | undefined {
  const [, sign, digits] = integers.exec(withoutSeparators(text)) ?? [];
  if (digits === undefined) return undefined;
  const literal = digits.replace(/^0(?=\d)/, '0o');
  if (Number(literal) > 2 ** 64) return undefined;
  return exactInteger(sign === '-' ? -BigInt(literal) : BigInt(literal));
}

function floatOf(text: string): number | undefined {
  if (nonFinite.test(text)) return NaN;
  const plain = withoutSeparators(text);
  return floats.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : undefined;
}

const scalar = (name: string, read: (text: string) => unknown): yaml.Type =>
  new yaml.Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => read(text ?? '') !== undefined,
    construct: (text: string | null) => read(text ?? ''),
  });

/** Application tags such as `!Ref` are ignored. */
const anyLocalTag = (['scalar', 'sequence', 'mapping'] as const).map(
  (kind) => new yaml.Type('!', { kind, multi: true, construct: (data: unknown) => data ?? '' }),
);

// Where js-yaml and go-yaml build different structures, a placeholder is left for the reader to resolve.
const mergePlaceholder = `merge-${randomUUID()}-`;
const emptyPlaceholder = `empty-${randomUUID()}`;
let merges = 0;

/** In go-yaml a `<<` overrides the keys above it, so js-yaml must not do the merging. */
export const isMergeKey = (key: string): boolean => key.startsWith(mergePlaceholder);

/** Fills empty last list items, after which js-yaml would put an outer list's next item in the inner list. */
export const markEmptyItems = (text: string): string =>
  text.replace(
    /^( *(?:- +)*)-(?=(?:[ \t]+(?:#.*)?)?\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( *)-\s)/gm,
    (dashes, before: string, nextIndent: string) =>
      nextIndent.length < before.length ? `${dashes} ${emptyPlaceholder}` : dashes,
  );

export function unannotated(text: string): string | null {
  if (text === emptyPlaceholder) return null;
  return isMergeKey(text) ? '<<' : text.replaceAll(` ${emptyPlaceholder}`, '');
}

const plainValues = [
  scalar('null', (text) => (nulls.test(text) ? null : undefined)),
  scalar('bool', (text) => truths.test(text) || (falsehoods.test(text) ? false : undefined)),
  scalar('int', integerOf),
  scalar('float', floatOf),
];

/** Whether kubectl would read this text, unquoted, as something else. */
export const needsQuotes = (text: string): boolean => plainValues.some((type) => type.resolve(text));

export const kubectlSchema = yaml.FAILSAFE_SCHEMA.extend({
  implicit: [
    ...plainValues,
    scalar('merge-in-order', (text) => (text === '<<' ? `${mergePlaceholder}${merges++}` : undefined)),
  ],
  explicit: [
    scalar('merge', (text) => text),
    scalar('binary', (text) => Buffer.from(text, 'base64').toString()),
    scalar('timestamp', (text) => text),
    ...anyLocalTag,
  ],
});
