// The vocabulary of the flag tables. Values are read as Go's `flag` package reads them.
import { parseAddress } from './address.js';
import { parseDuration } from './duration.js';

export interface Flag<T = unknown> {
  type: 'string' | 'list' | 'bool' | 'int' | 'float' | 'duration';
  /** As it would be typed. */
  default: string;
  /** Unless given, the flag takes this other flag's value. */
  sameAs?: string;
  help: string;
  /** Undefined if the text is malformed. */
  parse(text: string): T | undefined;
}

export type ValuesOf<F> = { readonly [Name in keyof F]: F[Name] extends Flag<infer T> ? T : never };

/** Says what is wrong with the values, if anything is. */
type Rule<Values> = (flags: Values) => string | false | undefined;

export interface FlagTable<F extends Record<string, Flag> = Record<string, Flag>> {
  title: string;
  flags: F;
  /** The message of the first rule that the values break. */
  check(flags: ValuesOf<F>): string | undefined;
}

/** A table's values by flag name. Durations are milliseconds. */
export type FlagsOf<T extends FlagTable> = ValuesOf<T['flags']> & {
  /** Whether the command line set it, even to its default. */
  given(name: keyof T['flags']): boolean;
};

export const table = <F extends Record<string, Flag>>(
  title: string,
  flags: F,
  rules: NoInfer<Rule<ValuesOf<F>>>[] = [],
): FlagTable<F> => ({
  title,
  flags,
  check: (values) => rules.map((rule) => rule(values)).find(Boolean) || undefined,
});

export const between =
  <Name extends string>(name: Name, least: number, most: number): Rule<Record<NoInfer<Name>, number>> =>
  (flags) =>
    (flags[name] < least || flags[name] > most) && `--${name} must be between ${least} and ${most}`;

export const positive =
  <Name extends string>(name: Name): Rule<Record<NoInfer<Name>, number>> =>
  (flags) =>
    flags[name] <= 0 && `--${name} must be above 0`;

export const bindAddress =
  <Name extends string>(name: Name): Rule<Record<NoInfer<Name>, string>> =>
  (flags) =>
    !['', '0'].includes(flags[name]) && !parseAddress(flags[name]) && `--${name} must be [host]:port`;

function parseBool(text: string): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined;
}

function parseInteger(text: string): number | undefined {
  const [, sign, digits] =
    /^([-+]?)(0x(?:_?[\da-f])+|0b(?:_?[01])+|0o(?:_?[0-7])+|0(?:_?[0-7])*|[1-9](?:_?\d)*)$/i.exec(text) ?? [];
  const value = Number(digits?.replaceAll('_', '').replace(/^0(?=\d)/, '0o'));
  if (!Number.isSafeInteger(value)) return undefined;
  return sign === '-' ? 0 - value : value;
}

const parseDecimal = (text: string): number | undefined =>
  /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
    ? Number(text)
    : undefined;

const parseList = (text: string): string[] =>
  text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);

const flagOf =
  <T, Default = T>(type: Flag['type'], parse: Flag<T>['parse']) =>
  (value: Default, help: string): Flag<T> => ({ type, default: String(value), help, parse });

export const text = flagOf<string>('string', (value) => value);
/** Comma-separated. */
export const list = flagOf<string[], string>('list', parseList);
export const bool = flagOf<boolean>('bool', parseBool);
export const int = flagOf<number>('int', parseInteger);
export const float = flagOf<number>('float', parseDecimal);
/** The default is written as Go writes it; the value is in milliseconds. */
export const duration = flagOf<number, string>('duration', parseDuration);

export const boolSameAs = (other: string, help: string): Flag<boolean> => ({
  ...bool(false, help),
  sameAs: other,
});
