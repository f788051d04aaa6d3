import { expect, test } from 'vitest';
import { PawlError } from '../../../../src/lib/errors.js';
import { dependencySchema } from '../../../../src/operations/packages/rules/dependencies.js';
import { resolveGraph } from '../../../../src/operations/packages/rules/graph.js';
import { withEntry } from '../../../../src/operations/packages/rules/lock.js';
import { inRange, releasesAmong } from '../../../../src/operations/packages/rules/ranges.js';

test.each([
  ['v1.2.0', '>=v1.0.0', true],
  ['v2.0.0', '>= v1.0.0, < v2.0.0', false],
  ['v1.2', '^1.1', true],
  ['v1.2.0', '>=1.0, !=1.2.0', false],
  ['v3.0.0', '1.x || >=3', true],
  ['v1.2.0-rc.1', '>=1.0.0', false],
  ['2.3.4-up.1', '>=v1.12.1-0', true],
  ['1.5.0-rc.1', '>=1.0.0-0 <2', true],
  ['1.5.0-rc.1', '>=1 || >=3.0.0-0', false],
  ['1.4.9', '1.2 - 1.4', true],
  ['1.2.9', '>1.2', false],
  ['1.3.0', '~>1.2', false],
  ['0.3.0', '^0.2.1', false],
  ['1.0.0', '=>1', true],
  ['latest', '>=0.0.0', false],
  ['v1.0.0', 'newest', undefined],
  ['v1.0.0', '', undefined],
  ['v1.0.0', '1   '.repeat(200), undefined],
])('%s within %s: %s', (version, range, want) => {
  expect(inRange(version, range)).toBe(want);
});

test('only whole versions are candidates', () => {
  const tags = ['v1', 'latest', 'v1.10.0', 'v1.9.0', 'v1.10.0-rc.10', 'v1.10.0-rc.9', 'v2.0', '01.0.0'];
  expect(releasesAmong(tags)).toEqual(['v1.10.0', 'v1.10.0-rc.10', 'v1.10.0-rc.9', 'v1.9.0']);
});

test.each([{ function: 'f' }, { kind: 'Function', package: 'f' }])(
  '%o is a function, also once stored',
  (given) => {
    const parsed = dependencySchema.parse({ ...given, version: '1' });
    expect([parsed, dependencySchema.parse(parsed)]).toEqual(
      Array(2).fill({ package: 'f', kind: 'function', version: '1' }),
    );
  },
);

const node = (image, needs = {}) => {
  const [name, tag] = image.split(':');
  const dependsOn = Object.entries(needs).map(([each, version]) => ({
    package: each,
    kind: 'provider',
    version,
  }));
  return { kind: 'provider', name, source: name, image, tag, dependsOn };
};

test.each([
  {
    why: 'dependencies come first, at the highest version',
    root: { a: '>=1' },
    registry: { 'a:1.0.0': {}, 'a:2.0.0': { b: '*' }, 'b:1.0.0': {} },
    order: ['b:1.0.0', 'a:2.0.0'],
  },
  {
    why: 'a later range changes an earlier choice, and drops what only that needed',
    root: { a: '>=1', b: '*' },
    registry: { 'a:1.0.0': {}, 'a:2.0.0': { c: '*' }, 'b:1.0.0': { a: '<2' }, 'c:1.0.0': {} },
    order: ['a:1.0.0', 'b:1.0.0'],
  },
  {
    why: "an installed package keeps its version, and another's range counts",
    root: { a: '*', b: '*' },
    installed: { 'a:1.0.0': {}, 'other:1.0.0': { b: '<2' } },
    registry: { 'a:2.0.0': {}, 'b:1.0.0': {}, 'b:2.0.0': {} },
    order: ['a:1.0.0', 'b:1.0.0'],
  },
  {
    why: 'an installed package is out of range',
    root: { a: '>=2' },
    installed: { 'a:1.0.0': {} },
    problem: 'a is installed at 1.0.0, which is not within >=2 (required by provider/root 1.0.0)',
  },
  {
    why: 'a cycle runs through an installed package',
    root: { a: '1' },
    installed: { 'a:1.0.0': { root: '*' } },
    problem: 'a cycle: provider/root 1.0.0 needs a 1, and provider/a 1.0.0 needs root *',
  },
  {
    why: 'choices that undo each other end',
    root: { a: '*' },
    registry: { 'a:1.0.0': {}, 'a:2.0.0': { b: '*' }, 'b:1.0.0': { a: '<2' } },
    problem: 'changes what is asked of it',
  },
  {
    why: 'a registry fails',
    root: { down: '1' },
    problem: 'down 1 (required by provider/root 1.0.0): no answer',
  },
  { why: 'a range is invalid', root: { a: 'newest' }, problem: 'a has the invalid version range newest' },
])('$why', async ({ root, registry = {}, installed = {}, order, problem }) => {
  const nodesIn = (table) => Object.entries(table).map(([image, needs]) => node(image, needs));
  const { nodes, problems } = await resolveGraph(node('root:1.0.0', root), {
    installed: nodesIn(installed),
    sourceOf: (name) => name,
    async tagsOf({ package: name }) {
      if (name === 'down') throw new PawlError('RegistryError', 'no answer');
      return nodesIn(registry).flatMap((each) => (each.name === name ? each.tag : []));
    },
    open: async ({ package: name }, tag) => node(`${name}:${tag}`, registry[`${name}:${tag}`]),
  });
  if (order) expect([nodes.map(({ image }) => image), problems]).toEqual([order, []]);
  else expect(problems.join()).toContain(problem);
});

test("the Lock's entry never makes Crossplane install anything, or list a source twice", () => {
  const listed = { name: 'a-1', type: 'Provider', source: 'A', version: '1', dependencies: [] };
  const [old, dependsOn] = [{ name: 'own-1', source: 'own' }, node('', { a: '1', absent: '1' }).dependsOn];
  const put = (source) =>
    withEntry(
      [old, listed],
      (each) => each === old,
      { name: 'own-2', source, dependsOn },
      (name) => name.toLowerCase(),
    );
  expect(put('own')).toEqual([
    { name: 'own-2', source: 'own', dependencies: [{ kind: 'Provider', package: 'A', constraints: '1' }] },
    listed,
  ]);
  expect(put('a')).toEqual([listed]);
});
