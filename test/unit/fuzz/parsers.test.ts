import { Script } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { floodsOf, mutantsOf } from './mutations.js';
import { type Parser, parsers } from './parsers.js';

const seeded = {
  seed: Number(process.env.PAWL_FUZZ_SEED ?? 1),
  numRuns: Number(process.env.PAWL_FUZZ_RUNS ?? 300),
};

function readOrRefuse({ read, refusals = [] }: Parser, input: unknown) {
  try {
    read(input);
  } catch (error) {
    if (!refusals.includes(error.errorClass)) throw error;
  }
}

/** On a flood, linear work takes milliseconds and quadratic work minutes. Only a script can be interrupted. */
const floodLength = 400_000;
const call = new Script('work()');
const unlessItRunsAway = (work: () => void) => call.runInNewContext({ work }, { timeout: 20_000 });

describe.each(parsers.map((parser) => [parser.name, parser]))('%s', (_name, parser) => {
  const { sample, tokens } = parser;

  test('is read or clearly refused, whatever slips it has', () => {
    parser.read(sample);
    fc.assert(
      fc.property(mutantsOf(sample, tokens), (input) => readOrRefuse(parser, input)),
      seeded,
    );
  });

  test('is read or clearly refused when flooded with its own syntax', () => {
    for (const { about, input } of floodsOf(sample, tokens, floodLength))
      expect(() => unlessItRunsAway(() => readOrRefuse(parser, input)), about).not.toThrow();
  });
});
