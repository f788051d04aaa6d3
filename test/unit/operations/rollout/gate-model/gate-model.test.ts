// Random releases, failures, orders, edits and losses against the gate's real rules. See docs/explanation/gate-model-test.md.
import { expect, test } from 'vitest';
import { wholeNumberFrom } from '../../../../support/settings.js';
import { play, shortestFailure } from './run.js';

const first = wholeNumberFrom('PAWL_MODEL_SEED', 1);
const count = wholeNumberFrom('PAWL_MODEL_SEEDS', process.env.PAWL_MODEL_SEED ? 1 : 8);
const numbers = [...Array(wholeNumberFrom('PAWL_MODEL_STEPS', 60)).keys()];
const seeds = Array.from({ length: count }, (_, index) => first + index);

test.each(seeds)('seed %i breaks no rule of the gate', { timeout: 600_000 }, async (seed) => {
  const { violation } = await play(seed, numbers);
  if (violation) expect.fail(await shortestFailure(seed, numbers));
});
