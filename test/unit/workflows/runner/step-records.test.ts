import { expect, test } from 'vitest';
import {
  begin,
  StepRecords,
  fail,
  startWaiting,
  succeed,
} from '../../../../src/workflows/runner/step-records.js';

const plan = { operation: 'Reconcile', inputs: '' };

test('a step that a later plan makes a milestone is news when it ends', () => {
  const stepRecords = new StepRecords();
  stepRecords.install(plan, [{ id: 'a', name: 'A' }]);
  stepRecords.install(plan, [{ id: 'a', name: 'A', milestone: true }, { id: 'b' }]);
  const before = stepRecords.milestones();
  succeed(stepRecords.recordOf({ id: 'a' }));
  expect(stepRecords.milestones()).toEqual(expect.stringContaining('a'));
  expect(stepRecords.milestones()).not.toBe(before);
  succeed(stepRecords.recordOf({ id: 'b' }));
  expect(stepRecords.milestones(), 'the final report follows').toBeUndefined();
});

test('beside a step that is stuck, the end of the others is news', () => {
  const stepRecords = new StepRecords();
  stepRecords.install(plan, [{ id: 'stuck' }, { id: 'other' }]);
  startWaiting(stepRecords.recordOf({ id: 'stuck' }), 'something');
  begin(stepRecords.recordOf({ id: 'other' }));
  const before = stepRecords.errorSignature();
  succeed(stepRecords.recordOf({ id: 'other' }));
  expect(stepRecords.errorSignature()).not.toBe(before);
});

test('some steps are milestones only while another is blocked', () => {
  const stepRecords = new StepRecords();
  stepRecords.install(plan, [{ id: 'a', milestone: 'besideBlocked' }, { id: 'b' }]);
  succeed(stepRecords.recordOf({ id: 'a' }));
  expect(stepRecords.milestones()).toBe('');
  fail(stepRecords.recordOf({ id: 'b' }), { errorClass: 'Failed', message: 'no' }, 'Blocked');
  expect(stepRecords.milestones()).toEqual(expect.stringContaining('a'));
});

test('a step that goes in circles is shown as failing, until it waits, fails or the run is over', () => {
  const stepRecords = new StepRecords();
  stepRecords.install(plan, [{ id: 'a', name: 'A' }]);
  const [record, since] = [stepRecords.recordOf({ id: 'a' }), '2030-01-01T00:00:00.000Z'];
  stepRecords.state.repeating = { id: 'a', since };
  begin(record);
  expect(stepRecords.shown()).toMatchObject({
    state: 'Retrying',
    errorClass: 'NoProgress',
    step: 'A',
    since,
  });
  expect(stepRecords.progress().state, 'reports tell of the steps as they are').toBe('Running');
  startWaiting(record, 'something');
  expect(stepRecords.shown().state).toBe('Waiting');
  fail(record, { errorClass: 'Unreachable', message: 'no' }, 'Retrying');
  expect(stepRecords.shown().errorClass).toBe('Unreachable');
  succeed(record);
  stepRecords.conclude('Succeeded');
  expect(stepRecords.shown()).toMatchObject({ state: 'Succeeded', steps: [{ state: 'Succeeded' }] });
});

const earlier = '2020-01-01T00:00:00.000Z';

test.each([
  { why: 'the same step', step: 'A', errorClass: 'Refused', kept: true },
  { why: 'the same class', step: 'B', errorClass: 'Unreachable', kept: true },
  { why: 'other trouble', step: 'B', errorClass: 'Refused', kept: false },
  { why: 'a step that only waited then', state: 'Waiting', step: 'A', kept: false },
  { why: 'a step that has succeeded since', step: 'A', recovered: true, kept: false },
])('since after a terminate, for $why', ({ state = 'Retrying', step, errorClass, recovered, kept }) => {
  const stepRecords = new StepRecords();
  stepRecords.inherit('id', { runId: 'r', terminated: { state, step, errorClass, since: earlier } });
  stepRecords.install(plan, [{ id: 'a', name: 'A' }]);
  if (recovered) stepRecords.endTrouble('A');
  fail(stepRecords.recordOf({ id: 'a' }), { errorClass: 'Unreachable', message: 'no' }, 'Retrying');
  expect(stepRecords.shown().since === earlier).toBe(kept);
});

test("a tenant's edit replaces the report that brought it, and later signals count only if they change a version", () => {
  const stepRecords = new StepRecords();
  const edit = { reason: 'spec.channel edited', by: 'kubectl' };
  const versions = (from, to) => [{ module: 'keda', from, to }];
  Object.assign(stepRecords.state, { passes: 1, triggers: [{ reason: 'watcher event' }] });
  stepRecords.noteChanges({ ...plan, edit, versions: versions('1', '2') }, []);
  stepRecords.state.passes = 2;
  stepRecords.noteChanges({ ...plan, versions: versions('2', '2') }, [{ reason: 'sweep: not ready' }]);
  stepRecords.noteChanges({ ...plan, versions: versions('2', '1') }, [{ reason: 'rollback' }]);
  expect(stepRecords.shown()).toMatchObject({
    triggers: [edit, { reason: 'rollback' }],
    changes: [...versions('1', '2'), ...versions('2', '1')],
  });
});
