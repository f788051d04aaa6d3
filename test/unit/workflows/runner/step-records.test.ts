import { expect, test } from 'vitest';
import { begin, Board, fail, startWaiting, succeed } from '../../../../src/workflows/runner/step-records.js';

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

test('a step that goes in circles is shown as failing, until it waits, fails or the run is over', () => {
  const board = new Board();
  board.install(plan, [{ id: 'a', name: 'A' }]);
  const [record, since] = [board.recordOf({ id: 'a' }), '2030-01-01T00:00:00.000Z'];
  board.state.circling = { id: 'a', since };
  begin(record);
  expect(board.shown()).toMatchObject({ state: 'Retrying', errorClass: 'NoProgress', step: 'A', since });
  expect(board.progress().state, 'reports tell of the steps as they are').toBe('Running');
  startWaiting(record, 'something');
  expect(board.shown().state).toBe('Waiting');
  fail(record, { errorClass: 'Unreachable', message: 'no' }, 'Retrying');
  expect(board.shown().errorClass).toBe('Unreachable');
  succeed(record);
  board.conclude('Succeeded');
  expect(board.shown()).toMatchObject({ state: 'Succeeded', steps: [{ state: 'Succeeded' }] });
});
