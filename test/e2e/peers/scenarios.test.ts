// Lifecycle Manager's own end-to-end tests, unchanged: against itself, which proves the harness, and against Pawl.
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { skipping } from '../../support/node/machine.js';
import { runScenario } from './e2e.js';
import { whyNoPeers } from './peers.js';
import { scenarios } from './scenarios.js';
import { startStage } from './stage.js';
import { composeSettings } from './temporal.js';

const timeout = 60 * 60_000;
/** The suite allows most steps ten seconds, so it needs a quiet machine. */
const inLane = pLimit(Number(process.env.PAWL_SCENARIOS_AT_ONCE ?? availableParallelism()));

describe.skipIf(skipping(whyNoPeers))("Lifecycle Manager's suite", () => {
  let stage;
  beforeAll(async () => void (stage = await startStage(await composeSettings())), timeout);
  afterAll(() => stage?.stop());

  describe.each(['lifecycle-manager', 'pawl'])('%s', (manager) => {
    beforeAll(async () => void (manager === 'pawl' && (await stage.readyForPawl())), timeout);

    test.concurrent.each(Object.keys(scenarios))('passes %s.', { timeout }, async (number) => {
      const { passed, failed, logs } = await inLane(() => runScenario(stage, manager, scenarios[number]));
      const { pawlFailsAt } = scenarios[number];
      if (manager === 'pawl' && pawlFailsAt) return expect(failed, logs).toContain(pawlFailsAt);
      expect(failed, logs).toBeUndefined();
      expect(passed).toBeGreaterThan(0);
    });
  });
});
