import { describe, expect, test } from 'vitest';
import { combined, hasFailed, stuckPodOf, whyUnready } from '../../../../src/lib/kube/health/workload.js';
import { kinds } from '../../../../src/lib/kube/objects.js';

const now = Date.parse('2030-01-01T00:10:00Z');
const afterMs = 20_000;
const secondsAgo = (seconds) => new Date(now - seconds * 1000).toISOString();

const workload = (kind, status, spec) => ({
  ...kind,
  metadata: { name: 'a', generation: 2 },
  spec: { replicas: 1, ...spec },
  status: { observedGeneration: 2, ...status },
});
const whole = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
const deployment = (status, spec) => workload(kinds.Deployment, { ...whole, ...status }, spec);
const statefulSet = (status, spec) => workload(kinds.StatefulSet, { ...whole, ...status }, spec);
const daemonSet = (numberAvailable, updatedNumberScheduled = 3) =>
  workload(kinds.DaemonSet, { desiredNumberScheduled: 3, updatedNumberScheduled, numberAvailable });
const job = (type, reason) => workload(kinds.Job, { conditions: type && [{ type, status: 'True', reason }] });
const down = { availableReplicas: 0 };
const outOfTime = [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];

const pod = (container, { ready = false, since = 60, name = 'a-0', nodeName = 'n1' } = {}) => ({
  metadata: { name },
  spec: { nodeName, containers: [{ name: 'c', image: 'app:2' }] },
  status: {
    conditions: [{ type: 'Ready', status: ready ? 'True' : 'False', lastTransitionTime: secondsAgo(since) }],
    containerStatuses: [{ name: 'c', ...container }],
  },
});
const waiting = (reason) => ({ state: { waiting: { reason } } });
const crashing = { ...waiting('CrashLoopBackOff'), lastState: { terminated: { exitCode: 1 } } };
const serving = (more) => pod({}, { ready: true, ...more });
const unscheduled = {
  metadata: { name: 'a-0' },
  status: {
    conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'no room' }],
  },
};

test.each([
  { why: 'a Deployment that is rolled out', of: deployment(), want: 'Ready' },
  { why: "the old spec's status", of: deployment({ observedGeneration: 1 }), want: 'Processing' },
  { why: 'no pod updated yet', of: deployment({ updatedReplicas: 0 }), want: 'Processing' },
  { why: 'an old pod still serving', of: deployment({ replicas: 2 }), want: 'Processing' },
  { why: 'one that is scaled to 0', of: workload(kinds.Deployment, {}, { replicas: 0 }), want: 'Ready' },
  {
    why: 'Available with no pod, as maxUnavailable allows',
    of: deployment({ ...down, conditions: [{ type: 'Available', status: 'True' }] }),
    want: 'Processing',
  },
  { why: 'a missed progress deadline', of: deployment({ ...down, conditions: outOfTime }), want: 'Error' },
  {
    why: "the old spec's missed deadline",
    of: deployment({ ...down, conditions: outOfTime, observedGeneration: 1 }),
    want: 'Processing',
  },
  {
    why: 'a pod that keeps crashing',
    ...{ of: deployment(down), current: [pod(crashing)], want: 'Error' },
    says: 'CrashLoopBackOff, exit code 1, image app:2',
  },
  {
    why: 'one that has only just crashed',
    ...{ of: deployment(down), current: [pod(crashing, { since: 5 })], want: 'Processing' },
    says: 'CrashLoopBackOff, exit code 1, image app:2',
  },
  {
    why: 'an image that cannot be pulled',
    ...{ of: deployment(down), current: [pod(waiting('ErrImagePull'))], want: 'Error' },
    says: 'ImagePullBackOff, image app:2',
  },
  {
    why: "the old version's crashing pod",
    of: deployment(down),
    outdated: [pod(crashing)],
    want: 'Processing',
  },
  {
    why: 'a pod with no node',
    ...{ of: deployment(down), current: [unscheduled], want: 'Processing' },
    says: 'Unschedulable: no room',
  },
  { why: 'a full StatefulSet', of: statefulSet(), want: 'Ready' },
  { why: 'one of old pods', of: statefulSet({ updatedReplicas: 0 }), want: 'Processing' },
  {
    why: 'old pods below its partition',
    of: statefulSet({ updatedReplicas: 0 }, { updateStrategy: { rollingUpdate: { partition: 1 } } }),
    want: 'Ready',
  },
  {
    why: 'old pods that go only when deleted',
    of: statefulSet({ updatedReplicas: 0 }, { updateStrategy: { type: 'OnDelete' } }),
    want: 'Ready',
  },
  {
    why: 'a pending startup probe',
    of: statefulSet(down),
    current: [pod({ started: false })],
    want: 'Processing',
  },
  {
    why: 'a pod being created',
    of: statefulSet(down),
    current: [pod(waiting('ContainerCreating'))],
    want: 'Processing',
  },
  { why: 'a DaemonSet on every node', of: daemonSet(3), want: 'Ready' },
  { why: 'one on none', of: daemonSet(0), want: 'Processing', says: '0 of 3 pods are ready' },
  {
    why: 'one on every node that is up',
    ...{ of: daemonSet(2), current: [serving(), serving(), pod({}, { nodeName: 'n3' })], downNodes: ['n3'] },
    want: 'Ready',
  },
  {
    why: 'one that also crashes on a node that is up',
    ...{
      of: daemonSet(1),
      current: [serving(), pod(crashing), pod({}, { nodeName: 'n3' })],
      downNodes: ['n3'],
    },
    want: 'Error',
  },
  { why: 'a Job that is complete', of: job('Complete'), want: 'Ready' },
  {
    why: 'one that will try again',
    of: job(),
    current: [pod({ state: { terminated: { exitCode: 2 } } })],
    want: 'Processing',
  },
  {
    why: 'one that has given up',
    ...{
      of: job('Failed', 'BackoffLimitExceeded'),
      current: [pod({ state: { terminated: { exitCode: 2 } } })],
    },
    ...{ want: 'Error', says: 'BackoffLimitExceeded: exit code 2, image app:2' },
  },
])('$why is $want', ({ of, current = [], outdated = [], downNodes = [], want, says }) => {
  const unready = whyUnready(of, { current, outdated, downNodes });
  expect(unready ? (hasFailed(unready, afterMs, now) ? 'Error' : 'Processing') : 'Ready').toBe(want);
  if (says) expect(unready.message).toBe(says);
});

test('of several workloads, those in trouble are named', () => {
  const verdicts = [
    [deployment(), undefined],
    [statefulSet(), { message: 'starting' }],
    [daemonSet(0), { message: 'crashing', troubled: true, failingSince: 5 }],
  ];
  expect(combined(verdicts)).toMatchObject({ message: 'DaemonSet a: crashing', failingSince: 5 });
});

describe("a StatefulSet's pod is deleted", () =>
  test.each([
    { why: 'if it is stuck on a superseded revision', outdated: [pod(crashing)], want: 'a-0' },
    { why: 'not if it has only just become unready', outdated: [pod(crashing, { since: 5 })] },
    { why: 'not if it serves', outdated: [serving()] },
    { why: 'not if it is of the present revision', current: [pod(crashing)] },
    { why: 'not for a revision that is itself unready', outdated: [pod(crashing)], current: [pod(crashing)] },
    {
      why: 'not if its owner said OnDelete',
      outdated: [pod(crashing)],
      updateStrategy: { type: 'OnDelete' },
    },
    {
      why: 'not below the partition',
      outdated: [pod(crashing)],
      updateStrategy: { rollingUpdate: { partition: 1 } },
    },
  ])('$why', ({ current = [], outdated = [], updateStrategy, want }) => {
    const set = statefulSet(down, { updateStrategy });
    expect(stuckPodOf(set, { current, outdated, downNodes: [] }, afterMs, now)?.metadata.name).toBe(want);
  }));
