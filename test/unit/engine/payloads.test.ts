import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toFailure } from '../../../src/activities/runner/interceptor.js';
import { pageOf } from '../../../src/activities/runner/sweep.js';
import { bytesOf, checkInput, checkResult, checkSteps, maxBytes } from '../../../src/engine/payloads.js';
import { PawlError } from '../../../src/lib/errors.js';
import { clip } from '../../../src/lib/text.js';
import { begin, StepRecords, fail } from '../../../src/workflows/runner/step-records.js';

const stepsOf = (count, length = 30) =>
  Array.from({ length: count }, (_, index) => ({
    id: `${index}`.padEnd(length, 'i'),
    name: 'n'.repeat(length),
  }));
const tooLarge = expect.objectContaining({ errorClass: 'LimitExceeded', retryable: false });

test.each([
  { why: 'a result', check: () => checkResult('plan', 'x'.repeat(maxBytes.activityResult)) },
  {
    why: 'a result of wide characters',
    check: () => checkResult('plan', '語'.repeat(maxBytes.activityResult / 2)),
  },
  { why: 'an input', check: () => checkInput('report', ['x'.repeat(maxBytes.activityInput)]) },
  { why: 'many steps', check: () => checkSteps(stepsOf(6000)) },
  { why: 'steps with long names', check: () => checkSteps(stepsOf(100, 6000)) },
])('$why past the limit is refused for good', ({ check }) => expect(check).toThrow(tooLarge));

test.each([1, 200, 2400])(
  'the largest plan fits in a report although all %i steps fail at length',
  (count) => {
    const steps = stepsOf(count);
    checkSteps(steps);
    const board = new StepRecords();
    board.install({ operation: 'Reconcile', inputs: '' }, steps);
    for (const record of board.state.records) {
      begin(record);
      fail(record, { errorClass: 'Refused', message: '\u0001'.repeat(10_000) }, 'Retrying');
    }
    const plan = 'x'.repeat(maxBytes.activityResult);
    expect(bytesOf({ plan, progress: board.progress() })).toBeLessThan(maxBytes.activityInput);
    expect(bytesOf(board.carried())).toBeLessThan(maxBytes.activityInput);
  },
);

test.each([
  new Error('x'.repeat(3e6)),
  new PawlError('Failed', 'no', { codes: Array(1e5).fill('c'.repeat(100)) }),
])("an activity's failure is small, whatever was thrown", (error) => {
  const { message, stack, details } = toFailure(error);
  expect(bytesOf([message, stack, details])).toBeLessThan(16_384);
});

test('a sweep pages through every ID once, and each page fits', () => {
  const ids = Array.from({ length: 5000 }, (_, index) => `kyma/${'n'.repeat(63)}/${index}`.padEnd(322, 'k'));
  const pages = [pageOf(ids)];
  while (pages.at(-1).after) pages.push(pageOf(ids, pages.at(-1).after));
  expect(pages.flatMap(({ batches }) => batches.flat())).toEqual(ids.toSorted());
  expect(Math.max(...pages.map(bytesOf))).toBeLessThan(maxBytes.activityResult);
});

test('clipping keeps to the length, and splits no character', () => {
  const property = fc.property(
    fc.string({ unit: 'binary' }),
    fc.integer({ min: 1, max: 12 }),
    (text, length) => {
      const clipped = clip(text, length);
      return clipped.length <= length && clipped.isWellFormed();
    },
  );
  fc.assert(property, { seed: 1 });
});
