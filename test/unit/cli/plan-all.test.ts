import { Command } from 'commander';
import { expect, test } from 'vitest';
import { define } from '../../../src/cli/plan.js';
import { ProgressBar } from '../../../src/cli/plan/fleet/progress.js';
import { renderFleet } from '../../../src/cli/plan/fleet/render.js';
import { FleetSummary } from '../../../src/cli/plan/fleet/summary.js';
import { inTurns } from '../../../src/cli/plan/fleet/turns.js';

test.each([
  ['--all app@1.0.0', '--all takes no target'],
  ['--all -f release.yaml', 'cannot be used with'],
  ['--all --sample 2', 'cannot be used with'],
  ['--all -n elsewhere', 'cannot be used with'],
  ['--all --kind kyma,shoot', '--kind shoot selects nothing'],
  ['--all --state Held,Blocked', '--state Blocked needs Temporal'],
  ['--all --older-than 0s', '--older-than needs Temporal'],
  ['--all --served-by pawl', '--served-by needs Temporal'],
  ['app@1.0.0 -l region=eu', 'filters need --all'],
])('plan %s is refused', async (line, message) => {
  const command = new Command('plan').exitOverride().configureOutput({ writeErr() {} });
  define(command);
  const args = ['--kubeconfig', '/dev/null', ...line.split(' ')];
  await expect(command.parseAsync(args, { from: 'user' })).rejects.toThrow(message);
});

function summed(...runs) {
  const summary = new FleetSummary();
  for (const run of runs) summary.add(run);
  return { notices: [], ...summary.result() };
}

const object = (change, more = {}) => ({
  change,
  apiVersion: 'v1',
  kind: 'ConfigMap',
  name: 'settings',
  ...more,
});
const workload = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'manager' };
const forbidden = 'configmaps "settings" is forbidden: User "reader" cannot patch resource "configmaps"';

test.each([
  ['a first apply that changes no object', {}, 'bookkeeping'],
  [
    'a module that the catalog lacks',
    { action: 'none', problem: 'NotInCatalog', note: 'absent' },
    'bookkeeping',
  ],
  ['another version of the same objects', { action: 'upgrade', to: '2.0.0' }, 'changes'],
  ['a version that waits', { action: 'none', waits: true }, 'changes'],
  ['a deletion that the guard stops', { objects: [object('kept')] }, 'changes'],
  ['an object that waits for its CRD', { objects: [object('created'), object('unchecked')] }, 'changes'],
  ['a refusal', { objects: [object('created'), object('refused', { note: 'too large' })] }, 'refused'],
  ['a forbidden dry run', { objects: [object('refused', { note: forbidden })] }, 'unknown'],
  ['nothing but unchecked objects', { objects: [object('unchecked')] }, 'unknown'],
  ['an unchecked workload', { objects: [object('created'), object('unchecked', workload)] }, 'unknown'],
  ['a failed pull', { error: 'denied', errorClass: 'RegistryDenied' }, 'unknown'],
  ['a maintenance policy that cannot be read', { action: 'none', problem: 'WindowUnknown' }, 'unknown'],
])('the outcome of %s', (_why, change, outcome) => {
  const changes = [{ name: 'app', action: 'repair', from: '1.0.0', to: '1.0.0', objects: [], ...change }];
  expect(summed({ cluster: 'a', bookkeeping: true, changes }).clusters[outcome]).toEqual(['a']);
});

test("a large fleet takes a few lines in any order, and a module's text cannot recolour them", () => {
  const cluster = (index) => `kyma/kcp-system/c${String(index).padStart(4, '0')}`;
  const runs = Array.from({ length: 2500 }, (_, index) => {
    if (index < 4) {
      const error = `Unreachable: cannot reach 10.0.0.${index}:443: no answer within 15 s`;
      return { cluster: cluster(index), error, errorClass: 'Unreachable', changes: [] };
    }
    const objects = [
      object('changed', { diff: `-${index}\n+\x1b[31m` }),
      ...(index < 6
        ? [object('changed', { ...workload, effect: 'restart' }), object('kept', { note: 'it holds data' })]
        : []),
    ];
    return {
      cluster: cluster(index),
      changes: [{ name: 'app', action: 'upgrade', from: '1.0.0', to: '2.0.0', objects }],
    };
  });
  expect(summed(...runs.toReversed())).toEqual(summed(...runs));
  expect(renderFleet(summed(...runs)).split('\n')).toEqual([
    'Changes',
    '  app: upgrade 1.0.0 to 2.0.0 on 2496 clusters: c0004, c0005, c0006 and 2493 more',
    '    ~ changed Deployment, RESTARTS PODS: 2 clusters, such as Deployment manager on kyma/kcp-system/c0004',
    '    ~ changed ConfigMap: 2496 clusters, such as ConfigMap settings on kyma/kcp-system/c0004',
    '        -4',
    '        +\\u001b[31m',
    '',
    'Deletions',
    '  app, on 2 clusters: c0004, c0005',
    '    = kept ConfigMap settings (it holds data)',
    '',
    'Failures',
    '  Unreachable, on 4 clusters: c0000, c0001, c0002, c0003',
    '    such as: cannot reach 10.0.0.0:443: no answer within 15 s',
    '',
    'OUTCOME                                 CLUSTERS  WHICH',
    'could not tell                          4         c0000, c0001, c0002 and 1 more',
    'the runtime would refuse a change       0',
    'changes                                 2496      c0004, c0005, c0006 and 2493 more',
    "only Pawl's annotations and finalizers  0",
    'nothing to do                           0',
    '',
    'Pods would restart on 2 clusters: c0004, c0005',
  ]);
});

test('silent clusters give up their turns, up to the limit on open ones', async () => {
  const [begun, ends] = [[], []];
  const all = inTurns(
    ['silent', 'quick', 'silent', 'quick', 'silent', 'last'],
    async (name) => {
      begun.push(name);
      if (name === 'silent') await new Promise((end) => ends.push(end));
    },
    { active: 1, open: 3, silenceMs: 1 },
  );
  await expect.poll(() => ends).toHaveLength(3);
  expect(begun).toEqual(['silent', 'quick', 'silent', 'quick', 'silent']);
  for (const end of ends) end();
  await all;
  expect(begun.at(-1)).toBe('last');
});

test('clusters that answer keep to the limit on active ones', async () => {
  let [active, most] = [0, 0];
  const each = async () => {
    most = Math.max(most, ++active);
    await new Promise(setImmediate);
    active--;
  };
  await inTurns([1, 2, 3, 4, 5], each, { active: 2, open: 5, silenceMs: 60_000 });
  expect(most).toBe(2);
});

test.each([
  [{ isTTY: true, columns: 20 }, ['\r\x1b[K1/10 clusters [###-', '\r\x1b[K']],
  [{ isTTY: false }, []],
])('the progress bar on %j', (terminal, wanted) => {
  const written = [];
  const bar = new ProgressBar({ ...terminal, write: (text) => written.push(text) });
  bar.show(1, 10);
  bar.clear();
  expect(written).toEqual(wanted);
});
