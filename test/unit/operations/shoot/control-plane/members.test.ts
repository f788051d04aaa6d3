import { expect, test } from 'vitest';
import { failureToleranceOf } from '../../../../../src/operations/shoot/rules/control-plane/availability.js';
import {
  memberNames,
  nextChange,
} from '../../../../../src/operations/shoot/rules/control-plane/etcd-members.js';
import { replicasFor } from '../../../../../src/operations/shoot/rules/control-plane/replicas.js';

const podWith = (status, revision = 'a') => ({
  metadata: { labels: { 'controller-revision-hash': revision } },
  spec: { nodeName: 'node' },
  status,
});
const crashing = (terminated, revision?) =>
  podWith(
    {
      containerStatuses: [
        { restartCount: 2, state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: { terminated } },
      ],
    },
    revision,
  );
const claim = { metadata: {} };
const going = { metadata: { deletionTimestamp: 'now' } };
const up = { role: 'voter', claim, pod: podWith({ conditions: [{ type: 'Ready', status: 'True' }] }) };
const down = { ...up, pod: podWith({}) };
const emptied = { ...up, pod: crashing({ message: 'panic: tocommit(9) is out of range' }) };

test.each([
  ['a single member is given its address', [{ ...up, url: 'loopback' }], 1, 'readdress 0'],
  ['then a learner is added', [up], 1, 'add 1'],
  ['its pod comes after it', [up, { role: 'learner' }], 1, 'resize 1'],
  ['it is promoted before the next is added', [up, { ...up, role: 'learner' }], 2, 'promote 1'],
  ['three voters are enough', [up, up, up], 3, undefined],
  ['a member that is merely down is kept', [down, up, up], 3, undefined],
  ['one that has lost its log loses its claim', [emptied, up, up], 3, 'discardClaim 0'],
  [
    'so does one that crashes on a template that works',
    [up, { ...up, pod: crashing({}) }, up],
    3,
    'discardClaim 1',
  ],
  ['but not on a new template', [up, up, { ...up, pod: crashing({}, 'b') }], 3, undefined],
  ['nor for want of memory', [up, up, { ...up, pod: crashing({ reason: 'OOMKilled' }) }], 3, undefined],
  ['nor while another is down', [emptied, down, up], 3, undefined],
  ['nor while another has no vote', [emptied, { ...up, role: 'learner' }, up], 3, 'promote 1'],
  ['a deleted claim ends the membership', [{ ...emptied, claim: going }, up, up], 3, 'remove 0'],
  ['unless the cluster needs that member', [{ ...up, claim: going }, down, up], 3, 'wait 0'],
  ['then its pod goes', [{ pod: emptied.pod, claim: going }, up, up], 3, 'deletePod 0'],
  ['and it joins with a new claim', [{ pod: down.pod, claim }, up, up], 3, 'add 0'],
  ["a restore's old claims go before anybody joins", [up, { claim: going }], 1, 'wait 1'],
])('etcd: %s', (_, places, size, expected) => {
  const seats = memberNames.map((name, at) => ({ name, peerUrl: name, ...places[at] }));
  const members = seats
    .filter(({ role }) => role)
    .map(({ peerUrl, url, role }) => ({ name: '', peerUrl: url ?? peerUrl, isLearner: role === 'learner' }));
  const change = nextChange(seats, members, { size, wanted: 3 });
  expect(change && `${change.verb} ${seats.indexOf(change.seat)}`).toBe(expected);
});

test.each([
  ['follows the spec', 'zone', false, undefined, 'zone'],
  ['is not taken up in hibernation', 'zone', true, undefined, undefined],
  ['stays once etcd has grown', undefined, true, 'node', 'node'],
  ['is not a stored value that has no meaning', 'region', false, undefined, undefined],
])('failure tolerance %s', (_, type, enabled, failureTolerance, expected) => {
  const spec = {
    hibernation: { enabled },
    controlPlane: { highAvailability: { failureTolerance: { type } } },
  };
  expect(failureToleranceOf({ metadata: {}, spec, status: { failureTolerance } })).toBe(expected);
});

test.each([
  ['etcd-main', 2],
  ['kube-apiserver', 3],
  ['kube-scheduler', 2],
])('a highly available %s wakes with %i pods', (component, replicas) => {
  const asleep = { metadata: {}, spec: { replicas: 0 } };
  const live = { own: asleep, apiServer: asleep, members: 2 };
  expect(replicasFor(component, { failureTolerance: 'node' }, live, 1)).toBe(replicas);
});
