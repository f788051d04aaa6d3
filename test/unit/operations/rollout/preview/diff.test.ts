import { expect, test } from 'vitest';
import { idOf, kinds } from '../../../../../src/lib/kube/objects.js';
import { diffOf } from '../../../../../src/operations/rollout/rules/preview/diff.js';

const objectOf = (kind, data, metadata = {}) => ({
  ...idOf(kind, 'app'),
  metadata: { name: 'app', ...metadata },
  data,
});
const changedLines = (diff) => diff.split('\n').filter((line) => /^[-+]/.test(line));

test("the server's bookkeeping and the order of keys are no change", () => {
  const before = objectOf(kinds.ConfigMap, { a: '1', b: '2' }, { generation: 1, managedFields: [{}] });
  const after = { ...objectOf(kinds.ConfigMap, { b: '2', a: '1' }, { generation: 2 }), status: {} };
  expect(diffOf(before, after)).toBeUndefined();
});

test("a Secret's diff says which keys change, and shows no value, nor kubectl's copy of one", () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":{"kept":"hush-1"}}' };
  const diff = diffOf(
    objectOf(kinds.Secret, { kept: 'hush-1', changed: 'hush-2', gone: 'hush-3' }, { annotations }),
    objectOf(kinds.Secret, { kept: 'hush-1', changed: 'hush-4', new: 'hush-5' }, { annotations }),
  );
  expect(diff).not.toContain('hush');
  expect(changedLines(diff)).toEqual([
    "-  changed: '*** (before)'",
    "-  gone: '***'",
    "+  changed: '*** (after)'",
    "+  new: '***'",
  ]);
});

test('a diff too long to read is only announced', () => {
  const filled = (value) =>
    objectOf(kinds.ConfigMap, Object.fromEntries(Array.from({ length: 1600 }, (_, key) => [key, value])));
  expect(diffOf(filled('a'), filled('b'))).toBe('@@ more than 3000 lines differ @@');
});
