import { expect, test } from 'vitest';
import { chooseRollout, selectionOf } from '../../../src/cli/rollout/records.js';
import { progressBar, renderRollout } from '../../../src/cli/rollout/render.js';
import { renderOverview } from '../../../src/cli/rollout/status.js';
import { found } from '../../../src/operations/rollout/rules/initial-members.js';
import { kymaOf } from '../operations/kyma/fixtures.js';
import { admitted, policyOf, recordOf, startedAt, track } from '../operations/rollout/fixtures.js';

const wave = (counts) => ({
  name: 'all',
  total: 0,
  ready: 0,
  updating: 0,
  failed: 0,
  deferred: 0,
  ...counts,
});

test.each([
  [{}, '[                        ]'],
  [{ total: 4, ready: 2, updating: 1 }, '[████████████▒▒▒▒▒▒······]'],
  [{ total: 10_000, ready: 9998, failed: 1, deferred: 1 }, '[██████████████████████✗~]'],
])('the bar for %o', (counts, want) => expect(progressBar(wave(counts))).toBe(want));

test("a halted rollout names its failures and the way out, and a cluster's text cannot recolour it", () => {
  const failed = [{ cluster: 'kcp-system/a', reason: 'ModuleUnhealthy', message: '\x1b[31mred' }];
  const text = renderRollout(
    recordOf({ state: 'Halted', failed, waves: [wave({ total: 70, failed: 60 })] }),
    {},
  );
  expect(text).toContain('kcp-system/a  ModuleUnhealthy  \\u001b[31mred\n    and 59 more');
  expect(text).toContain('pawl rollout rollback app/regular');
});

test.each([
  ['app', { namespace: 'given', module: 'app' }],
  ['app/fast', { namespace: 'given', module: 'app', channel: 'fast' }],
  ['rollout/own/app/fast', { namespace: 'own', module: 'app', channel: 'fast' }],
])('%s names a rollout', (name, want) => expect(selectionOf(name, { namespace: 'given' })).toEqual(want));

test.each(['', 'app/', 'kyma/kcp-system/a'])('"%s" names none', (name) =>
  expect(() => selectionOf(name, { namespace: 'given' })).toThrow('names no rollout'),
);

const lost = found(
  [
    { kyma: kymaOf({}, { annotations: admitted() }), running: '2.0.0' },
    { kyma: kymaOf(), running: '1.0.0' },
  ],
  { track, offered: '2.0.0', at: startedAt, stoppedElsewhere: [] },
);
const first = { state: 'Halted', lastGood: undefined, previous: undefined };

test.each([
  [
    'a first mandatory version',
    recordOf(first, 'mandatory'),
    /fixed version, or .* withdrawing the module from the catalog\. If/,
  ],
  [
    'a first version in a channel',
    recordOf(first),
    /Release a fixed version\. If 2.0.0 is not at fault.*resume app\/regular$/,
  ],
  [
    'a lost record',
    recordOf(lost),
    /If 2.0.0 is good: pawl rollout resume .* go back to 1.0.0: pawl rollout rollback/,
  ],
])('the advice on %s', (_why, record, want) => expect(renderRollout(record, {})).toMatch(want));

const overviewOf = (rollouts, policies = []) =>
  renderOverview({
    gate: { policies, rollouts, recorded: true },
    notices: [],
    shown: rollouts,
    named: false,
  });

test.each([
  ['RolloutPolicy default\n', [policyOf()]],
  ['a kept copy of RolloutPolicy default, which is gone', []],
  ['a kept copy of RolloutPolicy default, which no longer lists', [policyOf({ modules: ['other'] })]],
])('a rollout is under %j', (want, policies) => {
  const record = recordOf({ state: 'Paused', policy: { name: 'default', spec: policyOf().spec } });
  expect(overviewOf([record], policies)).toContain(`Under ${want}`);
});

test('thirty rollouts at rest take a line each, even with a cluster away', () => {
  const status = { state: 'Succeeded', waves: [wave({ total: 9, ready: 8, deferred: 1 })] };
  const lines = overviewOf(Array.from({ length: 30 }, (_, index) => recordOf(status, `c${index}`))).split(
    '\n',
  );
  expect(lines).toHaveLength(31);
  expect(lines[1]).toMatch(/^app\/c0 +Succeeded +2.0.0 +no policy \(slow start\) +1 deferred$/);
});

test.each([
  ['rollback', ['Succeeded'], 0],
  ['rollback', ['Succeeded', 'Halted'], 1],
  ['rollback', ['RolledBack', 'Halted'], 1],
  ['rollback', ['RolledBack', 'Succeeded'], 0],
  ['pause', ['Aborted', 'Progressing'], 1],
  ['resume', ['Aborted', 'Halted'], undefined],
  ['rollback', ['Succeeded', 'Succeeded'], undefined],
])('to %s a module whose channels are %j means number %s', (verb, states, want) => {
  const records = states.map((state, index) => recordOf({ state }, `c${index}`));
  if (want === undefined) expect(() => chooseRollout(records, verb)).toThrow('name the channel too');
  else expect(chooseRollout(records, verb)).toBe(records[want]);
});
