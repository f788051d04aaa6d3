import { expect, test } from 'vitest';
import { eventually } from '../support/eventually.js';
import { clientOf, ConfigMap, configMap, failureOf, json, status } from './stand-in-server.js';

const soon = { intervalMs: 10 };
const object = (name, resourceVersion = '1', uid = name) => configMap(name, { uid, resourceVersion });
const line = (type, body) => `${JSON.stringify({ type, object: body })}\n`;

async function watching({ options = {}, handlers = {} } = {}) {
  const server = {
    items: [object('kept'), object('gone'), object('reborn')],
    streams: [],
    versions: [],
    lists: 0,
  };
  const { client } = await clientOf((_, response, url) => {
    if (!url.searchParams.has('watch')) {
      server.lists += 1;
      return json(response, { metadata: { resourceVersion: '1' }, items: server.items });
    }
    response.writeHead(200).flushHeaders();
    server.streams.push(response);
    server.versions.push(url.searchParams.get('resourceVersion'));
  }, options);
  const events = [];
  const failures = [];
  const stop = new AbortController();
  const watched = client.watch(ConfigMap, {
    signal: stop.signal,
    changed: ({ metadata }, previous) => events.push(`${previous ? 'changed' : 'added'} ${metadata.uid}`),
    deleted: ({ metadata }) => events.push(`deleted ${metadata.uid}`),
    failed: (error) => failures.push(error.message),
    ...handlers,
  });
  await watched.synced;
  await eventually(() => expect(server.streams).not.toEqual([]), soon);
  events.length = 0;
  return { client, server, watched, events, failures, stop };
}

test.each([
  { why: 'silence on an open socket', fault: () => {}, options: { watchSilenceMs: 500 } },
  { why: 'a 410 inside the stream', fault: (stream) => stream.write(line('ERROR', status(410))) },
  { why: 'a broken connection', fault: (stream) => stream.destroy() },
  { why: 'a line that is no event', fault: (stream) => stream.write('<html>\n') },
])('after $why it catches up on exactly what it missed', async ({ fault, options }) => {
  const { server, watched, events, failures } = await watching({ options });
  server.items = [object('kept'), object('reborn', '2', 'reborn-again'), object('new', '3')];
  fault(server.streams[0]);
  await eventually(
    () => expect(events).toEqual(['deleted gone', 'deleted reborn', 'added reborn-again', 'added new']),
    soon,
  );
  expect(watched.all()).toEqual(server.items);
  expect(failures).not.toEqual([]);
});

test('a stream that the server ends resumes from its bookmark, without a new list', async () => {
  const { server, events } = await watching();
  server.streams[0].end(line('BOOKMARK', { metadata: { resourceVersion: '7' } }));
  await eventually(() => expect(server.versions).toEqual(['1', '7']), soon);
  expect([server.lists, events]).toEqual([1, []]);
});

test('an event that is cut inside a character arrives whole', async () => {
  const { client, server, watched } = await watching();
  const bytes = Buffer.from(line('MODIFIED', { ...object('kept', '2'), data: { text: 'é' } }));
  const cut = bytes.indexOf('é') + 1;
  server.streams[0].write(bytes.subarray(0, cut));
  await client.list(ConfigMap);
  server.streams[0].write(bytes.subarray(cut));
  await eventually(() => expect(watched.get('kept', 'default').data).toEqual({ text: 'é' }), soon);
});

test('handlers that throw or reject are reported and do not end it', async () => {
  const changed = () => {
    throw new Error('thrown');
  };
  const { server, watched, failures } = await watching({
    handlers: { changed, deleted: () => Promise.reject(new Error('rejected')) },
  });
  server.streams[0].write(line('DELETED', object('gone', '2')) + line('ADDED', object('new', '3')));
  await eventually(() => expect(watched.get('new', 'default')).toBeDefined(), soon);
  expect(new Set(failures)).toEqual(new Set(['thrown', 'rejected']));
  expect(server.lists).toBe(1);
});

test('open watches leave the connections for requests free', async () => {
  const { client, server, stop } = await watching({ options: { connections: 1 } });
  for (let count = 0; count < 5; count++) client.watch(ConfigMap, { signal: stop.signal });
  await eventually(() => expect(server.streams).toHaveLength(6), soon);
  expect(await client.list(ConfigMap)).toHaveLength(3);

  stop.abort();
  await eventually(() => expect(server.streams.filter((stream) => !stream.destroyed)).toEqual([]), soon);
});

test('a watch that is ended before its first list rejects with the reason', async () => {
  const { client } = await clientOf(() => {}, { timeoutMs: 200 });
  const stop = new AbortController();
  const { synced } = client.watch(ConfigMap, { signal: stop.signal });
  stop.abort(new Error('stopped'));
  expect(await failureOf(synced)).toBe(stop.signal.reason);
});
