import { describe, expect, test } from 'vitest';
import { accessFromText } from '../../../../src/lib/kube/access.js';
import { deleteInWaves, checkAll } from '../../../../src/lib/kube/apply/index.js';
import { connect } from '../../../../src/lib/kube/client.js';
import { RateLimit } from '../../../../src/lib/kube/http/rate-limit.js';
import { scrub } from '../../../../src/lib/kube/http/replies.js';
import { eventually } from '../../../support/eventually.js';
import {
  clientOf,
  closedAfterTest,
  ConfigMap,
  configMap,
  failureOf,
  json,
  kubeconfig,
  standInServer,
  status,
} from '../../../support/stand-in-server.js';

const one = configMap('one');
const widget = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'one' } };
const asTest = { manager: 'test' };
const soon = { intervalMs: 10 };

describe('connections', () => {
  test('1,000 requests at once open a bounded number of them, and discover once', async () => {
    const { client, seen } = await clientOf((_, response) => json(response, one), {
      connections: 8,
      timeoutMs: 50_000,
    });
    await Promise.all(Array.from({ length: 1000 }, () => client.get(one)));
    expect(seen.paths).toHaveLength(1000);
    expect(seen.sockets.length).toBeLessThanOrEqual(8);
    expect(seen.discoveries).toBe(1);
  });

  test('a read on a socket that the server dropped is sent again, but a write is not', async () => {
    let drop = false;
    const { client, seen } = await clientOf((request, response) => {
      if (drop) request.socket.destroy();
      else json(response, one);
      drop = false;
    });
    drop = true;
    expect(await client.get(one)).toEqual(one);
    drop = true;
    expect(await failureOf(client.create(one, asTest))).toMatchObject({ errorClass: 'Unreachable' });
    expect(seen.paths).toHaveLength(3);
  });

  test('a refused connection is Unreachable, and no refusal of an object', async () => {
    const { client, stop, port } = await clientOf(() => {});
    stop();
    const error = await failureOf(checkAll(client, [one], asTest));
    expect(error.errorClass).toBe('Unreachable');
    expect(error.message).toContain(`ECONNREFUSED 127.0.0.1:${port}`);
  });

  test('a path prefix is kept and names are escaped', async () => {
    const { url, seen } = await standInServer((_, response) => json(response, one));
    const client = closedAfterTest(connect(accessFromText(kubeconfig({ server: `${url}/clusters/a/` }))));
    await client.get(configMap('a b?c#d'));
    expect(seen.paths).toEqual(['/clusters/a/api/v1/namespaces/default/configmaps/a%20b%3Fc%23d']);
  });

  test('a name or label that would address something else is never sent', async () => {
    const { client, seen } = await clientOf((_, response) => json(response, one));
    for (const name of ['', '.', '..', 'one/status', 'one%2Fstatus']) {
      expect(await failureOf(client.delete(configMap(name)))).toMatchObject({ errorClass: 'Rejected' });
    }
    const selector = { labels: { app: 'a,other!=b' } };
    expect(await failureOf(client.list(ConfigMap, selector))).toMatchObject({ errorClass: 'Rejected' });
    expect(seen.paths).toEqual([]);
  });
});

describe('deadlines and limits', () => {
  test.each([
    { why: 'no answer', handler: () => {} },
    { why: 'a body that never ends', handler: (_, response) => response.writeHead(200).write('{') },
  ])('$why is Unreachable, for queued requests too', async ({ handler }) => {
    const { client, seen } = await clientOf(handler, { timeoutMs: 300, connections: 1 });
    const errors = await Promise.all(
      Array.from({ length: 500 }, () => failureOf(client.request({ path: '/x' }))),
    );
    expect(new Set(errors.map((error) => error.errorClass))).toEqual(new Set(['Unreachable']));
    expect(seen.paths.length).toBeLessThan(500);
  });

  test('an answer over the size limit is refused', async () => {
    const { client } = await clientOf((_, response) => json(response, 'x'.repeat(5000)), {
      maxResponseBytes: 1000,
    });
    expect(await failureOf(client.get(one))).toMatchObject({ errorClass: 'LimitExceeded' });
  });

  test('a 429 is tried again after Retry-After', async () => {
    const times: number[] = [];
    const { client } = await clientOf((_, response) =>
      times.push(Date.now()) === 1
        ? json(response, status(429), 429, { 'retry-after': '1' })
        : json(response, one),
    );
    expect(await client.apply(one, asTest)).toEqual(one);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(990);
  });

  test('a read waits for a cache that is behind, and a write that timed out is not repeated', async () => {
    let requests = 0;
    const { client } = await clientOf((_, response) =>
      ++requests === 2 ? json(response, one) : json(response, status(504), 504, { 'retry-after': '0' }),
    );
    expect(await client.get(one)).toEqual(one);
    expect(await failureOf(client.apply(one, asTest))).toMatchObject({ status: 504 });
    expect(requests).toBe(3);
  });

  test.each([
    { why: 'that never stops', retryAfter: '0', requests: 6 },
    { why: 'that asks for longer than the deadline', retryAfter: '3600', requests: 1 },
  ])('a 429 $why ends as Throttled', async ({ retryAfter, requests }) => {
    const { client, seen } = await clientOf((_, response) =>
      json(response, status(429), 429, { 'retry-after': retryAfter }),
    );
    expect(await failureOf(client.get(one))).toMatchObject({ errorClass: 'Throttled' });
    expect(seen.paths).toHaveLength(requests);
  });

  test('the rate limit lets a burst through, then spaces out the rest', () => {
    const limit = new RateLimit(10, 2);
    expect([1, 2, 3, 4, 5].map(() => limit.reserve(250, 0))).toEqual([0, 0, 100, 200, undefined]);
    expect(limit.reserve(0, 300)).toBe(0);
  });

  test('a request that the rate limit would hold past its deadline is Throttled', async () => {
    const { client } = await clientOf((_, response) => json(response, one), { qps: 0.001, burst: 1 });
    await client.request({ path: '/x' });
    expect(await failureOf(client.request({ path: '/x' }))).toMatchObject({ errorClass: 'Throttled' });
  });

  test('cancelling ends reads and queued writes, while a write under way runs to its answer', async () => {
    const cancel = new AbortController();
    const held = new Map();
    const { client } = await clientOf((request, response) => held.set(request.method, response), {
      signal: () => cancel.signal,
      connections: 2,
    });
    const reading = failureOf(client.get(one));
    const writing = client.apply(one, asTest);
    await eventually(() => expect(held.size).toBe(2), soon);
    const queued = failureOf(client.request({ method: 'POST', path: '/x', body: {} }));
    const reason = new Error('cancelled');
    cancel.abort(reason);
    expect(await Promise.all([reading, queued, failureOf(client.get(one))])).toEqual([
      reason,
      reason,
      reason,
    ]);
    json(held.get('PATCH'), one);
    expect(await writing).toEqual(one);
    expect(held.has('POST')).toBe(false);
  });
});

describe('doubt is never absence', () => {
  const groups = {
    kind: 'APIGroupList',
    groups: [{ name: 'example.com', versions: [{ groupVersion: 'example.com/v1' }] }],
  };
  const bare404 = (response) => response.writeHead(404).end('404 page not found\n');

  test.each([
    { why: "a proxy's 404 for an object", id: one, handler: (_, response) => bare404(response) },
    { why: "a proxy's 404 for discovery", id: widget, handler: (_, response) => bare404(response) },
    { why: 'a 503 from discovery', id: widget, handler: (_, response) => json(response, status(503), 503) },
    { why: 'a login page', id: one, handler: (_, response) => response.end('<html>') },
    { why: 'other JSON in place of discovery', id: widget, handler: (_, response) => json(response, {}) },
    {
      why: 'a 404 for a listed group from a server that is still starting',
      id: widget,
      handler: (_, response, { pathname }) => {
        if (pathname === '/apis') return json(response, groups);
        return response.writeHead(pathname === '/readyz' ? 500 : 404, { 'audit-id': '1' }).end();
      },
    },
  ])('$why is an error', async ({ id, handler }) => {
    const { client } = await clientOf(handler);
    const errors = await Promise.all(
      [client.get(id), client.delete(id), deleteInWaves(client, [id])].map(failureOf),
    );
    expect(errors.map((error) => error.errorClass)).toEqual(['ServerError', 'ServerError', 'ServerError']);
  });

  test.each([
    { name: 'example.com', outcome: 'ServerError' },
    { name: 'metrics.k8s.io', outcome: 'found' },
  ])('the search for all kinds while $name is down: $outcome', async ({ name, outcome }) => {
    const listed = { ...groups, groups: [{ name, versions: [{ groupVersion: `${name}/v1` }] }] };
    const { client } = await clientOf((_, response, { pathname }) =>
      pathname === '/apis' ? json(response, listed) : json(response, status(503), 503),
    );
    expect(
      await client.discoverAll().then(
        () => 'found',
        (error) => error.errorClass,
      ),
    ).toBe(outcome);
  });
});

test('a list whose continue token expires starts again, without duplicates', async () => {
  let expired = false;
  const { client } = await clientOf((_, response, url) => {
    if (!url.searchParams.has('continue'))
      return json(response, { metadata: { continue: 'next' }, items: [one] });
    if (expired) return json(response, { metadata: {}, items: [configMap('two')] });
    expired = true;
    json(response, status(410), 410);
  });
  expect(await client.list(ConfigMap)).toEqual([one, configMap('two')]);
});

describe('error messages', () => {
  test.each([
    {
      why: 'an echoed patch',
      text: String.raw`patch: Invalid value: "{\"data\":{\"a\":\"hunter2\"}}": bad type`,
    },
    {
      why: 'a Go struct',
      text: 'Invalid value: core.PodSpec{Env:[]core.EnvVar{{Value:"hunter2}"}}}: bad type',
    },
    { why: 'a Go map', text: 'got map[a:[1] b:hunter2]: bad type' },
    { why: 'a JSON list', text: 'spec.args: Invalid value: ["--password", "hunter2"]: bad type' },
    { why: 'a diff', text: 'bad type\n@@ -1,2 +1,2 @@\n-  "value": "hunter2"' },
    { why: 'a long value', text: `Invalid value: "hunter2${'x'.repeat(300)}": bad type` },
  ])('leave out $why and keep the cause', ({ text }) => {
    expect(scrub(text)).not.toContain('hunter2');
    expect(scrub(text)).toContain('bad type');
  });

  test('keep field paths, short values and patterns', () => {
    const text = `spec.ports[0].name: Invalid value: "A_B": must match '[a-z]{1,63}'`;
    expect(scrub(text)).toBe(text);
  });

  test("lead with the object, are bounded, and hide a Secret's values in any spelling", async () => {
    const encoded = Buffer.from('hunter2').toString('base64');
    const message = `denied: hunter2, ${encoded} and 1234 are weak. ${'Sorry. '.repeat(5000)}`;
    const { client } = await clientOf((_, response) => json(response, status(400, { message }), 400));
    const secret = { ...one, kind: 'Secret', data: { password: encoded }, stringData: { pin: '1234' } };
    const error = await failureOf(client.apply(secret, asTest));
    expect(error.message).toMatch(
      /^Secret default\/one: denied: \[redacted\], \[redacted\] and \[redacted\] are/,
    );
    expect(error.message.length).toBeLessThan(800);
  });
});
