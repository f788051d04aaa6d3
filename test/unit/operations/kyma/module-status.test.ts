import { expect, test } from 'vitest';
import { manifestVerdict } from '../../../../src/operations/kyma/rules/module-status.js';
import { resourceStep, stepId, usersStep } from '../../../../src/operations/kyma/rules/plan.js';

const module = { name: 'shop', branch: 'shop', action: 'remove' };
const waiting = { state: 'Waiting', waitingFor: 'waiting for Sample' };
const [pending, running, done] = ['Pending', 'Running', 'Succeeded'].map((state) => ({ state }));

test.each([
  { when: 'before the default CR is told to go', users: done, resource: running, state: undefined },
  { when: "while it looks for users' resources", users: running, resource: pending, state: undefined },
  { when: "while it waits for users' resources", users: waiting, resource: pending, state: 'Deleting' },
  { when: 'while the default CR is held', users: done, resource: waiting, state: 'Deleting' },
  { when: 'once the default CR has gone', users: done, resource: done, state: 'Deleting' },
  { when: 'on hold', users: done, resource: pending, held: true, state: 'Deleting' },
])('the new state of a removed Manifest $when is $state', ({ users, resource, held = false, state }) => {
  const steps = [
    { id: stepId('shop', usersStep), ...users },
    { id: stepId('shop', resourceStep), ...resource },
  ];
  expect(manifestVerdict(module, { metadata: { name: 'one-shop' } }, steps, held)?.state).toBe(state);
});
