import { expect, test } from 'vitest';
import { kinds } from '../../src/domain/objects.js';
import { workloadState } from '../../src/domain/workload.js';

const workload = (kind, status) => ({
  ...kind,
  metadata: { name: 'a', generation: 2 },
  spec: { replicas: 1 },
  status: { observedGeneration: 2, ...status },
});
const deployment = (reason, available, status = {}) =>
  workload(kinds.Deployment, {
    replicas: 1,
    updatedReplicas: 1,
    conditions: [
      { type: 'Progressing', status: reason === 'ProgressDeadlineExceeded' ? 'False' : 'True', reason },
      { type: 'Available', status: available ? 'True' : 'False' },
    ],
    ...status,
  });
const statefulSet = (status) => workload(kinds.StatefulSet, { updatedReplicas: 1, ...status });
const pod = (container) => [{ status: { containerStatuses: [container] } }];

test.each([
  { why: 'rolled out and available', of: deployment('NewReplicaSetAvailable', true), want: 'Ready' },
  {
    why: "the old version's conditions",
    of: deployment('NewReplicaSetAvailable', true, { observedGeneration: 1 }),
    want: 'Processing',
  },
  {
    why: 'no replica updated yet',
    of: deployment('NewReplicaSetAvailable', true, { updatedReplicas: 0 }),
    want: 'Processing',
  },
  {
    why: 'an old pod still serving',
    of: deployment('NewReplicaSetAvailable', true, { replicas: 2 }),
    want: 'Processing',
  },
  { why: 'rolling', of: deployment('ReplicaSetUpdated', true), want: 'Processing' },
  { why: 'rolled out, but down', of: deployment('NewReplicaSetAvailable', false), want: 'Processing' },
  { why: 'out of time', of: deployment('ProgressDeadlineExceeded', true), want: 'Error' },
  { why: 'observed, with no conditions', of: workload(kinds.Deployment, {}), want: 'Error' },
  { why: 'a full set', of: statefulSet({ readyReplicas: 1 }), want: 'Ready' },
  {
    why: 'a full set of old pods',
    of: statefulSet({ readyReplicas: 1, updatedReplicas: 0 }),
    want: 'Processing',
  },
  { why: 'a started pod', of: statefulSet({}), pods: pod({ started: true }), want: 'Processing' },
  {
    why: 'a pod being created',
    of: statefulSet({}),
    pods: pod({ state: { waiting: { reason: 'ContainerCreating' } } }),
    want: 'Processing',
  },
  {
    why: 'a pod that cannot start',
    of: statefulSet({}),
    pods: pod({ state: { waiting: { reason: 'ImagePullBackOff' } } }),
    want: 'Error',
  },
])('$why is $want', ({ of, pods, want }) => {
  expect(workloadState(of, pods)).toBe(want);
});
