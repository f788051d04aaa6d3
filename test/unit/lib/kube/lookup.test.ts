import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { accessFromText } from '../../../../src/lib/kube/access.js';
import { connect } from '../../../../src/lib/kube/client.js';
import { Transport } from '../../../../src/lib/oci/transport.js';
import { createLookup } from '../../../../src/lib/lookup.js';
import { eventually } from '../../../support/eventually.js';
import {
  closedAfterTest,
  failureOf,
  json,
  kubeconfig,
  standInServer,
} from '../../../support/stand-in-server.js';

vi.stubEnv('NO_PROXY', '*');

const soon = { intervalMs: 10 };
const [typeA, serverFailure, noSuchName] = [1, 2, 3];

function questionIn(query: Buffer) {
  const labels = [];
  let at = 12;
  for (; query[at] > 0; at += query[at] + 1)
    labels.push(query.toString('latin1', at + 1, at + 1 + query[at]));
  return { name: labels.join('.').toLowerCase(), type: query.readUInt16BE(at + 1), end: at + 5 };
}

/** A name server on loopback. `zone` gives a name's IPv4 address, an error's code, or 'hang'. */
async function namesOf(zone, { hosts = '', resolvConf = '', ttl = 60 } = {}) {
  const asked = [];
  const socket = createSocket('udp4', (query, { port, address }) => {
    const { name, type, end } = questionIn(query);
    if (type === typeA) asked.push(name);
    const answer = zone(name, type) ?? noSuchName;
    if (answer === 'hang') return;
    const hasRecord = typeof answer === 'string' && type === typeA;
    const code = typeof answer === 'number' ? answer : 0;
    const header = [query[0], query[1], 0x81, 0x80 | code, 0, 1, 0, Number(hasRecord), 0, 0, 0, 0];
    const record = hasRecord ? [0xc0, 12, 0, typeA, 0, 1, 0, 0, 0, ttl, 0, 4, ...answer.split('.')] : [];
    socket.send(Buffer.from([...header, ...query.subarray(12, end), ...record]), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  const dir = await mkdtemp(join(tmpdir(), 'pawl-names-'));
  onTestFinished(() => (socket.close(), rm(dir, { recursive: true })));
  const files = { hostsFile: join(dir, 'hosts'), resolvConf: join(dir, 'resolv.conf') };
  await writeFile(files.hostsFile, hosts);
  await writeFile(files.resolvConf, resolvConf);
  const lookup = createLookup({ ...files, servers: [`127.0.0.1:${socket.address().port}`] });
  const addressesOf = async (name) =>
    (await promisify(lookup)(name, { all: true })).map(({ address }) => address);
  return { lookup, addressesOf, asked };
}

const direct = { httpProxy: '', httpsProxy: '', noProxy: '*' };
const pull = (options, url) =>
  new Transport(options).send({ url: new URL(url), what: 'a blob', limitBytes: 100 });

test('names that hang stall no other cluster or registry', async () => {
  const { port } = await standInServer((_, response) => json(response, 'alive'));
  const { lookup, asked } = await namesOf((name) => (name.startsWith('hung') ? 'hang' : '127.0.0.1'));
  const ask = (name) => {
    const access = accessFromText(kubeconfig({ server: `http://${name}:${port}` }));
    return connect(access, { lookup, timeoutMs: 3000 }).request({ path: '/version' });
  };
  let failed = 0;
  const hung = Array.from({ length: 20 }, (_, index) => [
    ask(`hung-${index}.test`),
    pull({ lookup, proxy: direct, silenceMs: 3000 }, `http://hung-registry-${index}.test:${port}`),
  ])
    .flat()
    .map((call) => failureOf(call).finally(() => failed++));
  await eventually(() => expect(new Set(asked).size).toBe(40), soon);

  expect(await ask('healthy.test')).toBe('alive');
  expect(await pull({ lookup, proxy: direct }, `http://registry.test:${port}`)).toMatchObject({
    status: 200,
  });
  expect(failed).toBe(0);
  const classes = (await Promise.all(hung)).map(({ errorClass }) => errorClass);
  expect(new Set(classes)).toEqual(new Set(['Unreachable', 'RegistryUnreachable']));
});

test("a proxy's name is looked up in the same way", async () => {
  const proxy = await standInServer(() => {});
  const tunnels = [];
  proxy.server.on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  const { lookup } = await namesOf((name) => (name === 'proxy.test' ? '127.0.0.1' : undefined));
  const url = `http://proxy.test:${proxy.port}`;
  const access = accessFromText(kubeconfig({ server: 'https://api.test', 'proxy-url': url }));
  await failureOf(closedAfterTest(connect(access, { lookup })).request({ path: '/version' }));
  await failureOf(pull({ lookup, proxy: { httpsProxy: url, noProxy: '' } }, 'https://registry.test'));
  expect(tunnels).toEqual(['api.test:443', 'registry.test:443']);
});

test('the hosts file comes first, and localhost needs no entry', async () => {
  const hosts = '# 127.0.0.9 api\n127.0.0.2\tother API # note\r\n::1 api\nbroken api\n';
  const { addressesOf, asked } = await namesOf(() => '127.0.0.3', { hosts });
  expect(await addressesOf('Api')).toEqual(['127.0.0.2', '::1']);
  expect(await addressesOf('localhost')).toEqual(['127.0.0.1', '::1']);
  expect(asked).toEqual([]);
});

test('a name below localhost is loopback only if DNS does not know it', async () => {
  const { addressesOf } = await namesOf((name) =>
    name === 'k3d-registry.localhost' ? '127.0.0.4' : undefined,
  );
  expect(await addressesOf('k3d-registry.localhost')).toEqual(['127.0.0.4']);
  expect(await addressesOf('other.localhost')).toEqual(['127.0.0.1', '::1']);
});

const inPod = 'search ns.svc.cluster.test svc.cluster.test\nnameserver 127.0.0.1\noptions ndots:5\n';

test.each([
  ['db.other', inPod, ['db.other.ns.svc.cluster.test', 'db.other.svc.cluster.test']],
  ['api.test', inPod, ['api.test.ns.svc.cluster.test', 'api.test.svc.cluster.test', 'api.test']],
  ['api.test.', inPod, ['api.test']],
  ['a.b.c.d.e.test', inPod, ['a.b.c.d.e.test']],
  ['api.corp', 'search old.test\ndomain new.test', ['api.corp', 'api.corp.new.test']],
  ['api', 'search . corp.test', ['api.corp.test']],
])('%s, with %j, is asked for as %j', async (name, resolvConf, questions) => {
  const zone = (each) => (each === questions.at(-1) ? '127.0.0.2' : undefined);
  const { addressesOf, asked } = await namesOf(zone, { resolvConf });
  expect(await addressesOf(name)).toEqual(['127.0.0.2']);
  expect(asked).toEqual(questions);
});

test('a server that ignores questions for IPv6 still gives an address', async () => {
  const { addressesOf } = await namesOf((_, type) => (type === typeA ? '127.0.0.2' : 'hang'));
  expect(await addressesOf('api.test')).toEqual(['127.0.0.2']);
});

test('callers share an answer, and a failure is named and not kept', async () => {
  let answer;
  const { addressesOf, asked } = await namesOf(() => answer);
  expect(await failureOf(addressesOf('api.test'))).toMatchObject({ code: 'ENOTFOUND' });
  answer = serverFailure;
  expect((await failureOf(addressesOf('api.test'))).message).toBe('cannot look up api.test: ESERVFAIL');
  [answer, asked.length] = ['127.0.0.2', 0];
  await Promise.all([addressesOf('api.test'), addressesOf('api.test')]);
  expect([await addressesOf('api.test'), asked]).toEqual([['127.0.0.2'], ['api.test']]);
});

test('an answer is kept no longer than its TTL', async () => {
  let answer = '127.0.0.2';
  const { addressesOf } = await namesOf(() => answer, { ttl: 0 });
  await addressesOf('api.test');
  answer = '127.0.0.3';
  await expect.poll(() => addressesOf('api.test'), { timeout: 10_000 }).toEqual([answer]);
});
