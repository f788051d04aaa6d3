import { describe, expect, test } from 'vitest';
import { previewPolicies } from '../../../../../src/cli/plan/policies.js';
import { renderPreview } from '../../../../../src/cli/plan/render.js';
import { previewRollback } from '../../../../../src/cli/plan/rollback.js';
import { annotationKeys } from '../../../../../src/engine/annotations.js';
import { obey } from '../../../../../src/operations/rollout/rules/record.js';
import { contextOf, kymaOf, metaOf, templateOf } from '../../kyma/fixtures.js';
import { admitted, canaryWave, everyone, manifestAt, policyOf, recordOf, startedAt } from '../fixtures.js';

const templates = ['1.0.0', '2.0.0'].map((version) => templateOf('app', version));
const { catalog, settings } = contextOf([metaOf('app', { regular: '2.0.0' }), ...templates]);
const held = { [annotationKeys.hold]: '{}' };
const manual = policyOf({ modules: ['app'], waves: [canaryWave, { ...everyone, approval: 'manual' }] });

/** Each cluster is `[name, version, annotations]`. The one named canary has that label. */
function deskOf(fleet, gate) {
  const lists = {
    Kyma: fleet.map(([name, , annotations]) => kymaOf({}, { name, annotations, labels: { tier: name } })),
    Manifest: fleet.map(([name, version]) => manifestAt(version, name)),
  };
  const controlPlane = { list: async ({ kind }) => lists[kind] };
  const store = { catalog: async () => catalog, gate: async () => gate };
  return { deps: { controlPlane, store, settings: { ...settings, scope: 'kcp-system' } } };
}

const gateOf = (status, more = {}, metadata = {}) => ({
  ...{ frozen: false, recorded: true, policies: [manual] },
  rollouts: [recordOf({ policy: { name: 'default', spec: manual.spec }, ...status }, 'regular', metadata)],
  ...more,
});

describe('a plan of a policy', () => {
  const fleet = [
    ['canary', '2.0.0', admitted()],
    ['a', '1.0.0'],
    ['b', '1.0.0'],
  ];
  const planned = async (given, gate, clusters = fleet) =>
    renderPreview({
      ...(await previewPolicies(deskOf(clusters, gate), gate, [given], catalog)),
      dryRuns: [],
    });
  const automatic = policyOf();

  test.each([
    [
      'drops an approval',
      automatic,
      gateOf(),
      /2 would be let through at once\n.*\n +all +upgrade 1.0.0 to 2.0.0 +2 /,
    ],
    [
      'has one place',
      policyOf({ maxConcurrent: 1 }),
      gateOf(),
      /2 clusters behind\): 1 would be let through/,
    ],
    ['keeps the approval', manual, gateOf(), /stays under RolloutPolicy default\n.*none .*AwaitingApproval/s],
    ['meets a halt', automatic, gateOf({ state: 'Halted' }), /none would be let through \(Halted/],
    ['meets a pause', automatic, gateOf({ state: 'Paused' }), /none would be let through \(Paused/],
    ['meets a rejection', automatic, gateOf({ state: 'Aborted', rejected: ['2.0.0'] }), /none .*\(Rejected/],
    ['meets a freeze', automatic, gateOf({}, { frozen: true }), /none would be let through \(Frozen/],
    ['meets a hold', automatic, gateOf({}, {}, { annotations: held }), /none would be let through \(Held/],
    [
      'misspells the module',
      policyOf({ modules: ['ap'] }),
      gateOf(),
      /names ap, .*to a kept copy .*AwaitingApproval/s,
    ],
    [
      'overlaps',
      policyOf({ modules: ['app'] }, 'rival'),
      gateOf(),
      /^RolloutPolicies default, rival overlap.*InvalidPolicy/s,
    ],
    ['is invalid', policyOf({ waves: [] }), gateOf(), /^RolloutPolicy default is invalid.*\(blocked\)/s],
    [
      'yields to one that names the module',
      policyOf({}, 'general'),
      gateOf(),
      /^No module would be governed/,
    ],
  ])('that %s', async (_why, given, gate, want) => expect(await planned(given, gate)).toMatch(want));

  test('that is the first, on a fleet at rest, releases nothing', async () => {
    const gate = gateOf({ state: 'Succeeded', lastGood: '2.0.0', policy: undefined }, { policies: [] });
    expect(await planned(automatic, gate, [['a', '2.0.0']])).toMatch(
      /from no policy \(slow start\) to RolloutPolicy default\n\n.*nothing would be released/,
    );
  });

  test('that mends an invalid one counts those that were admitted before', async () => {
    const gate = gateOf({}, { policies: [policyOf({ waves: [] })] });
    expect(await planned(automatic, gate, [['canary', '1.0.0', admitted()]])).toMatch(
      /1 would be let through/,
    );
  });

  test.each([
    [policyOf({}, 'default', 'elsewhere'), gateOf(), 'does not watch elsewhere'],
    [automatic, gateOf({}, { forbidden: 'Rollouts' }), 'you may not read Rollouts'],
  ])('is refused if it would be a guess (%#)', (given, gate, cause) =>
    expect(planned(given, gate)).rejects.toThrow(cause),
  );
});

test.each([false, true])(
  'a dry run of a rollback lists more than one round takes (frozen: %s)',
  async (frozen) => {
    const many = Array.from({ length: 60 }, (_, index) => [`c${index}`, '2.0.0', admitted()]);
    const fleet = [
      ...many,
      ['held', '2.0.0', { ...admitted(), ...held }],
      ['untouched', '1.0.0'],
      ['early', '2.0.0'],
    ];
    const gate = gateOf({ state: 'Halted' }, { frozen });
    const [record] = gate.rollouts;
    const status = obey(record.status, { verb: 'rollback', by: 'ada', at: startedAt });
    const found = await previewRollback(deskOf(fleet, gate), record, status, 0);
    expect(found).toMatchObject({ frozen, lastGood: '1.0.0', rejected: ['2.0.0'] });
    expect(found.notices[1]).toBe('60 clusters would go back, and 1 more when they can.');
    expect(found.affected.at(-1)).toMatchObject({
      ...{ cluster: 'kyma/kcp-system/held', from: '2.0.0', to: '1.0.0' },
      obstacle: { reason: 'Held' },
    });
  },
);
