import { expect, test } from 'vitest';
import { ruleFor } from '../../../../src/operations/rollout/rules/gate.js';
import { defaultRule } from '../../../../src/operations/rollout/rules/policy.js';
import { policyOf, recordOf, track } from './fixtures.js';

const copy = { name: 'default', spec: policyOf({ modules: ['app'], maxConcurrent: 7 }).spec };
const listing = (...modules) => [policyOf({ modules })];
const otherRecord = { ...recordOf(), spec: { module: 'other', channel: 'regular' } };

function kindOf(rule) {
  if (!rule) return 'nothing';
  if (rule === defaultRule) return 'the default';
  if ('invalid' in rule) return 'a closed gate';
  return rule.policy.maxConcurrent === 7 ? "the record's copy" : 'the policy';
}

test.each([
  { why: 'the policy stands', policies: listing('app'), want: 'the policy' },
  { why: 'it is invalid', policies: [policyOf({ waves: [] })], want: 'a closed gate' },
  { why: 'it is deleted during a rollout', want: "the record's copy" },
  { why: 'it is deleted after a rollback', state: 'RolledBack', want: "the record's copy" },
  { why: 'it is deleted after a success', state: 'Succeeded', want: 'the default' },
  { why: 'it is misspelled', policies: listing('ap'), state: 'Succeeded', want: "the record's copy" },
  { why: 'it names only other modules', policies: listing('other'), state: 'Succeeded', want: 'the default' },
  { why: 'policies may not be read', forbidden: 'RolloutPolicies', want: 'a closed gate' },
  { why: 'Rollouts are not served', recorded: false, rollouts: [], want: 'nothing' },
])('$want governs when $why', ({ why: _why, want, state = 'Progressing', ...given }) => {
  const rollouts = [recordOf({ state, policy: copy }), otherRecord];
  expect(kindOf(ruleFor({ frozen: false, recorded: true, policies: [], rollouts, ...given }, track))).toBe(
    want,
  );
});
