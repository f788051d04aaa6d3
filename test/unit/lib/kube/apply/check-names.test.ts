import { expect, test } from 'vitest';
import { clashesOf } from '../../../../../src/lib/kube/apply/check-names.js';

const crd = (names, group = 'a.test') => ({
  metadata: { name: `${names.plural}.${group}` },
  spec: { names },
});
const existing = crd({ kind: 'Bucket', plural: 'buckets', shortNames: ['bk'] });

test.each([
  ['a kind', { kind: 'Bucket', singular: 'pail' }, 'kind Bucket'],
  ['a defaulted list kind', { kind: 'BucketList' }, 'kind BucketList'],
  ['a short name', { shortNames: ['bk'] }, 'name bk'],
  ['a defaulted singular', { shortNames: ['bucket'] }, 'name bucket'],
  ['a plural', { singular: 'buckets' }, 'name buckets'],
])('%s clashes within its group only', (_what, names, taken) => {
  const [near, far] = ['a.test', 'b.test'].map((group) =>
    crd({ kind: 'Pail', plural: 'pails', ...names }, group),
  );
  expect(clashesOf([near, far], [existing, near, far])).toEqual([
    [near, `its ${taken} is taken by buckets.a.test`],
  ]);
});
