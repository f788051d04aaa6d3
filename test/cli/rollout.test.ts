import { expect, test } from 'vitest';
import { selectionOf } from '../../src/cli/rollout/records.js';
import { progressBar, renderRollout } from '../../src/cli/rollout/render.js';
import { recordOf } from '../domain/rollout/fixtures.js';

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
  const text = renderRollout(recordOf({ state: 'Halted', failed, waves: [wave({ total: 70, failed: 60 })] }));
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
