import { describe, expect, test } from 'vitest';
import { judgeCall, judgeQuery } from '../../../../src/operations/rollout/rules/checks/answers.js';
import { fillQuery, fillUrl } from '../../../../src/operations/rollout/rules/checks/placeholders.js';
import { parsePolicy } from '../../../../src/operations/rollout/rules/policy.js';
import { canaryWave, everyone, policyOf } from './fixtures.js';
import { fleetOf } from './model.js';

const address = 'http://127.0.0.1:9090';
const query = (text) => ({ prometheus: { address, query: text, max: 1 } });

test.each([
  ['exactly one of', {}],
  ['give min, max or both', { prometheus: { address, query: 'up' } }],
  ['min is above max', { prometheus: { address, query: 'up', min: 2, max: 1 } }],
  ['{{modul}} is none of', query('up{a="{{modul}}"}')],
  ['{{module}} must stand in quotes', query('{{module}}_up')],
  ['{{module}} must stand in quotes', query('up{a=`{{module}}`}')],
  ['match it with =~', query('up{a="{{clusters}}"}')],
  ['no credentials', { http: { url: 'http://ada:secret@127.0.0.1/' } }],
  ['no placeholder in its host', { http: { url: 'http://{{module}}.localhost/' } }],
  ['field goes with', { http: { url: address, equals: 'ok' } }],
  ['field goes with', { http: { url: address, field: 'a', equals: 'ok', max: 1 } }],
  ['1m or less', { http: { url: address }, timeout: '2m' }],
])('a check is refused: %s (%#)', (why, check) =>
  expect(
    parsePolicy(policyOf({ waves: [{ ...everyone, checks: [{ name: 'a', ...check }] }] })).invalid,
  ).toContain(why),
);

describe('placeholders', () => {
  const subject = {
    module: 'app',
    channel: 'fast',
    version: '1.0+b',
    wave: `a"b'\\\n$&`,
    clusters: ['a.b', 'c'],
  };
  test.each([
    ['up{m="{{module}}", v="{{ version }}"}', 'up{m="app", v="1.0+b"}'],
    ['up{v=~"{{version}}"}', String.raw`up{v=~"(?:1\\.0\\+b)"}`],
    [`up{c!~ 'x-{{clusters}}'}`, String.raw`up{c!~ 'x-(?:a\\.b|c)'}`],
    ['up{w="{{wave}}"}', String.raw`up{w="a\x22b\x27\\\n$&"}`],
    ['# it\'s {{module}}\nup{c="#{{channel}}"}', '# it\'s {{module}}\nup{c="#fast"}'],
  ])('in %j', (given, want) => expect(fillQuery(given, subject)).toBe(want));

  test('in an address', () =>
    expect(fillUrl(`${address}/{{version}}?c={{clusters}}&w={{wave}}`, subject)).toBe(
      `${address}/1.0%2Bb?c=a.b,c&w=a%22b'%5C%0A%24%26`,
    ));
});

const vector = (...values) => ({
  status: 'success',
  data: {
    resultType: 'vector',
    result: values.map((value, at) => ({ metric: { at: `${at}` }, value: [1, value] })),
  },
});

test.each([
  ['Passed', '2 series', vector('0', '1')],
  ['Passed', 'is 0.5', { status: 'success', data: { resultType: 'scalar', result: [1, '0.5'] } }],
  ['Failed', '2 is above the maximum of 1 for {at="1"}', vector('NaN', '2')],
  ['Failed', 'below the minimum', vector('-1')],
  ['Unknown', 'no data', vector()],
  ['Unknown', 'is NaN', vector('1', 'NaN')],
  ['Unknown', 'is Infinity', vector('+Inf')],
  ['Unknown', 'store is down', { ...vector('1'), warnings: ['store is down'] }],
  ['Unknown', 'instant vector', { status: 'success', data: { resultType: 'matrix', result: [] } }],
  ['Unknown', 'parse error', { status: 'error', error: 'parse error' }],
  ['Unknown', "not Prometheus's", '<html>'],
])("Prometheus's answer is %s: %s", (outcome, why, body) =>
  expect(judgeQuery({ min: 0, max: 1 }, { status: 200, text: JSON.stringify(body) })).toEqual({
    outcome,
    message: expect.stringContaining(why),
  }),
);

const isOk = { field: 'results.0.ok', equals: 'true' };
test.each([
  ['Passed', {}, 204, ''],
  ['Failed', {}, 500, ''],
  ['Failed', {}, 412, ''],
  ['Unknown', {}, 302, ''],
  ['Unknown', {}, 401, ''],
  ['Unknown', {}, 503, ''],
  ['Passed', isOk, 200, '{"results":[{"ok":true}]}'],
  ['Failed', isOk, 200, '{"results":[{"ok":false}]}'],
  ['Unknown', isOk, 200, '{"results":[]}'],
  ['Unknown', isOk, 200, 'ok'],
  ['Unknown', isOk, 500, ''],
  ['Failed', { field: 'rate', max: 1 }, 200, '{"rate":2}'],
  ['Unknown', { field: 'rate', max: 1 }, 200, '{"rate":""}'],
])('an HTTP check is %s: %j, %i %s', (outcome, check, status, text) =>
  expect(judgeCall(check, { status, text }).outcome).toBe(outcome),
);

describe('a wave with a check', () => {
  function released(outcome, check = {}, soak = '0') {
    const checks = [{ name: 'errors', ...query('up'), interval: '20s', ...check }];
    const fleet = fleetOf(4, { waves: [{ ...canaryWave, soak, checks }, everyone] });
    fleet.outcome = outcome;
    fleet.release('2.0.0');
    return fleet;
  }

  test('is measured when it is Ready, at each interval, and at the end of its soak', () => {
    const fleet = released('Passed', {}, '50s');
    expect(fleet.run(60).state).toBe('Succeeded');
    const subject = {
      module: 'app',
      channel: 'regular',
      version: '2.0.0',
      wave: 'canary',
      clusters: ['c0', 'c1'],
    };
    expect(fleet.measured).toEqual(Array(4).fill(subject));
  });

  test('does not pass on a result from before the end of its soak', () => {
    const fleet = released('Passed', { interval: '1h' }, '50s');
    fleet.outcome = 'Failed';
    expect(fleet.run(60).state).toBe('Halted');
  });

  test('halts if the check fails, and is measured afresh after a resume', () => {
    const fleet = released('Failed', {}, '20s');
    expect(fleet.status).toMatchObject({
      state: 'Halted',
      message: '2.0.0 failed the check errors in wave canary: as measured',
    });
    expect(fleet.on('2.0.0')).toEqual(['c0', 'c1']);
    fleet.outcome = 'Passed';
    fleet.order('resume');
    expect(fleet.run(30).state).toBe('Succeeded');
  });

  test('neither passes nor halts on a failure within the limit', () => {
    const fleet = released('Failed', { failureLimit: 1 });
    expect(fleet.status).toMatchObject({ state: 'Progressing', waitsFor: 'Check', wave: 'canary' });
    expect(fleet.run(20).state).toBe('Halted');
  });

  test('is held by one that cannot be evaluated, which is soon tried again and cannot be approved', () => {
    const fleet = released('Unknown', { interval: '1h' });
    expect(fleet.run(100)).toMatchObject({
      ...{ state: 'Progressing', waitsFor: 'Check' },
      message: 'wave canary waits for the check errors, which cannot be evaluated: as measured',
    });
    expect(() => fleet.order('approve')).toThrow('no wave is waiting');
    fleet.outcome = 'Passed';
    expect(fleet.run(40)).toMatchObject({ state: 'Succeeded', waitsFor: undefined });
  });
});
