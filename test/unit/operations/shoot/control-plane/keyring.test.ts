import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  configurationFile,
  encryptedResourcesOf,
  encryptionKeyOf,
  filesOf,
  firstKeyring,
  isSame,
  keyringIn,
  merged,
  mixedResourcesOf,
  narrowed,
  newestKeyOf,
  reading,
  writing,
} from '../../../../../src/operations/shoot/rules/control-plane/keyring.js';

const resources = ['secrets', 'configmaps', 'widgets.example.com'];
const keyAt = (epoch) => encryptionKeyOf(epoch, `secret-${epoch}`);
const stored = (keyring) => keyringIn((file) => filesOf(keyring)[file]);

/** The forms that an API server with this keyring reads. It writes the first. */
function formsOf(keyring, resource) {
  const entry = JSON.parse(filesOf(keyring)[configurationFile]).resources.find((each) =>
    each.resources.includes(resource),
  );
  return (
    entry?.providers.flatMap(({ aescbc }) => aescbc?.keys.map(({ name }) => name) ?? 'plain') ?? ['plain']
  );
}

test('every pod reads every stored object, however wishes, restores and rollouts interleave', () => {
  const events = fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(['advance'], ['rolled out']) },
    fc.constantFrom(['rotate'], ['snapshot'], ['restore']),
    fc.tuple(fc.constant('encrypt'), fc.subarray(resources.slice(1))),
  );
  const property = fc.property(fc.array(events, { maxLength: 40, size: 'max' }), (history) => {
    let [epoch, wanted] = [0, ['secrets']];
    let keyring = firstKeyring({ resources: wanted, key: keyAt(epoch) });
    let pods = [keyring];
    let etcd = new Map(resources.map((resource) => [resource, [formsOf(keyring, resource)[0]]]));
    let snapshot = { keyring, etcd };
    const deploy = (next) => {
      if (!isSame(next, keyring)) pods.push((keyring = stored(next)));
    };
    const ending = [1, 2, 3, 4].flatMap(() => [['rolled out'], ['advance']]);
    for (const [event, listed] of [...history, ...ending]) {
      if (event === 'rolled out') pods = [keyring];
      if (event === 'encrypt') wanted = ['secrets', ...listed];
      if (event === 'snapshot') snapshot = { keyring, etcd };
      if (event === 'restore') {
        keyring = stored(merged(keyring, snapshot.keyring));
        [pods, etcd] = [[keyring], snapshot.etcd];
      }
      const goal = { resources: wanted, key: event === 'rotate' ? keyAt(++epoch) : newestKeyOf(keyring) };
      deploy(reading(keyring, goal));
      if (event === 'advance' && pods.length === 1) deploy(writing(keyring, goal));
      if (event === 'advance' && pods.length === 1) {
        etcd = new Map([...etcd, ...mixedResourcesOf(keyring).map((resource) => [resource, []])]);
        deploy(narrowed(keyring, { keepKeys: false }));
      }
      const written = (resource) => pods.map((pod) => formsOf(pod, resource)[0]);
      etcd = new Map(resources.map((each) => [each, [...new Set([...etcd.get(each), ...written(each)])]]));
      for (const [resource, forms] of etcd)
        for (const pod of pods) expect(formsOf(pod, resource)).toEqual(expect.arrayContaining(forms));
    }
    for (const resource of resources)
      expect(etcd.get(resource)).toEqual([wanted.includes(resource) ? keyAt(epoch).name : 'plain']);
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('a configuration with one key named key1 is left as it is', () => {
  const key = { name: 'key1', secret: 'first' };
  const providers = [{ aescbc: { keys: [key] } }, { identity: {} }];
  const files = {
    [configurationFile]: JSON.stringify({ resources: [{ resources: ['secrets'], providers }] }),
  };
  const keyring = keyringIn((file) => files[file]);
  const goal = { resources: ['secrets'], key: newestKeyOf(keyring) };
  expect(isSame(keyring, writing(reading(keyring, goal), goal))).toBe(true);
  expect(mixedResourcesOf(keyring)).toEqual([]);
  expect(newestKeyOf(reading(keyring, { ...goal, key: keyAt(1_800_000_000) }))).toEqual(keyAt(1_800_000_000));
});

test('a damaged configuration is refused without being quoted', () => {
  expect(() => keyringIn(() => '{"secret": hush')).toThrow(/^(?!.*hush).*not as Pawl wrote it/);
});

test('names that would stop the API server are left out', () => {
  const listed = [
    '*.*',
    'configmaps',
    'Pods',
    'secrets',
    'configmaps',
    'events.events.k8s.io',
    'apiserveripinfo',
  ];
  const spec = { kubernetes: { kubeAPIServer: { encryptionConfig: { resources: listed } } } };
  expect(encryptedResourcesOf({ spec })).toEqual(['configmaps']);
});
