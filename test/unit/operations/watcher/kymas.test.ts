import { expect, test } from 'vitest';
import { signallerOf } from '../../../../src/operations/watcher/kymas.js';

test('a change for the whole fleet is spread over time, and leaves out Kymas that are being deleted', () => {
  const kymas = [{ name: 'a' }, { name: 'going', deletionTimestamp: 'now' }, { name: 'b' }, { name: 'c' }];
  const told = [];
  const notify = ({ name }, _reason, { delayMs }) => told.push([name, delayMs]);
  const fleet = signallerOf({ all: () => kymas.map((metadata) => ({ metadata })) }, { notify });
  fleet.notifyAll('a new CA');
  for (const name of ['c', 'going', undefined]) fleet.notify(name, 'a new certificate');
  expect(told).toEqual([
    ['a', 0],
    ['b', 100],
    ['c', 200],
    ['c', 0],
  ]);
});
