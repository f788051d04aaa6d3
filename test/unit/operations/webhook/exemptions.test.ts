import { expect, test } from 'vitest';
import { configurationFor } from '../../../../src/operations/webhook/rules/objects.js';

const wiringOf = (name, target, more = {}) => {
  const [group, ...resource] = target.split('/');
  const rules = [{ apiGroups: [group], resources: [resource.join('/')] }];
  const spec = { rules, failurePolicy: 'Fail', service: { selector: { app: name } }, ...more };
  return { metadata: { name, namespace: `${name}-system` }, spec };
};
const conditionsOf = (wiring, others = []) =>
  configurationFor(wiring, 'bundle', undefined, 'validating', others).webhooks[0].matchConditions ?? [];

test.each([
  ['example.com/*', {}, []],
  ['/configmaps', {}, []],
  ['/secrets', { failurePolicy: 'Ignore' }, ['pawl.dev/mending']],
  ['pawl.dev/*/status', {}, ['pawl.dev/mending']],
  ['/pods/binding', {}, ['pawl.dev/backends']],
  ['/pods', { failurePolicy: 'Ignore' }, []],
  ['/pods', { hosted: {} }, []],
  ['*/*', { matchConditions: [{ name: 'own' }] }, ['own', 'pawl.dev/mending', 'pawl.dev/backends']],
])('a rule for %s with %j gets %j', (target, more, names) =>
  expect(conditionsOf(wiringOf('a', target, more)).map(({ name }) => name)).toEqual(names),
);

test.each([
  ['blocks pods', wiringOf('b', 'apps/replicasets'), true],
  [
    'blocks them while mutating',
    wiringOf('b', '/configmaps', { mutating: wiringOf('b', '/pods').spec }),
    true,
  ],
  ['fails open', wiringOf('b', '/pods', { failurePolicy: 'Ignore' }), false],
  ['guards something else', wiringOf('b', '/secrets'), false],
  ['guards another cluster', wiringOf('b', '/pods', { hosted: {} }), false],
])('the backend of a wiring that %s', (_name, other, exempt) => {
  const [{ expression }] = conditionsOf(wiringOf('a', '/pods'), [other]);
  expect(expression).toContain('"a-system"');
  expect(expression.includes('"b-system"')).toBe(exempt);
});
