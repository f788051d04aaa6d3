import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeText, parseManifests, parseYaml, yamlLimits } from '../../../../src/lib/kube/yaml.js';
import { failureOf } from '../../../support/stand-in-server.js';

const manifest = (name) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  text: |\n    a\n    b\n`;
const clean = `${manifest('one')}---\n${manifest('two')}`;
const namesIn = (text) => parseManifests(text).map(({ metadata }) => metadata.name);

test.each([
  { why: 'CRLF', text: clean.replaceAll('\n', '\r\n') },
  { why: 'a byte order mark', text: `\uFEFF${clean}` },
  { why: 'a byte order mark before a separator', text: `\uFEFF---\n${clean}` },
  { why: 'joined files that each have one', text: `\uFEFF${manifest('one')}---\n\uFEFF${manifest('two')}` },
  {
    why: 'empty documents and comments',
    text: `# head\n---\n---\n# only this\n--- # note\n${clean}---\n\n---`,
  },
])('a file with $why reads like a clean one', ({ text }) => {
  expect(namesIn(clean)).toEqual(['one', 'two']);
  expect(parseManifests(text)).toEqual(parseManifests(clean));
  expect(parseManifests(decodeText(Buffer.from(text)))).toEqual(parseManifests(clean));
});

test('UTF-16 with a byte order mark reads like UTF-8', () => {
  const littleEndian = Buffer.from(`\uFEFF${clean}`, 'utf16le');
  expect([littleEndian, Buffer.from(littleEndian).swap16()].map(decodeText)).toEqual([clean, clean]);
});

test('lists are flattened, and a typed list lends its kind', () => {
  const typed = '{apiVersion: v1, kind: SecretList, items: [{metadata: {name: one}}]}';
  expect(
    parseManifests(`{apiVersion: v1, kind: List, items: [${typed}, {apiVersion: v1, kind: List}]}`),
  ).toEqual([{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'one' } }]);
  expect(namesIn('{apiVersion: example.com/v1, kind: AllowList, metadata: {name: one}}')).toEqual(['one']);
});

test('JSON reads as itself', () => {
  const sameAsJson = (value) => {
    const text = JSON.stringify({ value }, null, '\t');
    expect(parseYaml(text)).toEqual([JSON.parse(text)]);
    expect(parseYaml(`# YAML\n${text}`)).toEqual([JSON.parse(text)]);
    expect(parseYaml(text + text)).toEqual([JSON.parse(text), JSON.parse(text)]);
  };
  fc.assert(fc.property(fc.jsonValue(), sameAsJson), { seed: 1, numRuns: 200 });
});

test('JSON and YAML documents can share a file', () => {
  const json = (name) => JSON.stringify(parseManifests(manifest(name))[0]);
  const text = `${json('a')} # note\n---\n${json('b')}\n${json('c')}\n---\n${manifest('d')}`;
  expect(namesIn(text)).toEqual(['a', 'b', 'c', 'd']);
});

test('an alias gives a copy, so changing one place leaves the other', () => {
  const [{ first, second }] = parseYaml('first: &labels {a: b}\nsecond: *labels');
  expect(second).toEqual(first);
  expect(second).not.toBe(first);
});

test.each([
  { why: 'bad indentation', text: 'a: hunter2\n  b: c', want: 'line 11: bad indentation' },
  { why: 'a password read as an alias', text: 'a: b\nc: *hunter2', want: 'line 11: unidentified alias' },
  { why: 'an unknown tag', text: 'a: !!hunter2 b', want: 'line 10: unknown tag' },
  { why: 'no kind', text: '# note\napiVersion: hunter2', want: 'line 11: an object has no kind' },
  {
    why: 'a name read as a number',
    text: manifest('123'),
    want: "line 10: an object's metadata.name is not text",
  },
  { why: 'bare text', text: 'hunter2', want: 'line 10: expected a Kubernetes object' },
  {
    why: 'a nameless object in a row of JSON',
    text: '{"apiVersion": "v1", "kind": "A",\n"metadata": {"name": "a"}}\n\n{"apiVersion": "v1", "kind": "hunter2"}',
    want: 'line 13: an object has no metadata.name',
  },
  {
    why: 'a row of JSON that is cut short',
    text: '{"apiVersion": "v1", "kind": "A",\n"metadata": {"name": "a"}}\n{"a": "hunter2"',
    want: 'line 13: unexpected end',
  },
  { why: 'infinity', text: 'a: .inf', want: 'line 10: JSON has no .inf' },
])('$why is InvalidYaml, with its line and without its content', async ({ text, want }) => {
  const error = await failureOf(() => parseManifests(`${manifest('one')}---\n${text}`, { source: 'layer' }));
  expect(error.errorClass).toBe('InvalidYaml');
  expect(error.message).toContain(`layer: ${want}`);
  expect(error.message).not.toContain('hunter2');
});

const levels = (count, each) => Array.from({ length: count }, (_, level) => each(level)).join('\n');
const nested = (depth) => `${'['.repeat(depth)}1${']'.repeat(depth)}`;

test.each([
  {
    why: 'aliases that multiply',
    text: `a0: &a0 [x]\n${levels(30, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`)}`,
  },
  { why: 'a long text repeated', text: `a: &a ${'x'.repeat(100_000)}\nb: [${'*a, '.repeat(200)}]` },
  {
    why: 'many merges',
    text: `a: &a\n${levels(1000, (n) => `  k${n}: 1`)}\nb: [${'{<<: *a}, '.repeat(200)}]`,
  },
  { why: 'too many JSON objects in a row', text: '{}'.repeat(yamlLimits.documents + 1) },
  { why: 'JSON nested too deep', text: `{"a": ${nested(100_000)}}` },
  { why: 'an alias inside its own anchor', text: 'a: &a [*a]' },
  { why: 'nesting just past the limit', text: nested(yamlLimits.nesting + 1) },
  { why: 'nesting that would overflow the stack', text: nested(100_000) },
])('$why is LimitExceeded', async ({ text }) => {
  expect(await failureOf(() => parseYaml(text))).toMatchObject({ errorClass: 'LimitExceeded' });
});

test('input at a limit is read, and one object more is not', async () => {
  expect(parseYaml(nested(yamlLimits.nesting))).toHaveLength(1);
  expect(parseManifests(clean, { maxObjects: 2 })).toHaveLength(2);
  expect(await failureOf(() => parseManifests(clean, { maxObjects: 1 }))).toMatchObject({
    errorClass: 'LimitExceeded',
  });
});
