import { expect, test } from 'vitest';
import { findCrossplane } from '../../../../src/activities/packages/crossplane.js';
import { revisionName } from '../../../../src/operations/packages/rules/names.js';
import { generationName, revisionFor } from '../../../../src/operations/packages/rules/naming.js';
import { keepingPods } from '../../../../src/operations/packages/rules/pods.js';
import { isPaused, movedMarks, serves } from '../../../../src/operations/packages/rules/serving.js';

const installed = { currentRevision: 'p-1' };

test.each([
  { why: 'an unmarked package', metadata: {}, status: installed, under: ['absent'] },
  { why: 'one that nobody has installed', metadata: {}, under: ['stopped', 'absent'] },
  {
    why: "Pawl's own",
    metadata: { finalizers: ['pawl.dev/package'] },
    status: installed,
    under: ['stopped', 'absent'],
  },
  { why: 'a moved one', metadata: movedMarks, status: installed, under: ['running', 'stopped', 'absent'] },
  {
    why: 'one that lost its pause',
    metadata: { labels: movedMarks.labels },
    status: installed,
    under: ['absent'],
  },
  { why: 'one in transit', metadata: { ...movedMarks, labels: { 'pawl.dev/moved': 'moving' } }, under: [] },
])('$why is served while Crossplane is $under', ({ metadata, status, under }) => {
  expect(['running', 'stopped', 'absent'].filter((each) => serves({ metadata, status }, each))).toEqual(
    under,
  );
});

test("a pause without the label is a person's", () => {
  expect(
    [{ annotations: movedMarks.annotations }, movedMarks].map((metadata) => isPaused({ metadata })),
  ).toEqual([true, false]);
});

const lease = (minutes) => ({
  metadata: { namespace: 'elsewhere' },
  spec: { holderIdentity: '', renewTime: new Date(Date.now() - minutes * 60_000).toISOString() },
});
const look = (lists) =>
  findCrossplane({ list: async ({ kind }) => lists[kind] ?? [] }, { namespace: 'here' });

test.each([
  { why: 'nothing shows it', lists: {}, want: 'absent' },
  { why: 'its pod is down', lists: { Deployment: [{ spec: { replicas: 1 } }] }, want: 'running' },
  { why: 'it is scaled to zero', lists: { Deployment: [{ spec: { replicas: 0 } }] }, want: 'stopped' },
  { why: 'it has just given up its Lease', lists: { Lease: [lease(1)] }, want: 'running' },
  { why: 'it has left its Lease behind', lists: { Lease: [lease(60)] }, want: 'absent' },
])('Crossplane is $want if $why', async ({ lists, want }) => {
  expect((await look(lists)).presence).toBe(want);
});

test('a failed read does not mean that Crossplane is absent', async () => {
  await expect(look({ Lease: Promise.reject(new Error('forbidden')) })).rejects.toThrow(
    'looking for Crossplane',
  );
});

const [one, two] = ['1', '2'].map((digit) => `sha256:${digit.repeat(64)}`);
const active = (name, digest) => ({
  metadata: { name, annotations: digest && { 'pawl.dev/digest': digest } },
  spec: { desiredState: 'Active' },
});
const [byDigest, earlier, now] = [
  revisionName('p', one),
  generationName('p', one, 2),
  generationName('p', one, 3),
];

test.each([
  { why: 'without Crossplane the digest names a revision', revisions: [], want: byDigest },
  { why: "and Crossplane's last revision is reused", revisions: [active(earlier)], want: earlier },
  { why: 'a moved package starts as Crossplane would', moved: true, revisions: [], want: now },
  { why: 'and follows it through an edit', moved: true, revisions: [active(earlier, one)], want: now },
  {
    why: 'unless that would stop it',
    moved: true,
    policy: 'Manual',
    revisions: [active(earlier, one)],
    want: earlier,
  },
  { why: 'a revision named by digest stays', moved: true, revisions: [active(byDigest)], want: byDigest },
  {
    why: 'and so does that way of naming',
    moved: true,
    revisions: [active(revisionName('p', two), two)],
    want: byDigest,
  },
])('$why', ({ moved, policy, revisions, want }) => {
  const pkg = {
    metadata: { name: 'p', generation: 3, ...(moved && movedMarks) },
    spec: { revisionActivationPolicy: policy },
  };
  expect(revisionFor(pkg, revisions, one)).toBe(want);
});

test('a template in another form is kept until the rendered one changes', () => {
  const deployment = (env, image = 'v1') => ({
    metadata: {},
    spec: { template: { spec: { containers: [{ name: 'c', image, env }] } } },
  });
  const [a, b] = ['A', 'B'].map((name) => ({ name, value: name }));
  const live = deployment([b, a]);
  const adopted = keepingPods(deployment([a, b]), live, 'pawl');
  expect(adopted.spec).toEqual(live.spec);
  const drifted = { ...adopted, spec: deployment([], 'edited').spec };
  expect(keepingPods(deployment([a, b]), drifted, 'pawl')).toEqual(adopted);
  expect(keepingPods(deployment([a]), adopted, 'pawl').spec).toEqual(deployment([a]).spec);
  expect(keepingPods(deployment([a, b], 'v2'), live, 'pawl').spec).toEqual(deployment([a, b], 'v2').spec);
});
