import { expect, test } from 'vitest';
import { signallerOf } from '../../../../src/operations/watcher/kymas.js';

test("the watcher's signals wait for a slot, and leave out Kymas that are being deleted", () => {
  const all = [{ name: 'a' }, { name: 'going', deletionTimestamp: 'now' }, { name: 'b' }].map((metadata) => ({
    metadata,
  }));
  const named = (name) => all.filter(({ metadata }) => metadata.name === name);
  const told = [];
  const notify = ({ name }, _reason, { fleetWide }) => told.push([name, fleetWide]);
  const fleet = signallerOf({ all: () => all, named }, { notify });
  fleet.notifyAll('a new CA');
  for (const name of ['b', 'going', undefined]) fleet.notify(name, 'a new certificate');
  expect(told).toEqual([
    ['a', true],
    ['b', true],
    ['b', true],
  ]);
});
