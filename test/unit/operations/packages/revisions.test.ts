import { expect, test } from 'vitest';
import { checkDependencies } from '../../../../src/operations/packages/rules/dependencies.js';
import { revisionName } from '../../../../src/operations/packages/rules/names.js';
import {
  numberFor,
  sortReferences,
  surplusRevisions,
  targetOf,
} from '../../../../src/operations/packages/rules/revisions.js';

const digest = `sha256:${'0123456789abcdef'.repeat(4)}`;
const current = 'p-0123456789ab';
const revision = (name, number, desiredState = 'Inactive', status = { objectRefs: [] }) => ({
  metadata: { name },
  spec: { revision: number, desiredState },
  status,
});

test.each([
  ['provider-nop', 'provider-nop-0123456789ab'],
  ['a.b', 'a-b-0123456789ab'],
  ['x'.repeat(60), `${'x'.repeat(50)}-0123456789ab`],
])('the revision of %s is named after its digest', (name, want) => {
  expect(revisionName(name, digest)).toBe(want);
});

test.each([
  { why: 'a new revision goes on top', name: 'c', want: 6 },
  { why: 'a rollback is renumbered', name: 'a', want: 6 },
  { why: 'the newest keeps its number', name: 'b', want: 5 },
])('$why', ({ name, want }) => {
  expect(numberFor(name, [revision('a', 1), revision('b', 5)])).toBe(want);
});

test.each([
  { why: 'one old revision is kept by default', want: ['a', 'b'] },
  { why: 'the limit counts old revisions', limit: 2, want: ['a'] },
  { why: 'a limit of 0 keeps all', limit: 0, want: [] },
  { why: 'failed upgrades go, and the running revision stays', active: 'a', want: ['b', 'c'] },
])('$why', ({ limit, active, want }) => {
  const revisions = ['a', 'b', 'c', 'd'].map((name, index) =>
    revision(name, index, name === active ? 'Active' : ''),
  );
  const surplus = surplusRevisions({ spec: { revisionHistoryLimit: limit } }, revisions, 'd');
  expect(surplus.map(({ metadata }) => metadata.name)).toEqual(want);
});

const failed = { conditions: [{ type: 'RevisionHealthy', status: 'False' }] };

test.each([
  { why: 'a first revision starts active', revisions: [], want: { state: 'Active', active: true } },
  {
    why: 'an upgrade starts inactive',
    revisions: [revision('a', 1, 'Active')],
    want: { state: 'Inactive', active: true, incumbents: ['a'] },
  },
  {
    why: 'a manual one starts with no state',
    policy: 'Manual',
    revisions: [],
    want: { state: '', active: false, establish: true },
  },
  {
    why: 'a person activates it',
    policy: 'Manual',
    revisions: [revision(current, 1, 'Active')],
    want: { active: true },
  },
  {
    why: 'deactivating needs no image',
    policy: 'Manual',
    revisions: [revision(current, 1)],
    want: { establish: false },
  },
  {
    why: 'a restored revision finds its objects again',
    revisions: [revision('a', 1, 'Inactive', {})],
    want: { lost: ['a'] },
  },
  {
    why: 'a refused one never had any',
    revisions: [revision('a', 1, 'Inactive', failed)],
    want: { lost: [] },
  },
])('$why', ({ policy, revisions, want }) => {
  const pkg = { metadata: { name: 'p' }, spec: { revisionActivationPolicy: policy } };
  expect(targetOf(pkg, revisions, 'image', digest)).toMatchObject(want);
});

test('references are listed in descending order of group, version, kind and name', () => {
  const sorted = ['a.b/v1 A a', 'a/v2 A a', 'a/v1 B a', 'a/v1 A b', 'a/v1 A a']
    .map((text) => text.split(' '))
    .map(([apiVersion, kind, name]) => ({ apiVersion, kind, name }));
  expect(sortReferences(sorted.toReversed())).toEqual(sorted);
});

test('every unmet dependency is named', () => {
  const wanted = { fine: '>=1', pinned: digest, old: '>=2', absent: '*' };
  const dependencies = Object.entries(wanted).map(([name, version]) => ({ package: name, version }));
  const installed = ['fine', 'pinned', 'old'].map((source) => ({ source, tag: 'v1.0.0', digest }));
  expect(checkDependencies(dependencies, installed, (name) => name)).toEqual({
    found: 4,
    installed: 3,
    invalid: 1,
    problems: ['old is installed at v1.0.0, which is not within >=2', 'absent (*) is not installed'],
  });
});
