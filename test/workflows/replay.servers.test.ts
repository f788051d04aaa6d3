import { fileURLToPath } from 'node:url';
import { Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { recordedHistories } from '../support/recorded-histories.js';

test('every history that a release recorded replays on this one', async () => {
  const recorded = recordedHistories();
  const workflowBundle = {
    codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)),
  };
  const outcomes = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, recorded))
    outcomes.push(error?.message);
  expect(recorded.length).toBeGreaterThan(0);
  expect(recorded.map(({ name }, index) => [name, outcomes[index]])).toEqual(
    recorded.map(({ name }) => [name, undefined]),
  );
  expect(outcomes).toHaveLength(recorded.length);
});
