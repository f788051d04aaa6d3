import { expect, test } from 'vitest';
import { changesBetween } from '../../../src/cli/fleet/views.js';
import { fitScreen, noticeNews } from '../../../src/cli/fleet/watch.js';

const failing = { object: 'a', kind: 'kyma', state: 'Retrying', error: 'port 1', cause: 'x' };
const cured = { object: 'a', kind: 'kyma', state: 'Succeeded' };
const fleet = (rows, all = rows, unreadable = undefined) => ({ rows, all, unreadable });

test.each([
  { why: 'nothing new is nothing', after: fleet([failing]), want: [] },
  { why: 'nor is the same cause in other words', after: fleet([{ ...failing, error: 'port 2' }]), want: [] },
  { why: 'another cause is told', after: fleet([{ ...failing, cause: 'y' }]), want: ['Retrying'] },
  { why: 'a newcomer is told', after: fleet([failing, { ...cured, object: 'b' }]), want: ['Succeeded'] },
  { why: 'one that leaves the filter says where to', after: fleet([], [cured]), want: ['Succeeded'] },
  { why: 'a deleted one is gone', after: fleet([]), want: ['Gone'] },
  { why: 'one that cannot be read is not', after: fleet([], [], 'down'), want: [] },
])('in a pipe, $why', ({ after, want }) => {
  expect(changesBetween(fleet([failing]), after).map(({ state }) => state)).toEqual(want);
});

test('a screen never scrolls or wraps, and says what it left out', () => {
  const text = ['x'.repeat(50), 'b', 'c', 'd', 'e'].join('\n');
  expect(fitScreen(text, { rows: 4, columns: 21 })).toEqual([`${'x'.repeat(19)}…`, 'b', '… 3 more lines']);
});

test.each([
  { why: 'a freeze is told once', told: ['Frozen'], notices: ['Frozen'], want: [] },
  { why: 'and so is its end', told: ['Frozen'], notices: [], want: ['the freeze is lifted'] },
  { why: 'but not on a failed read', told: ['Frozen'], notices: ['warning: down'], want: ['warning: down'] },
  {
    why: 'a recovery is told',
    told: ['warning: down'],
    notices: ['Frozen'],
    want: ['reading works again', 'Frozen'],
  },
])('in a pipe, $why', ({ told, notices, want }) => expect(noticeNews(told, notices)).toEqual(want));
