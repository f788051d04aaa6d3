import { afterAll, beforeAll, expect, test } from 'vitest';
import { cachedClient, packed } from '../../../src/engine/cache/cached-client.js';
import { WatchCache } from '../../../src/engine/cache/watch-cache.js';
import { ambientAccess } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually, startWorld, type World } from '../../support/index.js';

const namespace = 'default';
const stop = new AbortController();
const maps = { kind: kinds.ConfigMap, namespace, keep: packed, indexLabel: 'team' };
const secrets = { kind: kinds.Secret, namespace, metadataOnly: true };

let world: World;
let cache: WatchCache;
let cached;
let requests = 0;

function put(kind, name, labels, value = 'YQ==') {
  const object = { ...kind, metadata: { name, namespace, labels }, data: { value } };
  return world.controlPlane.client.apply(object, { manager: 'test' });
}
const after = ({ metadata }) => ({ cached: { since: metadata.resourceVersion } });
const seen = (source, { metadata }) =>
  eventually(() => expect(cache.watch(source).isCurrent(metadata.resourceVersion)).toBe(true));
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false, crds: 'none', controllers: false });
  const access = ambientAccess(world.controlPlane.kubeconfigPath);
  cache = new WatchCache(connect(access), stop.signal);
  const live = connect(access, { observe: () => void (requests += 1) });
  await live.discover(kinds.Secret);
  cached = cachedClient(live, cache, [maps, secrets]);
});
afterAll(async () => {
  stop.abort();
  await world?.stop();
});

test('a read that comes before the watch has filled goes to the server', async () => {
  await put(kinds.ConfigMap, 'early');
  expect(await cached.get(idOf(kinds.ConfigMap, 'early', namespace))).toMatchObject({
    data: { value: 'YQ==' },
  });
});

test('a read is never older than the write that it names', async () => {
  for (let round = 0; round < 20; round++) {
    const written = await put(kinds.ConfigMap, 'busy', {}, `${round}`);
    expect((await cached.get(written, after(written))).data.value).toBe(`${round}`);
  }
});

test("a list by label is the server's, in its order, and costs no request", async () => {
  const selector = { namespace, labels: { team: 'red' } };
  await put(kinds.ConfigMap, 'moved', { team: 'red' });
  await cached.list(kinds.ConfigMap, selector);
  for (const name of ['b', 'a-z', 'gone', 'a']) await put(kinds.ConfigMap, name, { team: 'red' });
  await world.controlPlane.client.delete(idOf(kinds.ConfigMap, 'gone', namespace));
  await seen(maps, await put(kinds.ConfigMap, 'moved', { team: 'blue' }));
  const before = requests;
  const listed = namesOf(await cached.list(kinds.ConfigMap, selector));
  expect(requests).toBe(before);
  expect(listed).toEqual(['a', 'a-z', 'b']);
  expect(listed).toEqual(namesOf(await world.controlPlane.client.list(kinds.ConfigMap, selector)));
});

test('of a source that holds only metadata, each version of an object is fetched once', async () => {
  const before = requests;
  for (const value of ['YQ==', 'Yg==']) {
    const written = await put(kinds.Secret, 'key', {}, value);
    await seen(secrets, written);
    for (let read = 0; read < 3; read++) expect((await cached.get(written)).data.value).toBe(value);
  }
  expect(requests - before).toBe(2);
});

test('a later subscriber hears of the objects that the watch has already', async () => {
  const heard = [];
  await cache.watch(maps, { changed: (object) => heard.push(object) }).synced;
  expect(namesOf(heard)).toContain('early');
});

test('while the watch is down a read fails, and does not answer from what is left', async () => {
  await world.controlPlane.stop();
  await eventually(() => expect(cache.watch(maps).isCurrent()).toBe(false));
  await expect(cached.get(idOf(kinds.ConfigMap, 'absent', namespace))).rejects.toMatchObject({
    errorClass: 'Unreachable',
  });
});
