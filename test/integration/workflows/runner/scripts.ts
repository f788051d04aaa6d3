// A workflow that gives the executor steps from a script, and answers with what happened.
import { condition, defineQuery, setHandler, sleep } from '@temporalio/workflow';
import { stalePlan } from '../../../../src/engine/operation.js';
import { PawlError } from '../../../../src/lib/errors.js';
import { Executor } from '../../../../src/workflows/runner/executor.js';
import { Inbox } from '../../../../src/workflows/runner/inbox.js';
import { StepRecords } from '../../../../src/workflows/runner/step-records.js';

const fail = (errorClass, retryable = true) => Promise.reject(new PawlError(errorClass, 'no', { retryable }));

const acts = {
  ok: async () => {},
  slow: () => sleep(50),
  fail: () => fail('Rejected'),
  refuse: () => fail('Rejected', false),
  unreachable: () => fail('Unreachable'),
  stale: () => Promise.reject(stalePlan('changed')),
  replan: async ({ replan }) => replan(),
  wait: ({ sleepUntil }) => sleepUntil(undefined, 'a signal'),
  advance: ({ advance }) => advance(async () => ({ done: true })),
  hang: () => condition(() => false),
};

/** Each attempt of a step does the next of its `does`, and the last one is repeated. */
export async function scripted(script, options = {}) {
  const [stepRecords, inbox, attempts] = [new StepRecords(), new Inbox(), []];
  const executor = new Executor(stepRecords, inbox, options);
  executor.backoff = { baseMs: 10, maxMs: 100 };
  const steps = script.map(({ does, ...step }) => ({
    ...step,
    name: step.id,
    run(context) {
      attempts.push(step.id);
      return acts[does.length > 1 ? does.shift() : does[0]](context);
    },
  }));
  const outcome = () => ({
    attempts,
    steps: stepRecords.state.records,
    states: stepRecords.state.records.map(({ state }) => state).join(' '),
    replan: inbox.replanAskedBy ?? null,
  });
  setHandler(defineQuery('outcome'), outcome);
  stepRecords.install({ operation: 'Test', inputs: '' }, steps);
  return { done: await executor.runGraph(steps), ...outcome() };
}
