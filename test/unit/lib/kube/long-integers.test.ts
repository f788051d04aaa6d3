import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { diffOf } from '../../../../src/operations/rollout/rules/preview/diff.js';
import { segmentsTo } from '../../../../src/lib/kube/apply/ownership.js';
import { parseYaml } from '../../../../src/lib/kube/yaml.js';
import { digestOf } from '../../../../src/lib/digest.js';
import { parseJson, toJson } from '../../../../src/lib/json.js';

const seeded = { seed: 1, numRuns: 300 };

test('any 64-bit integer keeps its digits, and the text around it stays as it is', () => {
  const int64 = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
  const keepsDigits = (integer, noise) => {
    const lookAlike = JSON.stringify(`${noise}\\":${integer},`);
    const text = `{"a":${lookAlike},"b":[${integer},{"c":${integer}}],"d":0.1234567890123456}`;
    expect(toJson(parseJson(text))).toBe(text);
    expect(parseYaml(`# YAML\n${text}`)).toEqual([parseJson(text)]);
  };
  fc.assert(fc.property(int64, fc.string(), keepsDigits), seeded);
});

test('other JSON is read and written as JavaScript does', () => {
  const asUsual = (value) => {
    const text = JSON.stringify([value, ' 1234567890123456789 ', 1e18, 2 ** 64]);
    expect(parseJson(text)).toEqual(JSON.parse(text));
    expect(toJson(JSON.parse(text))).toBe(text);
  };
  fc.assert(fc.property(fc.jsonValue(), asUsual), seeded);
});

test('a digest is of the sorted JSON, so it tells neighbours apart and is unchanged for other content', () => {
  const hashOf = (text) => createHash('sha256').update(text).digest('hex').slice(0, 16);
  for (const size of ['3', '1000000000000000000', '1234567890123456788', '1234567890123456789']) {
    const [object] = parseYaml(`size: ${size}\nname: a`);
    expect(digestOf(object)).toBe(hashOf(`{"name":"a","size":${size}}`));
  }
});

test("a list item that a long integer identifies is found among a manager's fields", () => {
  const id = 1234567890123456789n;
  expect(segmentsTo({ [`v:${id}`]: {} }, [id], [0])).toEqual([`v:${id}`]);
  expect(segmentsTo({ [`k:{"id":${id}}`]: {} }, [{ id }], [0])).toEqual([`k:{"id":${id}}`]);
});

test("a plan's diff shows a change in the last digit", () => {
  const [before, after] = ['8', '9'].map(
    (last) => parseYaml(`{apiVersion: a.io/v1, kind: A, metadata: {}, size: 123456789012345678${last}}`)[0],
  );
  expect(diffOf(before, after)).toContain('-size: 1234567890123456788\n+size: 1234567890123456789');
});
