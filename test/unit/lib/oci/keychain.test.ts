// Google's library is the real one. The metadata server, the registries and the helpers are stand-ins.
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { OciClient } from '../../../../src/lib/oci/client.js';
import { serverOf } from '../../../../src/lib/oci/credential-helper.js';
import { basicOf, credentialsInSecret } from '../../../../src/lib/oci/credentials.js';
import { contentDigest } from '../../../../src/lib/oci/digest.js';
import { ambientCredentials, helperFor } from '../../../../src/lib/oci/docker-config.js';
import { isGoogleRegistry } from '../../../../src/lib/oci/google.js';
import { parseReference } from '../../../../src/lib/oci/reference.js';
import { createAuthority, issue } from '../../../../src/lib/pki/index.js';
import { isolatedEnv } from '../../../../src/sandbox/pawl-process.js';
import { failureOf, json, standInServer } from '../../../support/stand-in-server.js';

const [google, other] = ['europe-docker.pkg.dev', 'registry.test'];
const googleLogin = 'oauth2accesstoken:ya29.s3cret';
const lifetimeMs = 3_600_000;
const authority = await createAuthority({ commonName: 'ca', lifetimeMs });
const leaf = await issue(authority, { lifetimeMs, dnsNames: [google, other, 'us-docker.pkg.dev'] });

let dir;
let metadata;

const giveToken = (response) =>
  json(response, { access_token: 'ya29.s3cret', expires_in: 3600 }, 200, { 'metadata-flavor': 'Google' });
const tokensAsked = () => metadata.seen.paths.filter((path) => path.includes('/token')).length;

beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), 'pawl-keychain-'));
  metadata = await standInServer((_request, response) => metadata.answer(response));
  metadata.answer = giveToken;
  // With this address set the library dials no other, so its detection may be turned on.
  vi.stubEnv('GCE_METADATA_HOST', `127.0.0.1:${metadata.port}`);
  vi.stubEnv('GCE_METADATA_IP', undefined);
  vi.stubEnv('METADATA_SERVER_DETECTION', undefined);
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv('PATH', `${dir}:/usr/bin:/bin`);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await rm(dir, { recursive: true });
});

function aMinuteLater() {
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + 61_000);
}

/** One registry under every name, behind a proxy on loopback. It admits `admits`, where '' is anybody. */
async function registry({
  admits = [googleLogin],
  realm = '',
  storage = '',
  refusal = 401,
  ...options
} = {}) {
  const received = [];
  const tls = { cert: leaf.certificate, key: leaf.key };
  async function serve(request, response, { pathname }) {
    const { host, authorization = '' } = request.headers;
    const scheme = request.socket.encrypted ? 'https' : 'http';
    const [type, value = ''] = authorization.split(' ');
    const form = new URLSearchParams(await text(request));
    const login = form.get('refresh_token') ?? (type === 'Basic' ? atob(value) : '');
    if (authorization || login) received.push(`${host} ${login || authorization}`);
    if (pathname === '/token') return json(response, { token: admits.includes(login) ? 'g00d' : 'p00r' });
    if (pathname === '/stored') return response.end('hello');
    if (value === 'p00r') return json(response, { errors: [{ message: `${value} is not enough` }] }, 403);
    if (value === 'g00d' && storage)
      return json(response, {}, 307, { location: `https://${storage}/stored` });
    if (value === 'g00d') return response.end('hello');
    if (refusal === 403 && pathname !== '/v2/') return json(response, {}, 403);
    json(response, {}, 401, { 'www-authenticate': `Bearer realm="${scheme}://${realm || host}/token"` });
  }
  const [secure, plain] = [await standInServer(serve, tls), await standInServer(serve)];
  plain.server.on('connect', ({ url }, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const upstream = connect(url.endsWith(':80') ? plain.port : secure.port, '127.0.0.1');
    socket
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(socket);
  });
  const client = new OciClient({
    google: true,
    ambient: () => ambientCredentials(dir),
    proxy: {
      httpProxy: plain.url,
      httpsProxy: plain.url,
      noProxy: '',
      requestTls: { ca: authority.certificate },
    },
    lookup: (name, _options, callback) => callback(new Error(`${name} must go through the proxy`)),
    ...options,
  });
  const pull = (repository, given) =>
    client.blob(parseReference(repository), { digest: contentDigest('hello') }, 5, given).then(String);
  return { pull, received, logins: () => received.filter((line) => !line.includes('Bearer')) };
}

const secretOf = (config) =>
  credentialsInSecret({
    metadata: { namespace: 'ns', name: 'pull' },
    data: { '.dockerconfigjson': btoa(JSON.stringify(config)) },
  });

async function expectDenied(pull, message) {
  const error = await failureOf(pull);
  expect(error).toMatchObject({ errorClass: 'RegistryDenied', message: expect.stringMatching(message) });
  expect(inspect(error, { depth: null })).not.toMatch(new RegExp(`s3cret|p00r|${basicOf(googleLogin)}`));
}

describe("Google's ambient credentials", () => {
  test.each([
    ['gcr.io', true],
    ['eu.gcr.io', true],
    ['Europe-Docker.pkg.dev', true],
    ['container.cloud.google.com', true],
    ['pkg.dev', false],
    ['google.com', false],
    ['notgcr.io', false],
    ['gcr.io.example.com', false],
    ['example.com/gcr.io', false],
    ['gcr.io:8443', false],
    ['http://gcr.io', false],
  ])('are for %s: %s', (host, want) => {
    expect(isGoogleRegistry(parseReference(`${host}/app`))).toBe(want);
  });

  test.each([401, 403])(
    'one token serves all pulls, from a registry that refuses with %i',
    async (refusal) => {
      const { pull } = await registry({ refusal });
      expect(await Promise.all([pull(`${google}/a`), pull(`${google}/b`)])).toEqual(['hello', 'hello']);
      aMinuteLater();
      expect(await pull(`${google}/c`)).toBe('hello');
      expect(tokensAsked()).toBe(1);
    },
  );

  test('a token that is about to expire is replaced', async () => {
    metadata.answer = (response) =>
      json(response, { access_token: `t${tokensAsked()}`, expires_in: 90 }, 200, {
        'metadata-flavor': 'Google',
      });
    const { pull, logins } = await registry({ admits: ['oauth2accesstoken:t1', 'oauth2accesstoken:t2'] });
    await pull(`${google}/a`);
    aMinuteLater();
    await pull(`${google}/b`);
    expect(logins()).toEqual([`${google} oauth2accesstoken:t1`, `${google} oauth2accesstoken:t2`]);
  });

  test('a federated identity in GOOGLE_APPLICATION_CREDENTIALS is used', async () => {
    const exchange = await standInServer((_request, response) => giveToken(response));
    const account = {
      ...{ type: 'external_account', audience: 'pool', token_url: exchange.url },
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      credential_source: { file: join(dir, 'jwt') },
    };
    await writeFile(join(dir, 'jwt'), 'jwt');
    await writeFile(join(dir, 'account.json'), JSON.stringify(account));
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', join(dir, 'account.json'));
    expect(await (await registry()).pull(`${google}/a`)).toBe('hello');
    expect(metadata.seen.paths).toEqual([]);
  });

  test('a malformed key file is named, and not quoted', async () => {
    await writeFile(join(dir, 'account.json'), 's3cret');
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', join(dir, 'account.json'));
    await expectDenied(
      (await registry()).pull(`${google}/a`),
      /GOOGLE_APPLICATION_CREDENTIALS is missing or mal/,
    );
  });

  test('they come before a Secret, which is tried if they are refused', async () => {
    const { pull, logins } = await registry({ admits: ['me:pw'] });
    await pull(`${google}/a`, secretOf({ auths: { [google]: { username: 'me', password: 'pw' } } }));
    expect(logins()).toEqual([`${google} ${googleLogin}`, `${google} me:pw`]);
  });

  test('a refusal names them, and a public image is pulled in spite of it', async () => {
    await expectDenied(
      (await registry({ admits: [] })).pull(`${google}/a`),
      /in Google's ambient identity \(403/,
    );
    expect(await (await registry({ admits: [''] })).pull(`${google}/a`)).toBe('hello');
  });

  test.each([
    { why: 'is absent', answer: (response) => json(response, {}, 404), says: /none were found|with 404/ },
    { why: 'hangs', answer: () => {}, says: /no token came within 2 s/, loginTimeoutMs: 2000 },
  ])(
    'if the metadata server $why, it is asked again only after a minute',
    async ({ answer, says, loginTimeoutMs }) => {
      metadata.answer = answer;
      const admits = [''];
      const { pull } = await registry({ admits, loginTimeoutMs });
      for (const name of ['a', 'b', 'c']) expect(await pull(`${google}/${name}`)).toBe('hello');
      admits[0] = googleLogin;
      await expectDenied(pull(`${google}/private`), says);
      expect(metadata.seen.paths).toHaveLength(1);
      metadata.answer = giveToken;
      aMinuteLater();
      expect(await pull(`${google}/private`)).toBe('hello');
    },
  );

  test.each([
    { why: 'another registry', repository: `${other}/a`, says: /no credentials/ },
    { why: 'plain HTTP', repository: `http://${google}/a`, says: /no credentials/ },
    { why: 'a token service elsewhere', realm: other, says: /not sent to the token service registry.test/ },
    { why: "another of Google's hosts", realm: 'us-docker.pkg.dev', says: /not sent to the token service/ },
    { why: 'a client that has them off', google: false, says: /no credentials/ },
  ])('they are not fetched for $why', async ({ repository = `${google}/a`, says, why: _, ...options }) => {
    const { pull, logins } = await registry(options);
    await expectDenied(pull(repository), says);
    expect([logins(), metadata.seen.paths]).toEqual([[], []]);
  });

  test('neither storage nor a proxy of the environment sees a token', async () => {
    const proxy = await standInServer((_request, response) => json(response, {}, 502));
    vi.stubEnv('HTTPS_PROXY', proxy.url);
    const { pull, received } = await registry({ storage: other });
    expect(await pull(`${google}/a`)).toBe('hello');
    expect(received).toEqual([`${google} ${googleLogin}`, `${google} Bearer g00d`]);
    expect(proxy.seen.sockets).toEqual([]);
  });

  test("the sandbox's environment dials no metadata server, even on a machine of Google's", async () => {
    vi.stubEnv('K_SERVICE', 'as on Cloud Run');
    for (const [name, value] of Object.entries(isolatedEnv())) vi.stubEnv(name, value);
    await expectDenied((await registry()).pull(`${google}/a`), /none were found/);
    expect(metadata.seen.sockets).toEqual([]);
  });
});

describe('credential helpers', () => {
  const printing = (Username, Secret) => `echo '${JSON.stringify({ Username, Secret })}'`;
  const calls = () => readFile(join(dir, 'calls'), 'utf8').catch(() => '');

  async function install(script, config = { credsStore: 'test' }) {
    const program = `#!/bin/sh\necho "$* $(cat)" >> '${dir}/calls'\n${script}\n`;
    await writeFile(join(dir, 'docker-credential-test'), program, { mode: 0o755 });
    await writeFile(join(dir, 'config.json'), JSON.stringify(config));
  }

  test.each([
    ['a.test', 'own', 'a.test'],
    ['a.test:5000', 'store', 'a.test:5000'],
    ['none.test', undefined, 'none.test'],
    ['docker.io', 'hub', 'https://index.docker.io/v1/'],
  ])('for %s, the helper %s is asked about %s', async (host, helper, server) => {
    const credHelpers = { 'a.test': 'own', 'none.test': '', 'https://index.docker.io/v1/': 'hub' };
    await install('', { credsStore: 'store', credHelpers });
    const reference = parseReference(`${host}/app`);
    expect([helperFor(await ambientCredentials(dir), reference), serverOf(reference)]).toEqual([
      helper,
      server,
    ]);
  });

  test.each([
    { why: 'a password', user: 'me', admits: ['me:pw'] },
    { why: 'an identity token', user: '<token>', admits: ['pw'] },
  ])('$why is asked for once a minute at most', async ({ user, admits }) => {
    await install(printing(user, 'pw'), { credHelpers: { [other]: 'test' } });
    const { pull } = await registry({ admits });
    expect(await Promise.all([pull(`${other}/a`), pull(`${other}/b`)])).toEqual(['hello', 'hello']);
    await pull(`${other}/c`);
    expect(await calls()).toBe(`get ${other}\n`);
    aMinuteLater();
    await pull(`${other}/d`);
    expect(await calls()).toBe(`get ${other}\n`.repeat(2));
  });

  test.each([
    { script: 'echo s3cret; echo s3cret >&2; exit 3', says: /docker-credential-test: it failed with code 3/ },
    { script: 'echo credentials not found in native keychain; exit 1', says: /has no login/ },
    { script: printing('', ''), says: /has no login/ },
    { script: 'echo s3cret', says: /printed no JSON/ },
    { script: 'exec yes s3cret', says: /printed over 64 KiB/ },
    { script: 'exec sleep 60', says: /ran for over 2 s/, loginTimeoutMs: 2000 },
    { script: printing('me', 's3cret'), says: /with the credentials in docker-credential-test/ },
    { credsStore: 'absent', says: /docker-credential-absent: it is not on the PATH/ },
    { credsStore: '/../x', says: /not the name of a program/ },
  ])('a public image is pulled, and a private one says $says', async (row) => {
    await install(row.script, { credsStore: row.credsStore ?? 'test' });
    const admits = [''];
    const { pull } = await registry({ admits, loginTimeoutMs: row.loginTimeoutMs });
    expect(await pull(`${other}/public`)).toBe('hello');
    admits.pop();
    await expectDenied(pull(`${other}/private`), row.says);
  });

  test("the file's own login follows a helper that has none", async () => {
    await install('exit 1', { credsStore: 'test', auths: { [other]: { username: 'me', password: 'pw' } } });
    expect(await (await registry({ admits: ['me:pw'] })).pull(`${other}/a`)).toBe('hello');
  });

  test('none runs for plain HTTP, or where a Secret has a login', async () => {
    await install(printing('me', 'pw'));
    const { pull } = await registry({ admits: ['me:pw'] });
    await expectDenied(pull(`http://${other}/a`), /plain HTTP/);
    await pull(`${other}/a`, secretOf({ auths: { [other]: { username: 'me', password: 'pw' } } }));
    expect(await calls()).toBe('');
  });

  test('a Secret cannot name one', async () => {
    await install(printing('me', 'pw'), {});
    const named = {
      credsStore: 'test',
      credHelpers: { [other]: 'test' },
      auths: { [other]: { helper: 'test' } },
    };
    const { pull } = await registry({ admits: ['me:pw'] });
    await expectDenied(pull(`${other}/a`, secretOf(named)), /no credentials/);
    expect(await calls()).toBe('');
  });
});
