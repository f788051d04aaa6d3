import { expect, test } from 'vitest';
import { blockingNotes, unknownModuleNotes } from '../../../../src/operations/rollout/rules/policy-faults.js';
import { policyReviewer } from '../../../../src/operations/rollout/policy-warnings.js';
import { contextOf, legacyTemplateOf, metaOf, templateOf } from '../kyma/fixtures.js';
import { policyOf } from './fixtures.js';

const { catalog } = contextOf([
  metaOf('app', { regular: '1.0.0' }),
  metaOf('foreign', { regular: '1.0.0' }, {}, { namespace: 'elsewhere' }),
  legacyTemplateOf('old', '1.0.0'),
  templateOf('unreleased', '1.0.0'),
]);

test.each([
  [undefined, 'kcp-system', []],
  [['app', 'old', 'runtime-watcher'], 'kcp-system', []],
  [['ap', 'ap', 'foreign', 'unreleased'], 'kcp-system', ['ap', 'foreign', 'unreleased']],
  [['foreign', 'runtime-watcher'], 'elsewhere', ['runtime-watcher']],
])('of %j in %s, these are no modules: %j', (modules, namespace, want) => {
  const notes = unknownModuleNotes(policyOf({ modules }, 'default', namespace), catalog);
  expect(notes.map((note) => /names (\S+),/.exec(note)[1])).toEqual(want);
});

test.each([
  [[policyOf(), policyOf({ modules: ['app'] }, 'own')], []],
  [[policyOf(), policyOf({}, 'default', 'elsewhere')], []],
  [[policyOf(), policyOf({}, 'second')], ['each covers every module']],
  [[policyOf({ modules: ['app'] }), policyOf({ modules: ['app', 'old'] }, 'own')], ['each covers app']],
  [[policyOf({ modules: ['app', 'old'], waves: [] })], ['is invalid']],
])('what blocks policies is said once (%#)', (policies, want) =>
  expect(blockingNotes(policies)).toEqual(want.map((text) => expect.stringContaining(text))),
);

test('the starter warns of a name once, and again if it comes back', () => {
  const notes = [];
  const review = policyReviewer(
    { warning: async (_policy, _reason, note) => notes.push(note) },
    { warn() {} },
  );
  const counts = [['ap'], ['ap'], ['ap', 'b'], ['app'], ['ap']].map((modules) => {
    review([policyOf({ modules })], catalog);
    return notes.length;
  });
  expect(counts).toEqual([1, 1, 2, 2, 3]);
});
