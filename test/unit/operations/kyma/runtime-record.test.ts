import { expect, test } from 'vitest';
import { recordAnnotation } from '../../../../src/operations/kyma/rules/inventory.js';
import { entryOf, keptAnnotation, keptIn, keptText } from '../../../../src/operations/kyma/rules/kept.js';
import { annotations } from '../../../../src/operations/kyma/rules/names.js';
import {
  deliveryOf,
  forgottenUpgrade,
  nextSince,
  ownerOf,
} from '../../../../src/operations/kyma/rules/runtime-record.js';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import { kymaOf, manifestOf } from './fixtures.js';

const recordedSince = (since, more = {}) =>
  manifestOf('shop', {
    annotations: { [recordAnnotation]: JSON.stringify({ uid: 'shop', since, ...more }) },
  });
const delivered = (version, since) => ({ version, since, manifest: 'kyma-shop', kinds: [] });

test.each([
  ['the control plane was restored', delivered('2.0.0', 20), recordedSince(10), '1.0.0', true],
  ['it was rebuilt without the Manifest', delivered('2.0.0', 20), undefined, '1.0.0', true],
  [
    'it was restored, and offers less than what runs',
    delivered('2.0.0', 20),
    recordedSince(10),
    '1.5.0',
    true,
  ],
  ['it was restored, and has caught up', delivered('2.0.0', 20), recordedSince(10), '2.0.0', false],
  ['it knows of the upgrade, and rolls back', delivered('2.0.0', 20), recordedSince(20), '1.0.0', false],
  [
    'the runtime was restored to before a rollback',
    delivered('2.0.0', 20),
    recordedSince(30, { version: '1.0.0', highest: '2.0.0' }),
    '1.0.0',
    false,
  ],
  [
    'it was restored to before a reinstall',
    delivered('2.0.0', 20),
    recordedSince(30, { version: '1.0.0' }),
    '1.0.0',
    true,
  ],
  ['the runtime has no record', undefined, recordedSince(10), '1.0.0', false],
])('when %s, the version is refused or not', (_case, delivery, manifest, version, refused) => {
  expect(forgottenUpgrade(delivery, manifest, version)?.errorClass).toBe(
    refused ? 'DowngradeRefused' : undefined,
  );
});

test('a release is later than both records, even by a clock that is behind', () => {
  expect(nextSince(delivered('1.0.0', 20), recordedSince(10), 5)).toBe(21);
  expect(nextSince(delivered('1.0.0', 20), recordedSince(30), 5)).toBe(31);
});

test.each(['', '{', 'null', JSON.stringify(delivered('1.0.0', 1e300))])(
  'the entry %j counts as none',
  (text) => expect(deliveryOf({ data: { 'module.shop': text } }, 'shop')).toBeUndefined(),
);

test.each([
  [{ kyma: 'kcp-system/a\n' }, { [annotations.ownedBy]: 'kcp-system/b' }, 'a'],
  [undefined, { [annotations.ownedBy]: 'kcp-system/b' }, 'b'],
  [undefined, { [annotations.legacyOwnedBy]: 'kcp-system/c' }, 'c'],
  [{ kyma: '../secrets/x' }, undefined, undefined],
])('the record %j and the annotations %j name the owner %s', (data, marks, name) =>
  expect(ownerOf({ data }, kymaOf({}, { annotations: marks }))?.name).toBe(name),
);

test('kept objects are those of either list, and never more than an annotation can hold', () => {
  const entry = (name, reason = 'why') => entryOf('shop', { id: idOf(kinds.Namespace, name), reason });
  const kyma = kymaOf({}, { annotations: { [keptAnnotation]: keptText([entry('a'), entry('b')]) } });
  const record = { data: { kept: keptText([entry('b'), entry('c')]) } };
  expect(keptIn(kyma, record).map(({ id }) => id.metadata.name)).toEqual(['b', 'c', 'a']);

  const many = (reason) => keptText(Array.from({ length: 1000 }, (_, index) => entry(`n${index}`, reason)));
  expect(JSON.parse(many('why'))).toHaveLength(200);
  expect(Buffer.byteLength(many('語'.repeat(9000)))).toBeLessThanOrEqual(96 * 1024);
});
