import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  appliedByOthers,
  claimedByOthers,
  recordAnnotation,
  recordOf,
  shortKeyOf,
  syncedIds,
} from '../../../../src/operations/kyma/rules/inventory.js';
import { keyOf } from '../../../../src/lib/kube/objects.js';
import { manifestOf } from './fixtures.js';

const idOf = (name) => syncedIds(manifestOf('any', { synced: [name] }))[0];
const names = fc.uniqueArray(fc.constantFrom('a', 'b', 'c', 'd'));
const module = fc.record({ ships: names, shipped: names, releasing: fc.boolean() });

function manifestFor({ ships, shipped, releasing }, index) {
  const uid = `module${index}`;
  const objects = Object.fromEntries(ships.map((name) => [shortKeyOf(idOf(name)), '']));
  const annotations = { [recordAnnotation]: JSON.stringify({ uid, objects, releasing }) };
  return manifestOf(uid, { synced: [...new Set([...ships, ...shipped])], annotations });
}

test('whatever modules ship is applied by exactly one, and is safe from the others', () => {
  const property = fc.property(fc.array(module, { maxLength: 4 }), (modules) => {
    const all = modules.map(manifestFor);
    for (const name of new Set(modules.flatMap(({ ships }) => ships))) {
      const key = keyOf(idOf(name));
      const shippers = all.filter((_, index) => modules[index].ships.includes(name));
      expect(shippers.filter((manifest) => !appliedByOthers(manifest, all).has(key))).toHaveLength(1);
      for (const other of all.filter((manifest) => !shippers.includes(manifest))) {
        expect(claimedByOthers(other, all)).toContain(key);
      }
    }
  });
  fc.assert(property, { seed: 1 });
});

test('two modules that both let go of an object do not keep it for each other', () => {
  const all = [0, 1].map((index) => manifestFor({ ships: [], shipped: ['a'], releasing: true }, index));
  expect(claimedByOthers(all[0], all).size).toBe(0);
});

test.each(['{', '"text"', '{"uid":"another"}'])('the record %s counts for nothing', (text) => {
  expect(recordOf(manifestOf('dns', { annotations: { [recordAnnotation]: text } }))).toBeUndefined();
});
