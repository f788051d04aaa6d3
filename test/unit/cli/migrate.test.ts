import { expect, test } from 'vitest';
import { serverOf } from '../../../src/cli/fleet/servers.js';
import { choose } from '../../../src/cli/migrate/choose.js';
import { servingLabelsOf, skipLabelsFor } from '../../../src/operations/kyma/rules/serving.js';
import { parseFlags, validateFlags } from '../../../src/process/flags/index.js';

const skip = { 'operator.kyma-project.io/skip-reconciliation': 'true' };
const moved = { ...skip, 'pawl.dev/moved': 'true' };
const inA = { 'pawl.dev/shard': 'a' };
const kyma = (labels = {}, more = {}, name = 'one') => ({
  ...{ apiVersion: 'operator.kyma-project.io/v1beta2', kind: 'Kyma' },
  metadata: { name, namespace: 'kcp-system', labels, ...more },
});
const fleetOf = (size) => Array.from({ length: size }, (_, index) => kyma({}, {}, `k${index}`));
const beside = (shard) => ({ shard, besideLifecycleManager: true });

test.each([
  [{}, true, ['a'], 'lifecycle-manager'],
  [{}, false, [''], 'pawl'],
  [{}, false, ['a'], 'nobody'],
  [{}, undefined, [], 'unknown'],
  [moved, true, ['a'], 'nobody'],
  [moved, false, [''], 'pawl'],
  [{ ...moved, ...inA }, true, ['a'], 'pawl/a'],
  [{ ...moved, ...inA }, true, ['b'], 'nobody'],
  [inA, true, ['a'], 'lifecycle-manager'],
  [inA, false, ['a'], 'pawl/a'],
])(
  'with %j, Lifecycle Manager running: %s, and the shards %j, %s serves it',
  (labels, runs, shards, servedBy) => {
    expect(serverOf(kyma(labels), { lifecycleManagerRuns: runs, working: new Set(shards) })).toMatchObject({
      servedBy,
    });
  },
);

test("a person's skip label is neither claimed nor removed", () => {
  expect([true, false].map((keepAway) => skipLabelsFor(kyma(skip), keepAway))).toEqual([{}, {}]);
  expect(servingLabelsOf(kyma(moved), kyma(skip), 'a')).toEqual(inA);
  expect(servingLabelsOf(kyma(moved), undefined, 'a')).toEqual({ ...moved, ...inA });
});

test.each([
  [10, 1, 1],
  [10, 50, 5],
  [100, 7, 7],
  [1000, 0.1, 1],
])('of %i Kymas, %d in a hundred are %i', (size, percent, count) => {
  expect(choose(fleetOf(size), beside('a'), percent).moving).toHaveLength(count);
});

test('a share counts those that have arrived, and an unfinished move comes first', () => {
  const fleet = fleetOf(10);
  fleet[3].metadata.labels = { ...moved, ...inA };
  fleet[7].metadata.labels = moved;
  expect(choose(fleet, beside('a'), 20)).toEqual({ moving: [fleet[7]], arrived: 1, leftOut: [] });
  expect(choose(fleet, beside('a'), 1).moving).toEqual([fleet[7]]);
  expect(choose(fleet, beside('b'), 90).moving).not.toContain(fleet[3]);
});

const deleting = { deletionTimestamp: '2026-01-01T00:00:00Z' };
const held = { annotations: { 'pawl.dev/hold': '{}' } };
test.each([
  ['a', kyma({}, deleting), false],
  ['a', kyma(moved, deleting), true],
  ['a', kyma(inA), true],
  ['', kyma({ ...moved, ...inA }, held), false],
  ['', kyma({ ...moved, ...inA }, { annotations: { 'pin.pawl.dev/app': '{}' } }), false],
  ['', kyma(skip, { annotations: { 'pawl.dev/manifests-shard': 'a' } }), true],
  ['', kyma(skip, { annotations: { 'pawl.dev/manifests-shard': 'lifecycle-manager' } }), false],
])('a move to %j takes %j: %s', (shard, object, moves) => {
  expect(choose([object], beside(shard)).moving).toEqual(moves ? [object] : []);
});

test.each([
  [['--shard=A'], '--shard must be'],
  [['--shard=lifecycle-manager'], '--shard must be'],
  [['--shard=a', '--enable-packages'], 'packages is fleet-wide'],
  [['--shard=a', '--enable-webhook-wiring'], 'is fleet-wide'],
  [['--listener-service=a.b:1'], 'needs --shard'],
  [['--shard=a', '--listener-service=a'], 'name.namespace:port'],
])('%j is refused', (args, message) => {
  const flags = parseFlags(['--oci-registry-host=r.invalid', '--skr-watcher-image-tag=1', ...args]);
  expect(() => validateFlags(flags)).toThrow(message);
});
