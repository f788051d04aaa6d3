import { expect, test } from 'vitest';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import {
  deliveryText,
  watcherAnnotation,
  watcherOn,
  watcherReleaseOf,
  withRelease,
} from '../../../../src/operations/watcher/rules/release.js';
import { contentAnnotation } from '../../../../src/lib/content-annotation.js';

const secret = (value) => ({ ...idOf(kinds.Secret, 'tls', 'kyma-system'), data: { value } });
const config = (value) => ({ ...idOf(kinds.ConfigMap, 'config', 'kyma-system'), data: { value } });
const shape = {
  image: 'example.com:5000/watcher:1.0.0',
  limits: { cpu: '1' },
  resources: [secret('a'), config('a')],
};
const release = watcherReleaseOf(shape);

test.each([
  { why: 'image', change: { image: 'example.org/watcher:1.0.0' }, isNew: true },
  { why: 'limit', change: { limits: { cpu: '2' } }, isNew: true },
  { why: 'object', change: { resources: [secret('a'), config('b')] }, isNew: true },
  { why: 'Secret', change: { resources: [secret('b'), config('a')] }, isNew: false },
])('another $why is a new version: $isNew', ({ change, isNew }) =>
  expect(watcherReleaseOf({ ...shape, ...change }).version !== release.version).toBe(isNew),
);

test.each([
  ['example.com:5000/watcher:1.0.0', '1.0.0'],
  ['example.com/watcher:1.0.0@sha256:abc', '1.0.0'],
  ['example.com:5000/watcher', 'latest'],
])('the version of %s begins with %s', (image, tag) =>
  expect(watcherReleaseOf({ ...shape, image }).version.split('+')[0]).toBe(tag),
);

test('a release stores no Secret, and is installed with the present ones', () => {
  expect(release.resources).toEqual([config('a')]);
  const settings = { image: 'newer', limits: {}, resources: [secret('b'), config('b')] };
  expect(withRelease(settings, release)).toEqual({ ...shape, resources: [secret('b'), config('a')] });
});

test.each([
  { why: 'the same release keeps its time', next: release, since: 1 },
  { why: 'another gets its own', next: { ...release, version: 'next' }, since: 2 },
])('$why', ({ next, since }) => {
  const annotations = { [watcherAnnotation]: deliveryText({ metadata: {} }, release, 1) };
  expect(JSON.parse(deliveryText({ metadata: { annotations } }, next, 2))).toMatchObject({ since });
});

test.each([
  { why: 'a known image is its release', image: shape.image, want: { ...release, recovered: undefined } },
  {
    why: 'an unknown one has no objects',
    image: 'old:0.9.0',
    want: { image: 'old:0.9.0', resources: undefined },
  },
  { why: 'one that Pawl wrote is recovered', image: shape.image, ours: true, want: { recovered: true } },
])('on a runtime, $why', ({ image, ours, want }) => {
  const metadata = { annotations: ours && { [contentAnnotation]: 'digest' } };
  const deployment = { metadata, spec: { template: { spec: { containers: [{ image }] } } } };
  expect(watcherOn(deployment, [release])).toMatchObject(want);
});
