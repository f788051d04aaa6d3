import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseMaintenancePolicy, resolveWindow } from '../../../../src/operations/kyma/rules/maintenance.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { hasUpstream, upstream } from '../../../support/upstream.js';

const minute = 60_000;
const policyOf = (json) => parseMaintenancePolicy(JSON.stringify(json));
const weekly = (day, begin = '02:00:00Z', end = '04:00:00Z') => ({ days: [day], begin, end });
const once = (day) => ({ begin: `${day}T02:00:00Z`, end: `${day}T04:00:00Z` });
const tuesday = '2030-01-01T03:00:00Z';

function windowAt(policy, now, given = {}) {
  const kymaLabels = Object.fromEntries(Object.entries(given).map(([key, value]) => [labels[key], value]));
  const { begin, end } = resolveWindow(policy, kymaLabels, new Date(now), 20 * minute);
  return `${begin.toISOString().slice(0, 16)} ${(end - begin) / 60 / minute}h`;
}

test.each([
  { why: 'an open window is the answer', windows: [weekly('Tue')], want: '2030-01-01T02:00 2h' },
  {
    why: 'one with too little left is skipped',
    windows: [weekly('Tue', '02:00:00Z', '03:20:00Z')],
    want: '2030-01-08T02:00',
  },
  {
    why: 'an early end is on the next day',
    windows: [weekly('Wed', '23:00:00Z', '01:00:00Z')],
    want: '2030-01-02T23:00 2h',
  },
  {
    why: 'equal ends make a whole day',
    windows: [weekly('Tue', '01:00:00Z', '01:00:00Z')],
    want: '2030-01-01T01:00 24h',
  },
  {
    why: 'offsets count',
    windows: [weekly('Wed', '01:00:00+02:00', '03:00:00+02:00')],
    want: '2030-01-01T23:00 2h',
  },
  {
    why: "yesterday's window is not seen",
    windows: [weekly('Mon', '23:00:00Z', '05:00:00Z')],
    want: '2030-01-07T23:00 6h',
  },
  {
    why: 'list order beats time order',
    windows: [weekly('Fri'), weekly('Wed')],
    want: '2030-01-04T02:00 2h',
  },
  {
    why: 'past instants are skipped',
    windows: [once('2029-05-05'), once('2030-05-05')],
    want: '2030-05-05T02:00 2h',
  },
  { why: 'a spent rule falls to the default', windows: [once('2029-05-05')], want: '2030-01-06T02:00 2h' },
])('$why', ({ windows, want }) => {
  const rules = [windows, [weekly('Thu')]].map((list) => ({ match: { plan: 'azure' }, windows: list }));
  expect(windowAt(policyOf({ rules, default: weekly('Sun') }), tuesday, { plan: 'azure' })).toContain(want);
});

test.each([
  { why: 'patterns are unanchored', match: { region: 'eu-' }, given: { region: 'aws-eu-1' }, hit: true },
  {
    why: 'one hit is enough',
    match: { plan: 'x', platformRegion: 'cf' },
    given: { platformRegion: 'cf' },
    hit: true,
  },
  {
    why: 'keys are read in any case',
    match: { globalAccountId: 'a' },
    given: { globalAccountId: 'a' },
    hit: true,
  },
  { why: "Go's case flag is understood", match: { plan: '(?i)trial' }, given: { plan: 'Trial' }, hit: true },
  { why: 'an empty label never hits', match: { plan: '.*' }, given: { plan: '' }, hit: false },
  { why: 'an empty pattern never hits', match: { plan: '' }, given: { plan: 'trial' }, hit: false },
])('$why', ({ match, given, hit }) => {
  const policy = policyOf({ rules: [{ match, windows: [weekly('Wed')] }], default: weekly('Sun') });
  expect(windowAt(policy, tuesday, given)).toContain(hit ? '2030-01-02' : '2030-01-06');
});

test.each([
  [' \n', 'empty'],
  ['rules: []', 'not JSON'],
  [JSON.stringify({ default: weekly('Monday') }), 'default.days[0]'],
  [JSON.stringify({ default: weekly('Mon', '25:00:00Z') }), 'default.begin: expected a time of day'],
  [JSON.stringify({ default: { begin: '02:00:00Z' } }), 'default.begin: expected an instant'],
  [JSON.stringify({ rules: [{ match: { plan: '(' } }] }), 'rules[0].match.plan'],
])('the policy %j is refused with its cause', (text, cause) => {
  expect(() => parseMaintenancePolicy(text)).toThrow(cause);
});

test('a byte order mark and CRLF change nothing', () => {
  const text = JSON.stringify({ default: weekly('Sun') }, null, 2);
  expect(parseMaintenancePolicy(`\uFEFF${text.replaceAll('\n', '\r\n')}`)).toEqual(
    parseMaintenancePolicy(text),
  );
});

test('a weekly window is always found, with time left, and is open when it begins', () => {
  const hour = fc.integer({ min: 0, max: 23 }).map((h) => `${String(h).padStart(2, '0')}:00:00Z`);
  const day = fc.constantFrom('Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun');
  const instant = fc.date({ min: new Date('2020'), max: new Date('2040'), noInvalidDate: true });
  const property = fc.property(day, hour, hour, instant, (name, from, to, now) => {
    const policy = policyOf({ default: weekly(name, from, to) });
    const window = resolveWindow(policy, {}, now, 20 * minute);
    expect(window.begin.toUTCString()).toMatch(new RegExp(`^${name}.* ${from.slice(0, 8)}`));
    expect(window.end - now).toBeGreaterThan(20 * minute);
    expect(window.begin - now).toBeLessThan(8 * 24 * 60 * minute);
    expect(resolveWindow(policy, {}, window.begin, 20 * minute)).toEqual(window);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

describe.skipIf(!hasUpstream)("Lifecycle Manager's policies", () => {
  const load = (name) =>
    parseMaintenancePolicy(readFileSync(upstream(`kyma/maintenance-windows/${name}`), 'utf8'));

  test.each([
    ['policy.json', { plan: 'trial', region: 'europe' }, '2024-10-03T01:00 24h'],
    ['policy.json', { region: 'westeurope' }, '2024-10-05T21:00 3h'],
    ['policy.json', { region: 'eastus' }, '2024-10-06T14:00 3h'],
    ['policy.json', {}, '2024-10-05T21:00 2h'],
    ['ruleset-1.json', { globalAccountId: 'sup-er-ga-case' }, '2024-10-10T20:00 4h'],
    ['ruleset-1.json', { region: 'ap-south' }, '2024-10-15T13:00 4h'],
    ['ruleset-1.json', {}, '2024-10-05T00:00 24h'],
  ])('%s gives %j the window %s', (file, given, want) => {
    expect(windowAt(load(file), '2024-10-03T05:05:00Z', given)).toBe(want);
  });

  test('the negative fixtures fail', () => {
    expect(() => load('invalid-policy.json')).toThrow('empty');
    expect(() => load('ruleset-3.yaml')).toThrow('not JSON');
    expect(() => windowAt(load('ruleset-2.json'), tuesday)).toThrow('no rule matches');
  });
});
