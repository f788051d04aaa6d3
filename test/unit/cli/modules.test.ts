import { expect, test } from 'vitest';
import { countVersions, moduleRowsOf, parseRange, runsWithin } from '../../../src/cli/modules/query.js';
import { replacedBy } from '../../../src/operations/kyma/rules/inventory.js';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { installationOf } from '../../../src/operations/kyma/rules/running.js';
import { kymaOf, manifestOf } from '../operations/kyma/fixtures.js';

/** A Manifest that asks for 2.0.0. Without a record it is Lifecycle Manager's. */
function manifest({ record = undefined, state = 'Ready', more = {}, ...rest } = {}) {
  const annotations = record && {
    'pawl.dev/release': 'r',
    'pawl.dev/inventory': JSON.stringify({ uid: 'keda', ...record }),
  };
  const made = manifestOf('keda', {
    version: '2.0.0',
    annotations,
    labels: { [labels.kymaName]: 'kyma', ...more },
    ...rest,
  });
  return { ...made, status: { ...made.status, state } };
}
const entry = (state) => ({ name: 'keda', channel: 'regular', version: '2.0.0', state });

test.each([
  {
    why: 'a settled module has only the five fields',
    manifests: [manifest({ record: { version: '2.0.0' } })],
    modules: [entry('Ready')],
    want: { version: '2.0.0', state: 'Ready' },
  },
  {
    why: 'a refused upgrade leaves the old version running',
    manifests: [manifest({ record: { version: '1.0.0' }, state: 'Error' })],
    modules: [entry('Error')],
    want: { version: '1.0.0', wanted: '2.0.0', state: 'Error' },
  },
  {
    why: 'a half-applied upgrade names both versions, and a lagging Ready is not believed',
    manifests: [manifest({ record: { version: '2.0.0', replacing: ['1.0.0'] }, state: 'Processing' })],
    modules: [entry('Ready')],
    want: { version: '2.0.0', replacing: ['1.0.0'], state: 'Processing' },
  },
  {
    why: 'a refused first install runs nothing',
    manifests: [manifest({ record: {}, state: 'Error' })],
    modules: [entry('Error')],
    want: { wanted: '2.0.0', state: 'Error' },
  },
  {
    why: "a problem that only the Kyma's status has is shown",
    manifests: [manifest({ record: { version: '2.0.0' } })],
    modules: [entry('Warning')],
    want: { version: '2.0.0', state: 'Warning' },
  },
  {
    why: 'a mandatory module is in no status',
    manifests: [manifest({ record: { version: '2.0.0' }, more: { [labels.mandatory]: 'true' } })],
    want: { channel: 'mandatory', version: '2.0.0', state: 'Ready' },
  },
  {
    why: 'an unmanaged module has its last known version',
    modules: [entry('Unmanaged')],
    want: { version: '2.0.0', state: 'Unmanaged' },
  },
  {
    why: "another namespace's Manifest is not this Kyma's",
    manifests: [manifest({ namespace: 'other' })],
    modules: [entry('Error')],
    want: { state: 'Error' },
  },
  {
    why: "Lifecycle Manager's module runs what its Manifest says",
    manifests: [manifest()],
    modules: [entry('Ready')],
    want: { version: '2.0.0', state: 'Ready' },
  },
])('$why', ({ manifests = [], modules, want }) => {
  const ref = { kind: 'kyma', namespace: 'kcp-system', name: 'kyma' };
  expect(moduleRowsOf([{ ref, object: kymaOf({}, {}, { modules }) }], manifests.map(installationOf))).toEqual(
    [{ kyma: 'kyma/kcp-system/kyma', module: 'keda', channel: 'regular', ...want }],
  );
});

test.each([
  { why: 'a first install replaces nothing', record: undefined, want: undefined },
  { why: 'nor does a repair', record: { version: '2' }, want: undefined },
  { why: 'an upgrade replaces what ran', record: { version: '1' }, want: ['1'] },
  { why: 'a second attempt remembers it', record: { version: '2', replacing: ['1'] }, want: ['1'] },
  { why: 'unfinished upgrades add up', record: { version: '1', replacing: ['0'] }, want: ['0', '1'] },
  { why: 'a rollback replaces the unfinished one', record: { version: '3', replacing: ['2'] }, want: ['3'] },
])('$why', ({ record, want }) => expect(replacedBy('2', record)).toEqual(want));

test.each([
  ['<1.12.0', { version: '1.9.0' }, true],
  ['<1.12.0', { version: '1.12.0' }, false],
  ['<1.12.0', { version: '1.11.0-rc.1' }, true],
  ['<1.12.0', { version: '1.12.0-rc.1' }, true],
  ['1.12.0', { version: '1.12.0-rc.1' }, false],
  ['1.12', { version: '1.12.0-rc.1' }, true],
  ['1.12.0-rc.1', { version: '1.12.0-rc.1' }, true],
  ['>=1.2, <2', { version: 'v1.3' }, true],
  ['1.0.0 || 3.x', { version: '3.1.0+build' }, true],
  ['<2', { version: '2.0.0', replacing: ['1.0.0'] }, true],
  ['2.0.0', { version: '1.0.0', wanted: '2.0.0' }, false],
  ['*', {}, false],
])('is in %s: %j', (range, row, want) => expect(runsWithin(row, parseRange(range))).toBe(want));

test.each(['', ' ', ',', 'latest', '<', '1.2.3.4'])('"%s" is no range', (text) =>
  expect(parseRange(text)).toBeUndefined(),
);

test('versions are counted by module, the newest first', () => {
  const rows = [
    ['keda', undefined, 'regular', 'Error'],
    ['keda', '1.9.0', 'regular', 'Ready'],
    ['keda', '1.10.0', 'regular', 'Ready'],
    ['keda', '1.10.0', 'fast', 'Error'],
    ['istio', '1.0.0', 'mandatory', 'Ready'],
  ].map(([module, version, channel, state]) => ({ module, version, channel, state }));
  expect(countVersions(rows)).toEqual([
    { module: 'istio', version: '1.0.0', channels: ['mandatory'], clusters: 1, states: { Ready: 1 } },
    {
      module: 'keda',
      version: '1.10.0',
      channels: ['fast', 'regular'],
      clusters: 2,
      states: { Ready: 1, Error: 1 },
    },
    { module: 'keda', version: '1.9.0', channels: ['regular'], clusters: 1, states: { Ready: 1 } },
    { module: 'keda', channels: ['regular'], clusters: 1, states: { Error: 1 } },
  ]);
});
