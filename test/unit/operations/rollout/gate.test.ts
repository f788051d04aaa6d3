import { describe, expect, test } from 'vitest';
import { assignModules } from '../../../../src/operations/kyma/rules/assign.js';
import { inputsDigest } from '../../../../src/operations/kyma/rules/inputs.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { annotationKeys } from '../../../../src/engine/annotations.js';
import { contextOf, kymaOf, legacyTemplateOf, metaOf, templateOf } from '../kyma/fixtures.js';
import { admitted, manifestAt, policyOf, recordOf } from './fixtures.js';

const templates = ['1.0.0', '1.5.0', '2.0.0', '3.0.0'].map((version) => templateOf('app', version));
const offering = (regular, more = {}) => [metaOf('app', { regular, ...more }), ...templates];
const governed = (...rollouts) => ({ frozen: false, policies: [policyOf()], rollouts });
const frozen = { frozen: true, policies: [], rollouts: [] };
const kept = (template, version, legacy = false) => ({ template, version, legacy, componentName: 'a.b/app' });

/** The version that the module ends up with, or the class of the problem that is reported. */
function outcome({
  gate,
  catalog = offering('2.0.0'),
  has = '1.0.0',
  annotations,
  channel,
  mandatory,
  labelled,
  leaving,
}) {
  const kyma = kymaOf({ modules: mandatory ? [] : [{ name: 'app', channel }] }, { annotations });
  const manifestLabels = labelled ?? (mandatory ? { [labels.mandatory]: 'true' } : {});
  const manifests = has ? [manifestAt(has, 'kyma', 'Ready', manifestLabels)] : [];
  if (leaving) manifests[0].metadata.deletionTimestamp = '2030-01-07T00:00:00Z';
  const [{ plan }] = assignModules(kyma.spec, manifests, { ...contextOf(catalog, kyma), gate });
  return plan.problem?.errorClass ?? plan.write?.version ?? has ?? (plan.need && 'Waiting');
}
const table = (want, cases) =>
  test.each(Object.entries(cases))('%s', (_why, given) => expect(outcome(given)).toBe(given.want ?? want));

const admission = { annotations: admitted() };
const legacy = [legacyTemplateOf('app', '2.0.0')];
const mandatory = {
  mandatory: true,
  catalog: [metaOf('app', undefined, { mandatory: { version: '2.0.0' } }), ...templates],
};

describe('a cluster keeps its version when', () =>
  table('1.0.0', {
    'it is not admitted': { gate: governed(recordOf()) },
    'there is no record yet': { gate: governed(), ...admission },
    'the record has not heard of the edit': {
      gate: governed(recordOf({ state: 'Succeeded', target: '1.0.0' })),
    },
    'the catalog has moved past its admission': {
      gate: governed(recordOf()),
      catalog: offering('3.0.0'),
      ...admission,
    },
    "its admission is an earlier rollout's": {
      gate: governed(recordOf()),
      annotations: admitted({ rollout: 'earlier' }),
    },
    'its admission is suspended': { gate: governed(recordOf()), annotations: admitted({ suspended: true }) },
    'its admission is garbled': { gate: governed(recordOf()), annotations: admitted({ epoch: 'x' }) },
    ...Object.fromEntries(
      ['Paused', 'Halted', 'Aborted', 'RollingBack'].map((state) => [
        `it is admitted to a rollout that is ${state}`,
        { gate: governed(recordOf({ state })), ...admission },
      ]),
    ),
    'the rollout was cancelled': {
      gate: governed(recordOf({}, 'regular', { annotations: { [annotationKeys.hold]: '{}' } })),
      ...admission,
    },
    'the rollout has succeeded without it': {
      gate: governed(recordOf({ state: 'Succeeded', lastGood: '2.0.0' })),
    },
    'the policy is invalid': {
      gate: { ...governed(recordOf()), policies: [policyOf({ waves: [] })] },
      ...admission,
    },
    'it is admitted, in a freeze': { gate: { ...governed(recordOf()), frozen: true }, ...admission },
    'there is a freeze and no policy': { gate: frozen },
    'it switches channel in a freeze': {
      gate: frozen,
      channel: 'fast',
      catalog: offering('1.0.0', { fast: '2.0.0' }),
    },
    'its template is deleted': { gate: governed(recordOf()), catalog: [metaOf('app', { regular: '1.0.0' })] },
    'a legacy template changes under a policy': { gate: governed(recordOf()), catalog: legacy },
    'a legacy template changes in a freeze': { gate: frozen, catalog: legacy },
    'a mandatory module changes under a policy': { gate: governed(recordOf({}, 'mandatory')), ...mandatory },
    'a mandatory module changes in a freeze': { gate: frozen, ...mandatory },
    'a legacy mandatory module changes in a freeze': {
      gate: frozen,
      mandatory: true,
      catalog: [legacyTemplateOf('app', '2.0.0', { mandatory: true })],
    },
  }));

describe('without its rights, Pawl says so on', () => {
  const blind = { frozen: false, policies: [], rollouts: [], forbidden: 'RolloutPolicies' };
  const recordless = { ...governed(), forbidden: 'Rollouts' };
  table('Forbidden', {
    'a cluster that might be governed': { gate: blind, ...admission },
    'a new cluster': { gate: blind, has: null },
    'a mandatory module': { gate: blind, ...mandatory },
    'a governed cluster, if only the records are forbidden': { gate: recordless },
    'no cluster that has the version already': { gate: blind, has: '2.0.0', want: '2.0.0' },
    'no module that is known to have no policy': {
      gate: { ...recordless, policies: [policyOf({ modules: ['b'] })] },
      want: '2.0.0',
    },
  });
});

describe('a cluster gets the new version when', () =>
  table('2.0.0', {
    'there is no policy': { gate: { ...frozen, frozen: false } },
    'the policy is for other modules': { gate: { ...governed(), policies: [policyOf({ modules: ['b'] })] } },
    'it is admitted': { gate: governed(recordOf()), ...admission },
    'it is admitted to a legacy template': { gate: governed(recordOf()), catalog: legacy, ...admission },
    'it is admitted to a module that has just become mandatory': {
      gate: governed(recordOf({}, 'mandatory')),
      annotations: admitted({ channel: 'mandatory' }),
      ...mandatory,
      labelled: {},
    },
    'it is admitted to a mandatory module': {
      gate: governed(recordOf({}, 'mandatory')),
      annotations: admitted({ channel: 'mandatory' }),
      ...mandatory,
    },
  }));

describe('the last good version goes to', () =>
  table('1.0.0', {
    'a new cluster': { gate: governed(recordOf()), has: null },
    'a new cluster, although its template is deleted': {
      gate: governed(recordOf({ releases: [kept(templates[0], '1.0.0')] })),
      catalog: [metaOf('app', { regular: '2.0.0' }), templates[2]],
      has: null,
    },
    'a new cluster, although its legacy template is overwritten': {
      gate: governed(recordOf({ releases: [kept(legacyTemplateOf('app', '1.0.0'), '1.0.0', true)] })),
      catalog: legacy,
      has: null,
    },
    'no cluster before it is on record': { gate: governed(), has: null, want: 'Waiting' },
    'a cluster that switches to a channel in mid-rollout': {
      gate: governed(recordOf(), recordOf({ lastGood: '1.5.0', target: '3.0.0' }, 'fast')),
      catalog: offering('2.0.0', { fast: '3.0.0' }),
      channel: 'fast',
      want: '1.5.0',
    },
    'no cluster that a switch would downgrade': {
      gate: governed(recordOf({ target: '1.0.0' }, 'slow')),
      catalog: offering('2.0.0', { slow: '1.0.0' }),
      ...{ channel: 'slow', has: '2.0.0', want: 'DowngradeRefused' },
    },
    'a module that is being removed, whose operator may need it': {
      gate: governed(recordOf({ lastGood: '1.5.0' })),
      ...{ leaving: true, want: '1.5.0' },
    },
    'a cluster that is rolled back': {
      gate: governed(recordOf({ state: 'RollingBack' })),
      annotations: admitted({ rollback: true, version: '1.0.0' }),
      has: '2.0.0',
    },
    'no cluster merely because the catalog went back': {
      gate: governed(recordOf({ state: 'Aborted' }, 'mandatory')),
      mandatory: true,
      catalog: [metaOf('app', undefined, { mandatory: { version: '1.0.0' } }), ...templates],
      ...{ has: '2.0.0', want: '2.0.0' },
    },
  }));

test('a Manifest that was rewritten but never applied is put back when the gate closes', () => {
  const manifest = manifestAt('1.0.0');
  manifest.spec.version = '2.0.0';
  const kyma = kymaOf({ modules: [{ name: 'app' }] }, admission);
  const gate = governed(recordOf({ state: 'Aborted' }));
  const [{ plan }] = assignModules(kyma.spec, [manifest], { ...contextOf(offering('2.0.0'), kyma), gate });
  expect(plan.write.version).toBe('1.0.0');
});

test('a cluster takes its version along to another channel, although the template is deleted', () => {
  const kyma = kymaOf({ modules: [{ name: 'app', channel: 'fast' }] });
  const gate = governed(
    recordOf({ lastGood: '1.5.0', releases: [kept(templates[1], '1.5.0')] }),
    recordOf({ target: '3.0.0' }, 'fast'),
  );
  const catalog = [metaOf('app', { regular: '2.0.0', fast: '3.0.0' }), ...templates.slice(2)];
  const [{ plan }] = assignModules(kyma.spec, [manifestAt('1.5.0')], { ...contextOf(catalog, kyma), gate });
  expect(plan.write).toMatchObject({ version: '1.5.0', channel: 'fast' });
});

test("an admission is one of its own Kyma's inputs", () => {
  const digest = (annotations) =>
    inputsDigest(kymaOf({}, { annotations }), { accessSecrets: [], catalog: '', settings: '' });
  expect(digest(admitted())).not.toBe(digest({}));
  expect(digest({ [annotationKeys.converged]: '{}' })).toBe(digest({}));
});
