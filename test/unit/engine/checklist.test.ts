import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checklistOf } from '../../../src/engine/checklist.js';
import { maxUrlBytes } from '../../../src/engine/markdown.js';
import {
  begin,
  StepRecords,
  fail,
  startWaiting,
  succeed,
} from '../../../src/workflows/runner/step-records.js';

const plan = { operation: 'Reconcile', inputs: '' };
const since = '2030-01-02T03:04:05.678Z';
const stepsNamed = (...names: string[]) => names.map((name) => ({ id: name, name }));
const shown = (board: StepRecords) => checklistOf(board.shown());

function boardOf(...names: string[]) {
  const board = new StepRecords();
  board.install(plan, stepsNamed(...names));
  return { board, records: board.state.records };
}

test('the blocker, its cause and the next action come before the steps', () => {
  const { board, records } = boardOf('Pull', 'Apply', 'Other', 'Prune');
  succeed(records[0]);
  begin(records[1]);
  begin(records[1]);
  fail(records[1], { errorClass: 'Refused', message: 'no\nroom' }, 'Retrying');
  Object.assign(records[1], { failingSince: since, nextAttemptAt: since });
  startWaiting(records[2], 'a pod');
  expect(shown(board).split('\n').filter(Boolean)).toEqual([
    '### Reconcile: Retrying',
    '**Since:** 2030-01-02 03:04:05 UTC',
    '**Blocker:** Apply',
    '**Cause:** ` Refused: no room `',
    '**Next attempt:** 2030-01-02 03:04:05 UTC',
    expect.stringMatching(/^\*\*What to do:\*\* Fix the cause.* See \*\*Refused\*\* in the runbook.$/),
    '**Steps:** 1 of 4 done (25%)',
    '✓ Pull',
    '✗ **Apply** (retrying, attempt 2)',
    '► **Other** (waiting) ` a pod `',
    '○ Prune',
  ]);
});

test.each([
  { why: 'stays ticked when a later plan leaves it out', next: plan, names: ['B'], want: '✓ A\n○ B' },
  { why: 'is listed once when it is planned again', next: plan, names: ['A', 'B'], want: '○ A\n○ B' },
  {
    why: 'is no part of another operation',
    next: { ...plan, operation: 'Delete' },
    names: ['B'],
    want: '○ B',
  },
])('a finished step $why', ({ next, names, want }) => {
  const { board, records } = boardOf('A', 'B');
  succeed(records[0]);
  board.install(plan, stepsNamed('B'));
  board.install(next, stepsNamed(...names));
  expect(shown(board).split('%)\n')[1]).toBe(want);
});

test('a held run says who cancelled it and why', () => {
  const board = new StepRecords();
  board.conclude('Held', since, { by: 'on-call', reason: 'a *bad* disk' });
  expect(shown(board)).toMatch(
    /^### Held\n.*Cancelled by:\*\* ` on-call `\n\*\*Reason:\*\* ` a \*bad\* disk `/s,
  );
});

test("a waiting step's advice replaces the usual one, and links to other runs", () => {
  const { board, records } = boardOf('Wave');
  startWaiting(records[0], 'an approval');
  const links = [{ label: 'Failed', workflowId: 'kyma/a/b)' }];
  Object.assign(records[0], { nextAction: '*Now* run `pawl rollout approve a/b`', links });
  expect(shown(board)).toContain(
    '**What to do:** \\*Now\\* run ` pawl rollout approve a/b `\n\n' +
      '**Failed:** [kyma/a/b\\)](./namespaces/{namespace}/workflows/kyma%2Fa%2Fb%29)',
  );
  succeed(records[0]);
  expect(shown(board)).not.toMatch(/approve|Failed/);
});

test('a parked run shows the work of the run that was cancelled, with its error code, and links to it', () => {
  const { board: cancelled, records } = boardOf('Pull', 'Apply');
  succeed(records[0]);
  fail(records[1], { errorClass: 'Failed', message: 'no room', codes: ['ERR_QUOTA'] }, 'Blocked');
  cancelled.conclude('Held');
  const parked = new StepRecords();
  parked.inherit('shoot/a/b', { runId: 'r2', cancelled: { runId: 'r1', work: cancelled.progress() } });
  parked.conclude('Held', since);
  expect(parked.shown()).toMatchObject({
    operation: 'Reconcile',
    percent: 50,
    step: 'Apply',
    errorClass: 'Failed',
  });
  for (const line of [
    '**Stopped at:** Apply\n**Cause:** ` Failed (ERR_QUOTA): no room `',
    '**Cancelled run:** [shoot/a/b](./namespaces/{namespace}/workflows/shoot%2Fa%2Fb/r1/user-metadata)',
    '**Steps:** 1 of 2 done (50%)',
  ])
    expect(shown(parked)).toContain(line);
  parked.install({ ...plan, operation: 'Delete' }, stepsNamed('Drain'));
  expect(shown(parked)).not.toMatch(/Apply|Cancelled/);
});

test('of too many steps, the failing one keeps its line', () => {
  const { board, records } = boardOf(...Array.from({ length: 500 }, (_, index) => `step number ${index}`));
  records.slice(0, -1).forEach(succeed);
  fail(records[499], { errorClass: 'Refused', message: 'no' }, 'Blocked');
  expect(shown(board)).toMatch(
    /499 of 500 done \(99%\)\n.*✗ \*\*step number 499\*\* \(blocked\)\nand \d+ more/s,
  );
});

test("any text fits in the UI's URL, and begins no line", () => {
  const unit = fc.constantFrom('`', '```', '\n\n# ', '.', '😀', '\ud83d', '{runId}', 'a');
  const text = fc.tuple(unit, unit, fc.nat(2000)).map(([first, rest, times]) => first + rest.repeat(times));
  const property = fc.property(fc.array(text, { minLength: 1, maxLength: 30 }), (texts) => {
    const { board, records } = boardOf(...texts);
    for (const record of records) fail(record, { errorClass: 'Refused', message: record.name }, 'Retrying');
    Object.assign(records[0], { nextAction: texts[0], errorCodes: texts });
    Object.assign(board.state, {
      details: { fact: texts[0] },
      triggers: texts.map((reason) => ({ reason, by: reason })),
      changes: texts.map((module) => ({ module, to: module })),
      links: texts.map((workflowId) => ({ label: 'Run', workflowId })),
    });
    const markdown = shown(board);
    expect(encodeURIComponent(markdown).length).toBeLessThanOrEqual(maxUrlBytes);
    expect(markdown).not.toContain('{runId}');
    for (const line of markdown.split('\n').slice(1))
      expect(line).toMatch(/^($|\*\*|✗ |and \d+ more|fact: )/);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("an open run keeps a control among its triggers although it changes nothing, and each of a rollout's releases", () => {
  const board = new StepRecords();
  const pin = { reason: 'a pin of keda: audit', by: 'ada' };
  board.noteChanges(plan, [{ reason: 'sweep: drift' }, pin]);
  for (const to of ['2', '2', '3']) board.noteChanges({ release: { module: 'keda', from: '1', to } }, []);
  expect(board.shown()).toMatchObject({ triggers: [pin], changes: [{ to: '2' }, { to: '3' }] });
});
