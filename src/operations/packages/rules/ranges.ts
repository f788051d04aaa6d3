// Versions and ranges as Crossplane reads them, with Masterminds/semver. npm's rules differ, mostly for prereleases.

interface Version {
  numbers: bigint[];
  prerelease: string[];
}

interface Term {
  operator: string;
  bound: Version;
  /** How many numbers it gives before a wildcard or its end. */
  given: number;
}

const identifiers = String.raw`[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*`;
const suffixes = String.raw`(?:-(${identifiers}))?(?:\+${identifiers})?`;
const versionPattern = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})${suffixes}$`);
// The library lets a number hold `|`, so it refuses a hyphen range that touches `||`.
const partial = String.raw`v?([\dxX*|]+(?:\.[\dxX*|]+){0,2})${suffixes}`;
const termPattern = new RegExp(String.raw`^(!=|[<>]=?|=[<>]?|~>?|\^|)${partial}$`);
const hyphenRange = new RegExp(` ?(?<from>${partial}) - (?<to>${partial}) ?`, 'g');

const limits = { version: 256, range: 512, alternatives: 32 };

const isNumber = (text: string): boolean => /^\d+$/.test(text) && BigInt(text) < 2n ** 64n;

function parseVersion(text: string): Version | undefined {
  const [, core, suffix] = (text.length <= limits.version && versionPattern.exec(text)) || [];
  const [parts, prerelease] = [core?.split('.'), suffix?.split('.') ?? []];
  if (!parts?.every(isNumber) || prerelease.some((each) => /^0\d+$/.test(each))) return undefined;
  return { numbers: [0, 1, 2].map((index) => BigInt(parts[index] ?? 0)), prerelease };
}

function parseTerm(text: string): Term | undefined {
  const [, operator = '', core, suffix] = termPattern.exec(text) ?? [];
  if (!core) return undefined;
  const parts = core.split('.');
  const given = [...parts, '*'].findIndex((part) => /^[xX*]$/.test(part));
  const bound = parseVersion(`${parts.slice(0, given).join('.') || 0}${suffix ? `-${suffix}` : ''}`);
  return bound && { operator, bound, given };
}

/** Alternatives, each with terms that must all hold. */
function parseRange(range: string): Term[][] | undefined {
  if (range.length > limits.range) return undefined;
  const alternatives = range
    .replace(/[ \t\n\f\r]+/g, ' ')
    .replace(hyphenRange, '>=$<from>,<=$<to> ')
    .split('||')
    .map((text) =>
      text
        .replace(/^ +| +$/g, '')
        .replace(/([=<>~^]) (?=[v\dxX*])/g, '$1')
        .split(/ ?, ?| /)
        .map(parseTerm),
    );
  const isValid = alternatives.length <= limits.alternatives && alternatives.flat().every(Boolean);
  return isValid ? (alternatives as Term[][]) : undefined;
}

const order = <T>(a: T, b: T): number => (a < b ? -1 : Number(a > b));

const compareNumbers = (a: Version, b: Version, count: number): number =>
  a.numbers
    .slice(0, count)
    .map((number, index) => order(number, b.numbers[index]))
    .find(Boolean) ?? 0;

function compareIdentifiers(a: string, b: string | undefined): number {
  if (b === undefined) return 1;
  if (isNumber(a) && isNumber(b)) return order(BigInt(a), BigInt(b));
  return order(!isNumber(a), !isNumber(b)) || order(a, b);
}

const comparePrereleases = ({ prerelease: a }: Version, { prerelease: b }: Version): number =>
  order(a.length === 0, b.length === 0) ||
  (a.map((each, index) => compareIdentifiers(each, b[index])).find(Boolean) ?? order(a.length, b.length));

const compare = (a: Version, b: Version): number => compareNumbers(a, b, 3) || comparePrereleases(a, b);

function satisfies(version: Version, { operator, bound, given }: Term): boolean {
  const whole = compare(version, bound);
  const first = (count: number): number => compareNumbers(version, bound, count);
  const isPartial = given === 1 || given === 2;
  const leadingZeros = [...bound.numbers, 1n].findIndex((number) => number > 0n);
  const isNear = whole >= 0 && ((leadingZeros === 3 && !isPartial) || first(given === 1 ? 1 : 2) === 0);
  switch (operator) {
    case '<':
      return whole < 0;
    case '>=':
    case '=>':
      return whole >= 0;
    case '>':
      return (isPartial ? first(given) : whole) > 0;
    case '<=':
    case '=<':
      return (given === 3 ? whole : first(given || 2)) <= 0;
    case '!=':
      if (!isPartial) return whole !== 0;
      return first(given) !== 0 || (given === 2 && comparePrereleases(version, bound) !== 0);
    case '^':
      return whole >= 0 && first(Math.min(leadingZeros + 1, given || 3)) === 0;
    case '~':
    case '~>':
      return isNear;
    default:
      return given === 3 ? whole === 0 : isNear;
  }
}

/** Undefined if `range` is no range. One prerelease among an alternative's terms admits every prerelease. */
export function inRange(version: string, range: string): boolean | undefined {
  const actual = parseVersion(version);
  return parseRange(range)?.some(
    (terms) =>
      !!actual &&
      (actual.prerelease.length === 0 || terms.some(({ bound }) => bound.prerelease.length > 0)) &&
      terms.every((term) => satisfies(actual, term)),
  );
}

/** The tags that spell out a whole version, highest first. A tag such as `v1` moves, so it is never chosen. */
export const releasesAmong = (tags: string[]): string[] =>
  tags
    .filter((tag) => /^v?((0|[1-9]\d*)\.){2}(0|[1-9]\d*)(-|$)/.test(tag))
    .flatMap((tag) => {
      const version = parseVersion(tag);
      return version ? [{ tag, version }] : [];
    })
    .sort((a, b) => compare(b.version, a.version) || order(b.tag, a.tag))
    .map(({ tag }) => tag);
