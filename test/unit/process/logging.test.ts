import { expect, test } from 'vitest';
import { createLogger } from '../../../src/process/logging.js';

function capture(verbosity) {
  const lines = [];
  return { lines, log: createLogger(verbosity, { write: (line) => lines.push(JSON.parse(line)) }) };
}

test("a line has Lifecycle Manager's fields, and names the workflow's object", () => {
  const { log, lines } = capture(0);
  log.child({ logger: 'listener' }).warn({ workflowId: 'kyma/kcp-system/a', attempt: 2 }, 'it failed');
  expect(lines).toEqual([
    {
      level: 'WARN',
      date: expect.stringMatching(/^\d{4}-.*Z$/),
      logger: 'listener',
      caller: expect.stringMatching(/^process\/logging.test.ts:\d+$/),
      msg: 'it failed',
      context: { workflowId: 'kyma/kcp-system/a', object: 'kcp-system/a', attempt: 2 },
    },
  ]);
});

test("an error's cause and properties stay out of the log", () => {
  const { log, lines } = capture(0);
  const error = Object.assign(new Error('refused', { cause: new Error('token') }), { body: 'token' });
  log.error({ error }, 'it failed');
  expect(lines[0].context).toEqual({ error: 'refused' });
});

test.each([
  [0, ['INFO']],
  [1, ['INFO']],
  [-2, ['DEBUG', 'INFO']],
  [9, ['TRACE', 'DEBUG', 'INFO']],
])('--log-level=%d writes %j', (verbosity, levels) => {
  const { log, lines } = capture(verbosity);
  for (const write of [log.trace, log.debug, log.info]) write({}, 'hello');
  expect(lines.map(({ level }) => level)).toEqual(levels);
});
