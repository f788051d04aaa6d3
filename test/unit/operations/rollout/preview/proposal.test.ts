import { describe, expect, test } from 'vitest';
import { labels } from '../../../../../src/operations/kyma/rules/names.js';
import { annotationKeys } from '../../../../../src/engine/annotations.js';
import { idOf, kinds } from '../../../../../src/lib/kube/objects.js';
import { affectedBy, noticeFor } from '../../../../../src/operations/rollout/rules/preview/affected.js';
import { shareOf } from '../../../../../src/operations/rollout/rules/preview/inventories.js';
import { propose } from '../../../../../src/operations/rollout/rules/preview/proposal.js';
import { contextOf, kymaOf, manifestOf, metaOf, templateOf } from '../../kyma/fixtures.js';
import { manifestAt, policyOf, recordOf } from '../fixtures.js';

const templates = ['1.0.0', '2.0.0', '3.0.0'].map((version) => templateOf('app', version));
const agent = [metaOf('agent', undefined, { mandatory: { version: '1.0.0' } }), templateOf('agent', '1.0.0')];
const context = contextOf([metaOf('app', { regular: '1.0.0', fast: '3.0.0' }), ...templates, ...agent]);
const versionOf = (version, more = {}) => ({ namespace: 'kcp-system', module: 'app', version, ...more });
const open = { frozen: false, policies: [], rollouts: [] };

describe('a proposal touches', () => {
  const edited = templateOf('app', '3.0.0', {}, { generation: 2 });
  test.each([
    ['the regular channel, unless it names another', [], [versionOf('2.0.0')], ['regular 2.0.0']],
    [
      'a channel that it names, changed or not',
      [],
      [versionOf('3.0.0', { channel: 'fast' })],
      ['fast 3.0.0'],
    ],
    ["a mandatory module's only track", [], [versionOf('1.0.0', { module: 'agent' })], ['mandatory 1.0.0']],
    ['the channels of an edited template', [edited], [], ['fast 3.0.0']],
    ['nothing with a template in no channel', [templateOf('app', '4.0.0')], [], []],
    [
      'a template that it brings and names',
      [templateOf('app', '4.0.0')],
      [versionOf('4.0.0')],
      ['regular 4.0.0'],
    ],
    ['a channel that it drops', [metaOf('app', { regular: '1.0.0' })], [], ['fast withdrawn']],
  ])('%s', (_why, entries, versions, want) => {
    const { offers } = propose(context.catalog, entries, versions);
    expect(offers.map((each) => `${each.channel} ${each.withdrawn ? 'withdrawn' : each.version}`)).toEqual(
      want,
    );
  });
});

test.each([
  [versionOf('9.0.0'), '"app-9.0.0" not found'],
  [versionOf('1.0.0', { module: 'typo' }), 'no ModuleReleaseMeta typo'],
  [versionOf('1.0.0', { module: 'agent', channel: 'fast' }), 'agent is mandatory'],
])('%o is refused', (version, cause) => expect(() => propose(context.catalog, [], [version])).toThrow(cause));

describe('a release', () => {
  const cluster = (name, version, { channel = 'regular', ...metadata } = {}) => ({
    // The control plane's spec is only a seed: the status says what the runtime's users have asked for.
    kyma: kymaOf({}, { name, ...metadata }, { modules: [{ name: 'app', channel, state: 'Ready' }] }),
    manifest: manifestAt(version, name, 'Ready', { [labels.channel]: channel }),
  });
  const fleet = [
    cluster('plain', '1.0.0'),
    cluster('canary', '1.0.0', { labels: { tier: 'canary' } }),
    cluster('held', '1.0.0', { annotations: { [annotationKeys.hold]: '{}' } }),
    cluster('ahead', '3.0.0'),
    cluster('fast', '1.0.0', { channel: 'fast' }),
  ];
  const kymas = [...fleet.map(({ kyma }) => kyma), kymaOf({}, { name: 'without' })];
  const manifests = fleet.map(({ manifest }) => manifest);
  function affected(gate, entries = []) {
    const { catalog, offers } = propose(context.catalog, entries, [versionOf('2.0.0')]);
    return affectedBy(offers[0], kymas, manifests, { ...context, catalog, gate })
      .map(({ cluster, action, wave, obstacle }) =>
        [cluster.split('/')[2], action, wave, obstacle?.reason].filter(Boolean).join(' '),
      )
      .sort();
  }

  test("reaches its channel's clusters, wave by wave", () =>
    expect(affected({ ...open, policies: [policyOf()] })).toEqual([
      'ahead none DowngradeRefused',
      'canary upgrade canary',
      'held upgrade all Held',
      'plain upgrade all',
    ]));

  test('that is labelled beta would remove the module', () => {
    const beta = templateOf('app', '2.0.0', {}, { labels: { [labels.beta]: 'true' } });
    expect(affected(open, [beta])).toContain('plain remove ModuleNotAllowed');
  });

  test.each([
    ['at once', open],
    ['in waves', { ...open, policies: [policyOf()] }],
    ['would not move: RolloutPolicy default is invalid', { ...open, policies: [policyOf({ waves: [] })] }],
    ['has been rejected', { ...open, policies: [policyOf()], rollouts: [recordOf({ rejected: ['2.0.0'] })] }],
    ...[
      [
        '3.0.0 would be Aborted. To take its clusters back: pawl rollout rollback app/regular',
        'Halted',
        '2.0.0',
      ],
      ['downgrades nobody', 'Succeeded', '3.0.0'],
      ['3.0.0 would be RolledBack.', 'RolledBack', '2.0.0'],
    ].map(([want, state, lastGood]) => {
      const record = recordOf({ state, lastGood, target: '3.0.0', previous: '2.0.0' });
      return [want, { ...open, policies: [policyOf()], rollouts: [record] }];
    }),
  ])('is announced with "%s"', (want, gate) =>
    expect(noticeFor(propose(context.catalog, [], [versionOf('2.0.0')]).offers[0], gate)).toContain(want),
  );
});

test('an object is pruned only if no module ships it afterwards, and applied by the first that does', () => {
  const [first, second, idle] = [
    manifestOf('a', { synced: ['kept'] }),
    manifestOf('b', { synced: ['moving', 'shared', 'stale'] }),
    manifestOf('c', { synced: ['shared'] }),
  ];
  const objects = (...names) => names.map((name) => idOf(kinds.ConfigMap, name, 'default'));
  const shipments = [
    { manifest: first, objects: objects('kept', 'moving') },
    { manifest: second, objects: objects('kept', 'new') },
  ];
  expect(shareOf(shipments[1], shipments, [first, second, idle])).toMatchObject({
    applied: objects('new'),
    departure: { departing: objects('stale') },
  });
});
