import { expect, test } from 'vitest';
import {
  blockingNotes,
  unknownModuleNotes,
  unknownNameNotes,
} from '../../../../src/operations/rollout/rules/policy-faults.js';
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
  [{ channels: ['regular', 'builtin'], after: ['app'] }, []],
  [{ channels: ['reglar'] }, ['the channel reglar']],
  [{ modules: ['app'], channels: ['builtin'], after: ['db'] }, ['db', 'the channel builtin']],
])('%j names what the catalog lacks: %j', (spec, want) =>
  expect(unknownNameNotes(policyOf(spec), catalog).map((note) => /names ([^,]+),/.exec(note)[1])).toEqual(
    want,
  ),
);

const after = (module, first, more = {}) => policyOf({ modules: [module], after: [first], ...more }, module);
const inChannel = (channel, name = channel) => policyOf({ channels: [channel] }, name);

test.each([
  [[inChannel('fast'), inChannel('regular'), policyOf()], []],
  [[inChannel('fast'), inChannel('fast', 'second')], ['each covers every module in fast']],
  [[after('c', 'b'), after('b', 'a'), policyOf({ after: ['a', 'b'] })], []],
  [[after('c', 'b'), after('b', 'a'), after('a', 'c'), after('d', 'a')], ['a after c after b after a']],
  [[after('a', 'b'), policyOf({ after: ['a'] })], ['a after b after a']],
  [
    [after('a', 'b', { channels: ['mandatory'] }), after('b', 'a', { channels: ['fast'] })],
    ['a after b after a'],
  ],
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
