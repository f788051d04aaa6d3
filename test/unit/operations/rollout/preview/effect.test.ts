import { expect, test } from 'vitest';
import { idOf, kinds } from '../../../../../src/lib/kube/objects.js';
import { effectOf } from '../../../../../src/operations/rollout/rules/preview/effect.js';

const pod = (image, metadata = {}) => ({ metadata, spec: { containers: [{ name: 'main', image }] } });
const workload = (template, more = {}, kind = kinds.Deployment) => ({
  ...idOf(kind, 'app'),
  spec: { template, ...more },
});
const custom = (template) => workload(template, {}, { apiVersion: 'example.com/v1', kind: 'Canary' });
const bare = (image) => ({ ...kinds.Pod, ...pod(image) });
const running = workload(pod('a'));

test.each([
  ['another image', running, workload(pod('b')), 'restart'],
  ['an annotation of the pods', running, workload(pod('a', { annotations: { a: 'b' } })), 'restart'],
  ['a workload that is recreated', running, undefined, 'restart'],
  ['a custom workload', custom(pod('a')), custom(pod('b')), 'restart'],
  ['a bare pod', bare('a'), bare('b'), 'restart'],
  [
    "the workload's own label",
    running,
    { ...running, metadata: { labels: { a: 'b' } }, status: {} },
    'metadata',
  ],
  ['more replicas', running, workload(pod('a'), { replicas: 2 }), undefined],
  ['a template of something else', custom('a'), custom('b'), undefined],
  ['a role that is recreated', idOf({ apiVersion: 'v1', kind: 'Role' }, 'app'), undefined, undefined],
])('the effect of %s', (_why, before, after, effect) => {
  expect(effectOf(before, after)).toBe(effect);
});
