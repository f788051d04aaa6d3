import { fileURLToPath } from 'node:url';
import { Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import * as workflows from '../../src/workflows/index.js';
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

test.each(Object.keys(workflows))('a %s run is recorded both finished and in flight', (type) => {
  const ends = recordedHistories()
    .map(({ history: { events } }) => events)
    .filter(([first]) => first.workflowExecutionStartedEventAttributes.workflowType.name === type)
    .map((events) => events.at(-1).eventType);
  expect(ends).toContain('EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED');
  const closing = /_WORKFLOW_EXECUTION_(COMPLETED|FAILED|TIMED_OUT|CANCELED|TERMINATED|CONTINUED_AS_NEW)$/;
  expect(
    ends.filter((end) => !closing.test(end)),
    'in flight',
  ).not.toEqual([]);
});
