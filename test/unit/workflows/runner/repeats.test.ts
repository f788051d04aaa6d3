import { expect, test } from 'vitest';
import { Repeats } from '../../../../src/workflows/runner/repeats.js';

const backoff = { baseMs: 100, maxMs: 400 };
const plan = { operation: 'Reconcile', inputs: 'a' };
const [quiet, failing] = [{ failing: false }, { failing: true }];

/** What follows each pass: its delay, with a ! if the run is shown as making no progress. */
function after(passes) {
  const repeats = new Repeats();
  return passes
    .map(([planned, asker]) => {
      repeats.begin(planned);
      const { delayMs, repeating } = repeats.end(asker, backoff);
      return `${delayMs}${repeating ? '!' : ''}`;
    })
    .join(' ');
}

const times = (count, pass) => Array.from({ length: count }, (_, index) => pass(index));
const circles = (count, asker = quiet) => times(count, () => [plan, asker]);

test.each([
  ['the same plan', circles(8), '0 0 0 0 100 200 400! 400!'],
  [
    'plans that differ only in their time',
    times(7, (second) => [{ ...plan, plannedAt: `2030-01-01T00:00:0${second}Z` }, quiet]),
    '0 0 0 0 100 200 400!',
  ],
  ['plans that differ', times(7, (index) => [{ ...plan, inputs: `${index}` }, quiet]), '0 0 0 0 0 0 0'],
  ['a pass that no step ended', [...circles(5), [plan, undefined], ...circles(1)], '0 0 0 0 100 0 0'],
  ['a recovery from failures', [...circles(7, failing), ...circles(1)], '0 0 0 0 100 200 400 400'],
])('the backoff after %s', (_, passes, want) => expect(after(passes)).toBe(want));

test('a plan is new only beside an earlier one', () => {
  const repeats = new Repeats();
  const plans = [plan, plan, { ...plan, inputs: 'b' }];
  expect(plans.map((planned) => repeats.begin(planned))).toEqual([false, false, true]);
});
