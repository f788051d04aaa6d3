import { expect, test } from 'vitest';
import { begin, Board, fail, startWaiting, succeed } from '../../src/workflows/runner/board.js';

const plan = { operation: 'Reconcile', inputs: '' };

test('a step that a later plan makes a milestone is news when it ends', () => {
  const board = new Board();
  board.install(plan, [{ id: 'a', name: 'A' }]);
  board.install(plan, [{ id: 'a', name: 'A', milestone: true }, { id: 'b' }]);
  const before = board.milestones();
  succeed(board.recordOf({ id: 'a' }));
  expect(board.milestones()).toEqual(expect.stringContaining('a'));
  expect(board.milestones()).not.toBe(before);
  succeed(board.recordOf({ id: 'b' }));
  expect(board.milestones(), 'the final report follows').toBeUndefined();
});

test('beside a step that is stuck, the end of the others is news', () => {
  const board = new Board();
  board.install(plan, [{ id: 'stuck' }, { id: 'other' }]);
  startWaiting(board.recordOf({ id: 'stuck' }), 'something');
  begin(board.recordOf({ id: 'other' }));
  const before = board.troubles();
  succeed(board.recordOf({ id: 'other' }));
  expect(board.troubles()).not.toBe(before);
});

test('some steps are milestones only while another is blocked', () => {
  const board = new Board();
  board.install(plan, [{ id: 'a', milestone: 'besideBlocked' }, { id: 'b' }]);
  succeed(board.recordOf({ id: 'a' }));
  expect(board.milestones()).toBe('');
  fail(board.recordOf({ id: 'b' }), { errorClass: 'Failed', message: 'no' }, 'Blocked');
  expect(board.milestones()).toEqual(expect.stringContaining('a'));
});
