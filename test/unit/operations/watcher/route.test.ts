import { expect, test } from 'vitest';
import {
  virtualServiceFor,
  watcherStatus,
  whyInvalid,
} from '../../../../src/operations/watcher/rules/route.js';
import { day, gatewayWith, watcherWith } from './fixtures.js';

const gateway = gatewayWith({ hosts: ['a.test'] }, { hosts: ['b.test', 'a.test'] });
const prefixes = (watcher, contract) =>
  virtualServiceFor(watcher, [gateway], contract).spec.http[0].match.map(({ uri }) => uri.prefix);

test('the v1 path is routed only if watchers speak v1', () => {
  expect(prefixes(watcherWith({ manager: 'm' }), 'v2')).toEqual(['/v2/m/event']);
  expect(prefixes(watcherWith({ manager: 'm' }), 'v1')).toEqual(['/v2/m/event', '/v1/m/event']);
});

test('without spec.manager, the managed-by label names the manager', () => {
  const legacy = watcherWith(
    { manager: undefined },
    { labels: { 'operator.kyma-project.io/managed-by': 'old' } },
  );
  expect(prefixes(legacy, 'v2')).toEqual(['/v2/old/event']);
});

test('every host is routed once, and a Gateway with none is refused', () => {
  expect(virtualServiceFor(watcherWith(), [gateway], 'v2').spec.hosts).toEqual(['a.test', 'b.test']);
  expect(() => virtualServiceFor(watcherWith(), [gateway, gatewayWith()], 'v2')).toThrow('has no hosts');
});

test.each([
  [{ manager: '' }, 'spec.manager'],
  [{ manager: 'My Manager' }, 'spec.manager'],
  [{ serviceInfo: { name: '', namespace: 'n', port: 1 } }, 'spec.serviceInfo'],
  [{ serviceInfo: { name: 's', namespace: 'n', port: 65_536 } }, 'spec.serviceInfo.port'],
  [{ resourceToWatch: { group: '', version: '', resource: 'pods' } }, 'spec.resourceToWatch'],
  [{ labelsToWatch: { 'a b': 'c' } }, 'spec.labelsToWatch'],
])('%j is refused with the field named', (spec, field) => {
  expect(whyInvalid(watcherWith(spec))).toContain(field);
});

test.each([
  { progress: { state: 'Running' }, state: 'Processing', status: 'Unknown' },
  { progress: { state: 'Succeeded' }, state: 'Ready', status: 'True' },
  { progress: { state: 'Retrying', error: 'no' }, state: 'Error', status: 'False' },
  { progress: { state: 'Held' }, state: 'Warning', status: 'Unknown' },
  { progress: { state: 'Running' }, operation: 'Delete', state: 'Deleting', status: 'Unknown' },
])('a run that is $progress.state shows as $state', ({ progress, operation, state, status }) => {
  const report = { progress, plan: { operation, routed: true, generation: 3 } };
  expect(watcherStatus(watcherWith(), report, day(0))).toMatchObject({
    state,
    observedGeneration: 3,
    conditions: [{ type: 'VirtualService', status }],
  });
});
