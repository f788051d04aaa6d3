import { expect, test } from 'vitest';
import { groupByCause, patternOf } from '../../../src/cli/fleet/causes.js';
import { renderCauses } from '../../../src/cli/fleet/render.js';
import { joinRows } from '../../../src/cli/fleet/rows.js';

test.each([
  ['addresses', 'cannot reach 10.0.0.1:443: ECONNREFUSED', 'cannot reach [fd00::a]:6443: ECONNREFUSED'],
  ['hosts', 'cannot reach api.c-1a.example.com: ENOTFOUND', 'cannot reach gateway: ENOTFOUND'],
  [
    'the request',
    'Kyma a/b: cannot reach h:1: ECONNRESET',
    'list of Secret in c: cannot reach h:2: ECONNRESET',
  ],
  ['quoted names', 'namespaces "alpha" not found', 'namespaces "beta" not found'],
  ['plain names', 'namespace alpha is being terminated', 'namespace beta is being terminated'],
  ['objects', 'ClusterRole viewer: denied', 'ClusterRole editor: denied'],
  ['pods', 'manager-7d9f8b-xkzlp: ImagePullBackOff', 'manager-abcdef-qqqqq: ImagePullBackOff'],
  ['IDs', 'request 0b0e7c1e-77aa-4c0e-9d1f-0a1b2c3d4e5f failed', 'request 9f8e7d6c5b4a failed'],
  ['times', 'expired at 2030-01-01T10:00:00Z, 5m ago', 'expired at 2031-02-02T11:11:11Z, 1h3m ago'],
  ['URLs', 'Post "https://a.example/x?y=1": EOF', 'Post "https://b.example/": EOF'],
  ['the length of a list', 'left: a-1', 'left: b-1, b-2 and 7 more'],
])('messages that differ in %s have one cause', (_, one, other) => {
  expect(patternOf(one)).toBe(patternOf(other));
});

test("an object's own name is no part of the cause", () => {
  expect(patternOf('no route to alpha', 'alpha')).toBe(patternOf('no route to beta', 'beta'));
});

test.each([
  ['cannot reach h:1: ECONNREFUSED', 'cannot reach h:1: ENOTFOUND'],
  ['cannot reach h:1: no answer within 15 s', 'cannot reach h:1: certificate has expired'],
  ['Deployment a/b: ImagePullBackOff', 'Deployment a/b: CrashLoopBackOff'],
  ['Secret a/b: HTTP 500', 'Secret a/b: HTTP 503'],
  ['webhook "w" denied: "no root user"', 'webhook "w" denied: "limits are required"'],
])('%j and %j are two causes', (one, other) => expect(patternOf(one)).not.toBe(patternOf(other)));

test('800 clusters with one cause are one entry', () => {
  const run = (name, errorClass, message, since = '2030-01-01T11:55:00.000Z') => ({
    ...{ ref: { kind: 'kyma', namespace: 'ns', name }, open: true, state: 'Retrying', step: 'Plan', since },
    ...{ errorClass, lastError: { errorClass, message } },
  });
  const down = Array.from({ length: 799 }, (_, n) =>
    run(`c${100 + n}`, 'Unreachable', `cannot reach 10.0.${n >> 8}.${n % 256}:443: ECONNREFUSED`),
  );
  const rows = joinRows(
    [],
    [
      run('a', 'Rejected', 'no\u001b[2J'),
      ...down,
      run('z', 'Unreachable', 'cannot reach z: ECONNREFUSED', '2030-01-01T09:00:00.000Z'),
      { ...run('recovered', 'Unreachable', 'cannot reach'), state: 'Running', errorClass: undefined },
    ],
  );
  const text = renderCauses(groupByCause(rows), Date.parse('2030-01-01T12:00:00Z'));
  expect(text.replace(/--cause \w{6}/g, '--cause ID').split('\n')).toEqual([
    'Unreachable: 800 objects, for up to 3h, at step "Plan"  [--cause ID]',
    '    such as: cannot reach 10.0.0.0:443: ECONNREFUSED',
    '    kyma/ns/c100, kyma/ns/c101, kyma/ns/c102 and 797 more',
    'Rejected: 1 object, for 5m, at step "Plan"  [--cause ID]',
    '    no\\u001b[2J',
    '    kyma/ns/a',
  ]);
});
