import { expect, test } from 'vitest';
import { candidatesFor, resolveShortName } from '../../../src/cli/fleet/short-names.js';
import { readObjectName } from '../../../src/cli/object-name.js';
import { workflowIdOf } from '../../../src/engine/operation.js';
import { ApiError } from '../../../src/lib/kube/errors.js';
import { parseObjectId } from '../../../src/operations/index.js';

const refs = [
  'kyma/kcp-system/runtime-1',
  'watcher/kcp-system/runtime-1',
  'kyma/kcp-system/runtime-10',
  'kyma/kcp-system/twin',
  'kyma/other/twin',
  'kyma/kcp-system/shop',
  'shoot/garden-a/shop',
  'rollout/kcp-system/keda/regular',
  'rollout/kcp-system/keda/fast',
  'rollout/kcp-system/istio/regular',
  'mandatory/kcp-system/warden',
  'mandatory/kcp-system/warden',
  'provider/dns',
].map(parseObjectId);

test.each([
  { why: "a Kyma's name beats its Watcher's", text: 'runtime-1', want: ['kyma/kcp-system/runtime-1'] },
  {
    why: 'a kind still finds the Watcher',
    text: 'watcher/runtime-1',
    want: ['watcher/kcp-system/runtime-1'],
  },
  { why: 'a prefix is no name', text: 'runtime', want: [] },
  { why: 'two namespaces are ambiguous', text: 'twin', want: ['kyma/kcp-system/twin', 'kyma/other/twin'] },
  { why: 'unless one is named', text: 'other/twin', want: ['kyma/other/twin'] },
  { why: 'two kinds are ambiguous', text: 'shop', want: ['kyma/kcp-system/shop', 'shoot/garden-a/shop'] },
  { why: 'a rollout goes by module and channel', text: 'keda/fast', want: ['rollout/kcp-system/keda/fast'] },
  { why: 'or by its module', text: 'istio', want: ['rollout/kcp-system/istio/regular'] },
  { why: 'but not by its channel', text: 'fast', want: [] },
  { why: 'an object that is stored twice is one', text: 'warden', want: ['mandatory/kcp-system/warden'] },
  { why: 'a package has no namespace', text: 'dns', want: ['provider/dns'] },
])('$why', ({ text, want }) => expect(candidatesFor(text, refs).map(workflowIdOf)).toEqual(want));

test.each(['', 'Runtime-1', 'a b', 'a,b=c', 'kyma/', '/a', 'kymas/a', 'kyma/a/b/c', '../a'])(
  '"%s" is refused before any request',
  (text) => expect(() => readObjectName(text)).toThrow('Write it in lower case'),
);

test('a full name of a kind that the command does not take is refused', () =>
  expect(() => readObjectName('shoot/a/b', ['kyma'])).toThrow('as kyma/<namespace>/<name>.'));

test('a name is not unique while a kind cannot be read', async () => {
  const list = async ({ kind }) => {
    if (kind === 'Shoot') throw new ApiError(500, 'InternalError', 'etcd is down');
    return kind === 'Kyma' ? [{ metadata: { name: 'shop', namespace: 'kcp-system' } }] : [];
  };
  await expect(resolveShortName({ list }, 'shop')).rejects.toThrow('give its full name: etcd is down');
  expect(await resolveShortName({ list }, 'shop', ['kyma'])).toMatchObject({ kind: 'kyma', name: 'shop' });
});
