import { expect, test } from 'vitest';
import { eventually } from '../../../support/eventually.js';
import { clientOf, ConfigMap, configMap, failureOf, json, status } from '../../../support/stand-in-server.js';

const soon = { intervalMs: 10 };
const object = (name, resourceVersion = '1', uid = name) => configMap(name, { uid, resourceVersion });
const line = (type, body) => `${JSON.stringify({ type, object: body })}\n`;

async function watching({ options = {}, handlers = {} } = {}) {
  const server = {
    items: [object('kept'), object('gone'), object('reborn')],
    streams: [],
    versions: [],
    lists: 0,
    refusals: [],
    times: [],
  };
  const { client } = await clientOf((_, response, url) => {
    if (!url.searchParams.has('watch')) {
      server.lists += 1;
      return json(response, { metadata: { resourceVersion: '1' }, items: server.items });
    }
    server.versions.push(url.searchParams.get('resourceVersion'));
    server.times.push(Date.now());
    if (server.refusals.length > 0) return server.refusals.shift()(response);
    response.writeHead(200).flushHeaders();
    server.streams.push(response);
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

const answer = (code, headers, fields) => (response) => json(response, status(code, fields), code, headers);
const inStream = (code, fields) => (response) => response.end(line('ERROR', status(code, fields)));
const fromProxy = (code, headers) => (response) => response.writeHead(code, headers).end();
const oneSecond = { 'retry-after': '1' };
const tooNew = { message: 'Timeout: Too large resource version: 7, current: 3' };

async function refusedAtBookmark(refusals) {
  const { server } = await watching();
  server.refusals.push(...refusals);
  server.streams[0].end(line('BOOKMARK', { metadata: { resourceVersion: '7' } }));
  await eventually(() => expect(server.streams).toHaveLength(2), soon);
  return server;
}

test.each([
  { why: 'a 429', refusal: answer(429, oneSecond), waitMs: 1000 },
  {
    why: 'a 429 inside the stream',
    refusal: inStream(429, { details: { retryAfterSeconds: 1 } }),
    waitMs: 1000,
  },
  { why: "a proxy's 429", refusal: fromProxy(429), waitMs: 0 },
  { why: "a proxy's 503 that says when to return", refusal: fromProxy(503, oneSecond), waitMs: 1000 },
  { why: 'a 503', refusal: answer(503), waitMs: 0 },
  { why: 'a 500 inside the stream', refusal: inStream(500), waitMs: 0 },
])('after $why it waits as asked, and resumes without a list', async ({ refusal, waitMs }) => {
  const { lists, versions, times } = await refusedAtBookmark([refusal]);
  expect([lists, versions]).toEqual([1, ['1', '7', '7']]);
  expect(times[2] - times[1]).toBeGreaterThanOrEqual(waitMs);
});

test.each([
  { why: 'a 410', refusals: [answer(410)] },
  { why: 'a version that the server has not reached', refusals: [answer(504, oneSecond, tooNew)] },
  { why: 'a proxy that has lost the server', refusals: [fromProxy(502)] },
  { why: 'a 500 that does not pass', refusals: Array(4).fill(inStream(500)) },
])('after $why it lists again', async ({ refusals }) => {
  const { lists, versions } = await refusedAtBookmark(refusals);
  expect([lists, versions]).toEqual([2, ['1', ...refusals.map(() => '7'), '1']]);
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
