import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { failureBudget, parsePolicy, ruleAmong } from '../../../../src/operations/rollout/rules/policy.js';
import { parseManifests } from '../../../../src/lib/kube/yaml.js';
import { canaryWave, everyone, policyOf, track } from './fixtures.js';

test('the example is valid, and what it leaves out has a default', () => {
  const [example] = parseManifests(readFileSync('examples/rollout-policy.yaml', 'utf8'), {
    source: 'example',
  });
  expect(parsePolicy(example).policy.waves[0]).toMatchObject({ soak: 10_000, approval: 'automatic' });
  expect(parsePolicy(policyOf()).policy).toMatchObject({
    maxConcurrent: 50,
    maxFailures: 0,
    deadline: 600_000,
  });
});

test.each([
  ['spec.waves', { waves: [] }],
  ['spec.waves[0]', { waves: [{ name: 'neither' }] }],
  [
    'spec.waves[1].percent',
    { waves: [50, 5].map((percent) => ({ ...canaryWave, name: `w${percent}`, percent })) },
  ],
  ['spec.waves[0]', { waves: [{ ...everyone, aproval: 'manual' }] }],
  ['spec.waves[0].selector', { waves: [{ name: 'empty', selector: { matchLabels: {} } }] }],
  ['spec.waves[0].percent', { waves: [{ name: 'none', percent: 0 }] }],
  ['spec.waves[0].soak', { waves: [{ ...everyone, soak: '-1m' }] }],
  ['spec.waves[0].approval', { waves: [{ ...everyone, approval: 'yes' }] }],
  ['spec.waves[1].name', { waves: [canaryWave, canaryWave] }],
  ['spec.waves[1].percent', { waves: [everyone, { name: 'half', percent: 50 }] }],
  ['spec.modules', { modules: [] }],
  ['spec.maxConcurrent', { maxConcurrent: 0 }],
  ['spec.maxFailures', { maxFailures: '120%' }],
  ['spec.deadline', { deadline: '10' }],
  ['spec.channels', { channels: [] }],
  ['spec.after', { modules: ['app', 'db'], after: ['db'] }],
  ['spec.autoRollback', { autoRollback: 'yes' }],
  ['spec.workingHours.timeZone', { workingHours: { start: '09:00', end: '17:00', timeZone: 'Europe/Bonn' } }],
  ['spec.workingHours.start', { workingHours: { start: '9:00', end: '17:00', timeZone: 'UTC' } }],
  ['spec.workingHours', { workingHours: { start: '09:00', end: '09:00', timeZone: 'UTC' } }],
])('an invalid policy names %s, and still governs the module', (field, spec) => {
  expect(ruleAmong([policyOf(spec)], track).invalid).toContain(
    `RolloutPolicy default is invalid: ${field}: `,
  );
});

test('a soak and a deadline can be days', () =>
  expect(
    parsePolicy(policyOf({ deadline: '1d', waves: [{ ...everyone, soak: '2d' }] })).policy,
  ).toMatchObject({
    deadline: 86_400_000,
    waves: [{ soak: 172_800_000 }],
  }));

const own = policyOf({ modules: ['app'] }, 'own');
const regular = policyOf({ channels: ['regular'] }, 'regular');
const both = policyOf({ modules: ['app'], channels: ['regular'] }, 'both');
test.each([
  { why: 'a policy that names the module wins', policies: [policyOf(), own], want: 'own' },
  {
    why: 'one that names the channel wins over one for all',
    policies: [policyOf(), regular],
    want: 'regular',
  },
  { why: 'but not over one that names the module', policies: [regular, own], want: 'own' },
  { why: 'one that names both wins over either', policies: [regular, own, both], want: 'both' },
  { why: "another channel's does not apply", policies: [policyOf({ channels: ['fast'] })], want: undefined },
  { why: "another module's does not apply", policies: [policyOf({ modules: ['other'] })], want: undefined },
  { why: "another namespace's does not apply", policies: [policyOf({}, 'far', 'away')], want: undefined },
])('$why', ({ policies, want }) => expect(ruleAmong(policies, track)?.name).toBe(want));

test('two policies with an equal claim are refused together', () => {
  expect(ruleAmong([policyOf({}, 'b'), policyOf({}, 'a')], track).invalid).toContain('a, b overlap');
});

test.each([
  [3, 10, 3],
  ['10%', 9, 0],
  ['10%', 250, 25],
  ['0.57%', 10_000, 57],
])('maxFailures %s of %i clusters allows %i', (maxFailures, clusters, want) =>
  expect(failureBudget({ maxFailures }, clusters)).toBe(want),
);
