import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { createAuthority, issue } from '../../../../../src/lib/pki/index.js';
import { createHandler } from '../../../../../src/operations/watcher/listener/handler.js';
import { createListenerMetrics } from '../../../../../src/operations/watcher/listener/metrics.js';
import { kymaRoutes } from '../../../../../src/operations/watcher/listener/routes.js';
import { startListener } from '../../../../../src/operations/watcher/listener/server.js';

const log = pino({ enabled: false });
const [v1, v2] = ['/v1/lifecycle-manager/event', '/v2/lifecycle-manager/event'];
const authority = await createAuthority({ commonName: 'ca', lifetimeMs: 3_600_000 });
const forwarded = async (names) =>
  `Hash=ab;Cert="${encodeURIComponent((await issue(authority, { ...names, lifetimeMs: 3_600_000 })).certificate)}"`;
const fromA = await forwarded({ commonName: 'id-a', dnsNames: ['a.test'] });

const kyma = (name, id, domain) => ({
  metadata: {
    name,
    namespace: 'kcp-system',
    labels: { 'kyma-project.io/runtime-id': id },
    annotations: { 'skr-domain': domain },
  },
});
const fleet = [
  kyma('a', 'id-a', 'a.test'),
  kyma('b', 'id-b', '10.0.0.1'),
  kyma('c', 'twice'),
  kyma('d', 'twice'),
];
const kymas = {
  all: () => fleet,
  get: (name, namespace) =>
    fleet.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace),
};
const about = (Name) => JSON.stringify({ owner: { Namespace: 'kcp-system', Name } });

async function listen(pinDomains = true) {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const [registry, accepted] = [new Registry(), []];
  const handler = createHandler({
    routes: kymaRoutes({ kymas, pinDomains }),
    accept: ({ metadata }) => accepted.push(metadata.name),
    metrics: createListenerMetrics(registry),
    log,
  });
  const options = { address: { host: '127.0.0.1', port: 0 }, signal: stopping.signal, log };
  const { port } = (await startListener(handler, options)).address();

  const open = ({ path = v2, method = 'POST', sender = fromA } = {}) =>
    request({
      host: '127.0.0.1',
      port,
      path,
      method,
      agent: false,
      headers: sender ? { 'x-forwarded-client-cert': sender } : {},
    });
  async function send({ body = '{}', streamed, ...given } = {}) {
    const outgoing = open(given);
    if (streamed) outgoing.write(body);
    const [response] = await once(outgoing.end(streamed ? undefined : body), 'response');
    return { status: response.statusCode, body: await text(response) };
  }
  return {
    send,
    open,
    accepted,
    registry,
    restart: () => startListener(handler, { ...options, address: { host: '127.0.0.1', port } }),
  };
}

const manyNames = Array.from({ length: 100 }, (_, index) => `n${index}.test`);

test.each([
  { why: 'v2 goes by the common name, whatever the body says', body: about('b'), status: 200, to: 'a' },
  { why: 'a query is no part of the path', path: `${v2}?x=1`, status: 200, to: 'a' },
  { why: 'another path, checked first', path: '/v2/other/event', method: 'PUT', status: 404 },
  {
    why: 'a declared size over the limit, checked next',
    body: '{}'.padEnd(16_385),
    method: 'PUT',
    status: 413,
  },
  { why: 'exactly the limit', body: '{}'.padEnd(16_384), status: 200, to: 'a' },
  { why: 'another method', method: 'PUT', body: 'x', status: 405 },
  { why: 'a stream over the limit', body: '{}'.padEnd(16_385), streamed: true, status: 500 },
  { why: 'not JSON, checked before the sender', body: 'private', sender: null, status: 500 },
  { why: 'JSON of another shape', body: '{"watched":{"Name":1}}', status: 500 },
  { why: 'no header', sender: null, status: 401 },
  { why: 'a header without a certificate', sender: 'Cert="x"', status: 401 },
  { why: "a header over Node's usual limit", sender: `${fromA};`.padEnd(30_000, 'x'), status: 200, to: 'a' },
  { why: "a header over the protocol's", sender: `${fromA};`.padEnd(40_000, 'x'), status: 401 },
  { why: 'only the first header line counts', sender: ['Hash=ab', fromA], status: 401 },
  { why: 'no common name', sender: await forwarded({ dnsNames: ['a.test'] }), status: 400 },
  { why: 'an unknown runtime', sender: await forwarded({ commonName: 'nobody' }), status: 200 },
  { why: 'a runtime ID used twice', sender: await forwarded({ commonName: 'twice' }), status: 200 },
  { why: 'v1 goes by the owner', path: v1, body: about('a'), status: 200, to: 'a' },
  {
    why: 'v1 keys in any case',
    path: v1,
    body: '{"OWNER":{"namespace":"kcp-system","NAME":"a"},"x":1}',
    status: 200,
    to: 'a',
  },
  {
    why: 'v1 pinned to an IP address',
    path: v1,
    body: about('b'),
    sender: await forwarded({ ips: ['10.0.0.1'] }),
    status: 200,
    to: 'b',
  },
  { why: "v1 about another runtime's Kyma", path: v1, body: about('b'), status: 401 },
  { why: 'v1 about a Kyma with no domain', path: v1, body: about('c'), status: 401 },
  { why: 'v1 about no Kyma', path: v1, status: 401 },
  { why: 'v1 with no header', path: v1, body: about('a'), sender: null, status: 401 },
  {
    why: 'v1 with 101 names',
    path: v1,
    body: about('a'),
    sender: await forwarded({ dnsNames: ['a.test', ...manyNames] }),
    status: 401,
  },
  { why: 'v1 without pinning', pin: false, path: v1, body: about('b'), sender: null, status: 200, to: 'b' },
  { why: 'v1 without pinning, about no Kyma', pin: false, path: v1, body: about('z'), status: 200 },
])('$status: $why', async ({ why: _, pin, status, to, ...given }) => {
  const { send, accepted } = await listen(pin);
  const answer = await send(given);
  expect({ status: answer.status, accepted }).toEqual({ status, accepted: to ? [to] : [] });
  expect(answer.body === '').toBe(status === 200);
  expect(answer.body).not.toContain('private');
});

test('the metrics count requests, errors, sizes and failed verifications', async () => {
  const { send, registry } = await listen();
  for (const given of [{}, { body: ' '.repeat(20_000) }, { path: v1, body: about('b') }]) await send(given);
  expect((await registry.metrics()).split('\n')).toEqual(
    expect.arrayContaining([
      'watcher_listener_requests_total{server_name="listener"} 2',
      'watcher_listener_request_errors_total{server_name="listener"} 2',
      'watcher_listener_exceeding_size_limit_requests_total{server_name="listener"} 1',
      `watcher_listener_failed_verification_requests_total{server_name="listener",request_uri_label="${v1}"} 1`,
      expect.stringMatching(/^watcher_listener_request_duration\{server_name="listener"\} \d/),
    ]),
  );
});

test('a request counts as in flight until its sender hangs up', async () => {
  const { open, registry, accepted } = await listen();
  const inFlight = () => registry.getSingleMetricAsString('watcher_listener_inflight_requests');
  const outgoing = open().on('error', () => {});
  outgoing.write('{');
  await expect.poll(inFlight, { timeout: 30_000 }).toMatch(/ 1$/);
  outgoing.destroy();
  await expect.poll(inFlight, { timeout: 30_000 }).toMatch(/ 0$/);
  expect(accepted).toEqual([]);
});

test('a taken port is named', async () => {
  await expect((await listen()).restart()).rejects.toThrow(
    /listener cannot start.*EADDRINUSE.*127\.0\.0\.1:\d+/,
  );
});
