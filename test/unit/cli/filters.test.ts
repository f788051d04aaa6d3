import { expect, test } from 'vitest';
import { isAboutRuns, matches, parseAge } from '../../../src/cli/fleet/filters.js';
import { matchesLabels, parseLabelSelector } from '../../../src/cli/fleet/label-selector.js';

const labels = { region: 'eu', 'example.com/tier': 'canary', size: '5', empty: '' };

test.each([
  ['region=eu', true],
  ['region == eu', true],
  ['region=us', false],
  ['region!=us', true],
  ['absent!=x', true],
  ['region in (us, eu)', true],
  ['region in(us)', false],
  ['region notin (us,eu)', false],
  ['absent notin (x)', true],
  ['example.com/tier', true],
  ['!example.com/tier', false],
  ['! absent', true],
  ['empty=', true],
  ['absent=', false],
  ['size>4', true],
  ['size<5', false],
  ['region>0', false],
  ['constructor', false],
  [' region in (eu,us) , example.com/tier=canary,!absent ', true],
  ['region=eu,region=us', false],
])('the selector %j gives %s', (text, want) => {
  expect(matchesLabels(parseLabelSelector(text), labels)).toBe(want);
});

test.each([
  '',
  ' ',
  'a=b,',
  '=b',
  'a=b c',
  'a in b',
  'a in (b',
  'a=b,c)',
  'a>b',
  '!a=b',
  'a="b" OR 1=1',
  'a'.repeat(5000),
])('selector %# is refused', (text) =>
  expect(() => parseLabelSelector(text)).toThrow(/is not like|Keep it to/),
);

test.each([
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['2d', 172_800_000],
  ['1d12h', 129_600_000],
])('an age of %s is %d ms', (text, ms) => expect(parseAge(text)).toBe(ms));

test.each(['', '10', '-5m', '1w'])('the age %j is refused', (text) =>
  expect(() => parseAge(text)).toThrow('10m'),
);

const now = Date.parse('2030-01-01T12:00:00Z');
const row = { kind: 'kyma', state: 'Retrying', errorClass: 'Unreachable', since: '2030-01-01T11:50:00Z' };
const object = { metadata: { labels } };

test.each([
  { why: 'no filter passes all', filter: {}, want: true },
  { why: 'any of a list will do', filter: { state: ['Held', 'Retrying'] }, want: true },
  { why: 'every filter must pass', filter: { state: ['Retrying'], kind: ['shoot'] }, want: false },
  { why: "a class's case does not matter", filter: { error: ['unreachable'] }, want: true },
  { why: 'another class fails', filter: { error: ['Rejected'] }, want: false },
  { why: 'older-than includes its bound', filter: { olderThan: 600_000 }, want: true },
  { why: 'newer-than excludes its bound', filter: { newerThan: 600_000 }, want: false },
  { why: 'an unknown age is not old', filter: { olderThan: 0 }, with: { since: undefined }, want: false },
  { why: 'nor is it new', filter: { newerThan: 1e12 }, with: { since: undefined }, want: false },
  { why: 'a watcher that reports is not silent', filter: { silentWatcher: true }, want: false },
  { why: 'a silent one is', filter: { silentWatcher: true }, with: { watcherSilentSince: 'x' }, want: true },
])('$why', ({ filter, with: more, want }) => {
  expect(matches(filter, { ...row, ...more }, object, now)).toBe(want);
});

test('an object that was not read is not taken to lack a label', () => {
  expect(matches({ selector: parseLabelSelector('!legacy') }, row, undefined, now)).toBe(false);
});

test.each([
  [{ error: ['Unreachable'] }, true],
  [{ state: ['Retrying', 'Blocked'], kind: ['kyma'] }, true],
  [{ state: ['Retrying', 'Held'] }, false],
  [{ error: ['Unreachable'], selector: [] }, false],
  [{ kind: ['kyma'] }, false],
])('Temporal alone can answer %j: %s', (filter, want) => expect(isAboutRuns(filter)).toBe(want));
