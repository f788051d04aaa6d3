import { mkdtempSync, readFileSync, rmSync, writeFileSync, mkdirSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { accessFromText, ambientAccess } from '../../../../src/lib/kube/access.js';
import { connect } from '../../../../src/lib/kube/client.js';
import { proxyFromEnvironment } from '../../../../src/lib/kube/http/proxy.js';
import { createAuthority, issue } from '../../../../src/lib/pki/index.js';
import {
  closedAfterTest,
  failureOf,
  json,
  kubeconfig,
  standInServer,
  status,
} from '../../../support/stand-in-server.js';

const lifetimeMs = 86_400_000;
const authority = await createAuthority({ commonName: 'ca', lifetimeMs });
const certificateOf = (commonName, names = {}) => issue(authority, { commonName, lifetimeMs, ...names });
const [serving, alice, bob] = await Promise.all([
  certificateOf('server', { ips: ['127.0.0.1'], dnsNames: ['api.test'] }),
  certificateOf('alice'),
  certificateOf('bob'),
]);
const base64 = (text) => Buffer.from(text).toString('base64');
const dir = mkdtempSync(join(tmpdir(), 'pawl-access-'));
afterAll(() => rmSync(dir, { recursive: true }));
afterEach(() => vi.useRealTimers());

function save(name, text) {
  mkdirSync(dirname(join(dir, name)), { recursive: true });
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

const minutesLater = (minutes) => vi.setSystemTime(Date.now() + minutes * 60_000);

/** Answers with whom it takes the caller for, or with 401 if that one is revoked. */
async function whoAmIServer() {
  const revoked = new Set();
  const tls = {
    cert: serving.certificate,
    key: serving.key,
    ca: authority.certificate,
    requestCert: true,
    rejectUnauthorized: false,
  };
  const server = await standInServer((request, response) => {
    const who =
      request.headers.authorization?.replace('Bearer ', '') ??
      (request.socket as TLSSocket).getPeerCertificate().subject?.CN;
    return revoked.has(who) ? json(response, status(401), 401) : json(response, who ?? 'nobody');
  }, tls);
  const cluster = { server: server.url, 'certificate-authority-data': base64(authority.certificate) };
  return { ...server, revoked, cluster };
}

function asker(access) {
  const client = closedAfterTest(connect(access));
  return () => client.request({ path: '/who' });
}
const askerAs = (cluster, user) => asker(accessFromText(kubeconfig(cluster, user), { allowLocal: true }));

describe('authentication', () => {
  test('a fixed token is sent, and not sent again after a 401', async () => {
    const { cluster, revoked, seen } = await whoAmIServer();
    const whoAmI = askerAs(cluster, { token: 'fixed\n' });
    expect(await whoAmI()).toBe('fixed');
    revoked.add('fixed');
    expect(await failureOf(whoAmI)).toMatchObject({ errorClass: 'Unauthorized' });
    expect(seen.paths).toHaveLength(2);
  });

  test('a token file is read again after a minute, and at once after a 401', async () => {
    const { cluster, revoked } = await whoAmIServer();
    const whoAmI = askerAs(cluster, { tokenFile: save('token', 'first\n') });
    expect(await whoAmI()).toBe('first');
    save('token', 'second');
    minutesLater(2);
    expect(await whoAmI()).toBe('second');
    save('token', 'third');
    revoked.add('second');
    expect(await whoAmI()).toBe('third');
  });

  test('a client certificate is presented from data, or from files that rotate', async () => {
    const { cluster, revoked } = await whoAmIServer();
    const inline = { 'client-certificate-data': base64(bob.certificate), 'client-key-data': base64(bob.key) };
    expect(await askerAs(cluster, inline)()).toBe('bob');

    const files = (pair) => ({
      'client-certificate': save('tls.crt', pair.certificate),
      'client-key': save('tls.key', pair.key),
    });
    const whoAmI = askerAs(cluster, files(alice));
    expect(await whoAmI()).toBe('alice');
    files(bob);
    revoked.add('alice');
    expect(await whoAmI()).toBe('bob');
  });

  test('an exec plugin runs once for many callers, then when it expires, then after a 401', async () => {
    const { cluster, revoked } = await whoAmIServer();
    const prints = (fields) => save('credential.json', JSON.stringify({ status: fields }));
    const script = 'echo "$KUBERNETES_EXEC_INFO" >> "$DIR/runs"; cat "$DIR/credential.json"';
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: 'sh',
      args: ['-c', script],
      env: [{ name: 'DIR', value: dir }],
    };
    const whoAmI = askerAs(cluster, { exec });

    prints({ token: 'first', expirationTimestamp: new Date(Date.now() + 600_000).toISOString() });
    expect(await Promise.all([whoAmI(), whoAmI(), whoAmI()])).toEqual(['first', 'first', 'first']);
    prints({ token: 'second' });
    expect(await whoAmI()).toBe('first');
    minutesLater(11);
    expect(await whoAmI()).toBe('second');
    prints({ clientCertificateData: alice.certificate, clientKeyData: alice.key });
    revoked.add('second');
    expect(await whoAmI()).toBe('alice');

    const runs = readFileSync(join(dir, 'runs'), 'utf8').trim().split('\n');
    expect(runs).toHaveLength(3);
    expect(JSON.parse(runs[0])).toEqual({
      apiVersion: exec.apiVersion,
      kind: 'ExecCredential',
      spec: { interactive: false },
    });
  });

  test.each(['echo hunter2', 'echo hunter2 >&2; exit 3'])(
    'a plugin that does `%s` is not quoted',
    async (script) => {
      const { cluster } = await whoAmIServer();
      const error = await failureOf(askerAs(cluster, { exec: { command: 'sh', args: ['-c', script] } }));
      expect(error.errorClass).toBe('Unauthorized');
      expect(error.message).not.toContain('hunter2');
    },
  );

  test("in a pod, the service account's rotating token and its namespace are used", async () => {
    const { port } = await whoAmIServer();
    save('account/ca.crt', authority.certificate);
    save('account/namespace', 'kcp-system');
    const serviceAccountDirectory = dirname(save('account/token', 'first'));
    const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port), HOME: dir };
    const access = ambientAccess(undefined, { env, serviceAccountDirectory });
    const whoAmI = asker(access);
    expect([access.namespace, await whoAmI()]).toEqual(['kcp-system', 'first']);
    save('account/token', 'second');
    minutesLater(2);
    expect(await whoAmI()).toBe('second');
  });
});

describe('reaching the server', () => {
  test('its certificate is checked against the authority and tls-server-name', async () => {
    const { cluster, url } = await whoAmIServer();
    expect(await askerAs({ ...cluster, 'tls-server-name': 'api.test' }, {})()).toBe('nobody');
    expect(await askerAs({ server: url, 'insecure-skip-tls-verify': true }, {})()).toBe('nobody');
    for (const wrong of [{ ...cluster, 'tls-server-name': 'other.test' }, { server: url }]) {
      const error = await failureOf(askerAs(wrong, {}));
      expect([error.errorClass, error.message]).toEqual([
        'Unreachable',
        expect.stringContaining('certificate'),
      ]);
    }
  });

  test('proxy-url tunnels the connection, client certificate included', async () => {
    const { cluster, port } = await whoAmIServer();
    const proxy = await standInServer(() => {});
    const tunnels = [];
    proxy.server.on('connect', (request, socket) => {
      tunnels.push(request.url);
      const target = net.connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
      socket
        .on('error', () => {})
        .pipe(target.on('error', () => {}))
        .pipe(socket);
    });
    const user = { 'client-certificate-data': base64(bob.certificate), 'client-key-data': base64(bob.key) };
    expect(await askerAs({ ...cluster, 'proxy-url': proxy.url, 'tls-server-name': 'api.test' }, user)()).toBe(
      'bob',
    );
    expect(tunnels).toEqual([`127.0.0.1:${port}`]);
  });

  test.each([
    { server: 'api.shoot.test', noProxy: '', proxied: true },
    { server: 'api.shoot.test', noProxy: 'other.test, shoot.test', proxied: false },
    { server: 'api.offshoot.test', noProxy: 'shoot.test', proxied: true },
    { server: 'shoot.test', noProxy: '.shoot.test', proxied: true },
    { server: 'shoot.test:6443', noProxy: 'shoot.test:443', proxied: true },
    { server: '192.0.2.1', noProxy: '192.0.2.0/24', proxied: false },
    { server: '[2001:db8::1]', noProxy: '192.0.2.0/24,2001:db8::/32', proxied: false },
    { server: 'shoot.test', noProxy: '*', proxied: false },
    { server: '127.77.0.1', noProxy: '', proxied: false },
  ])('with NO_PROXY=$noProxy, $server is proxied: $proxied', ({ server, noProxy, proxied }) => {
    const chosen = proxyFromEnvironment(new URL(`https://${server}`), {
      https_proxy: 'proxy.test:3128',
      NO_PROXY: noProxy,
    });
    expect(chosen).toBe(proxied ? 'http://proxy.test:3128' : undefined);
  });
});

describe('finding the kubeconfig', () => {
  const named = (name) => kubeconfig({ server: `https://${name}.test` });
  const serviceAccountDirectory = join(dir, 'no-account');

  test('the flag goes before KUBECONFIG, and that before the home folder', () => {
    const HOME = dirname(dirname(save('home/.kube/config', named('home'))));
    const env = { HOME, KUBECONFIG: save('variable', named('variable')) };
    expect(ambientAccess(save('flag', named('flag')), { env }).server).toBe('https://flag.test');
    expect(ambientAccess(undefined, { env }).server).toBe('https://variable.test');
    expect(ambientAccess(undefined, { env: { HOME }, serviceAccountDirectory }).server).toBe(
      'https://home.test',
    );
  });

  test('of several files the first definition wins, and paths start from their own file', async () => {
    save('second/token', 'beside');
    const files = [
      join(dir, 'missing'),
      save('first', '\uFEFFclusters:\r\n- name: main\r\n  cluster: {server: "https://first.test"}\r\n'),
      save('second/config', kubeconfig({ server: 'https://second.test' }, { tokenFile: 'token' })),
    ];
    const access = ambientAccess(undefined, { env: { KUBECONFIG: files.join(delimiter) } });
    expect(access.server).toBe('https://first.test');
    expect((await access.credentials()).headers).toEqual({ authorization: 'Bearer beside' });
  });

  test('with none, it says what to do instead of guessing an address', () => {
    expect(() => ambientAccess(undefined, { env: { HOME: dir }, serviceAccountDirectory })).toThrow(
      '--kubeconfig',
    );
    expect(() => ambientAccess(join(dir, 'missing'))).toThrow(/missing.*ENOENT/);
  });
});

describe('a kubeconfig from a Secret', () => {
  const cluster = { server: 'https://runtime.test' };
  const file = join(dir, 'hunter2');
  test.each([
    ...['tokenFile', 'token-file', 'client-certificate', 'client-key'].map((field) => ({
      cause: `${field} is a file reference`,
      text: kubeconfig(cluster, { [field]: file }),
    })),
    {
      cause: 'certificate-authority is a file reference',
      text: kubeconfig({ ...cluster, 'certificate-authority': file }),
    },
    { cause: 'exec runs a plugin', text: kubeconfig(cluster, { exec: { command: file } }) },
    {
      cause: 'auth-provider runs a plugin',
      text: kubeconfig(cluster, { 'auth-provider': { name: 'hunter2' } }),
    },
    { cause: 'line 2', text: 'users:\n- token: *hunter2' },
    { cause: 'not a YAML mapping', text: 'hunter2' },
    { cause: 'no current-context', text: '' },
    { cause: 'current context is not among', text: 'current-context: hunter2' },
    { cause: 'server must be a URL', text: kubeconfig({ server: 'hunter2' }) },
    { cause: 'token is not text', text: kubeconfig(cluster, { token: ['hunter2'] }) },
    { cause: 'as-groups is not supported', text: kubeconfig(cluster, { 'as-groups': ['hunter2'] }) },
    {
      cause: 'not a PEM certificate',
      text: kubeconfig({ ...cluster, 'certificate-authority-data': 'hunter2' }),
    },
    { cause: 'given together', text: kubeconfig(cluster, { 'client-key-data': 'hunter2' }) },
    {
      cause: 'not a matching PEM pair',
      text: kubeconfig(cluster, {
        'client-certificate-data': base64(alice.certificate),
        'client-key-data': base64(bob.key),
      }),
    },
  ])('is refused without being quoted: $cause', async ({ cause, text }) => {
    const error = await failureOf(() => accessFromText(text));
    expect(error.errorClass).toBe('InvalidKubeconfig');
    expect(error.message).toContain(cause);
    expect(error.message).not.toContain('hunter2');
  });
});
