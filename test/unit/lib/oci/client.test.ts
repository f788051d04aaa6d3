import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { OciClient } from '../../../../src/lib/oci/client.js';
import { parseDockerConfig } from '../../../../src/lib/oci/credentials.js';
import { contentDigest } from '../../../../src/lib/oci/digest.js';
import { ambientCredentials } from '../../../../src/lib/oci/docker-config.js';
import { manifestType } from '../../../../src/lib/oci/push.js';
import { parseReference } from '../../../../src/lib/oci/reference.js';
import { nextUrl } from '../../../../src/lib/oci/transport.js';
import { startRegistry } from '../../../../src/sandbox/registry/index.js';
import { pusherFor } from '../../../../src/sandbox/registry/push.js';

const indexType = 'application/vnd.oci.image.index.v1+json';
const login = { username: 'reader', password: 'hunter2' };
const hello = { digest: contentDigest('hello') };
const newClient = (options = {}) => new OciClient({ ambient: async () => [], ...options });
const credentials = (host, entry) =>
  parseDockerConfig(JSON.stringify({ auths: { [host]: entry } }), 'the test');
const failure = (errorClass, message) => ({
  errorClass,
  retryable: true,
  message: expect.stringMatching(message),
});

async function registryWithImage(options = {}) {
  const registry = await startRegistry(options);
  onTestFinished(() => registry.stop());
  const pusher = pusherFor(registry.url, 'team/app', login);
  const config = await pusher.blob('application/json', '{}');
  const layer = await pusher.blob('text/plain', 'hello');
  const image = await pusher.manifest({ mediaType: manifestType, config, layers: [layer] }, '1.0');
  return { registry, pusher, config, image, reference: parseReference(`${registry.host}/team/app:1.0`) };
}

async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { server, host, reference: parseReference(`${host}/app`) };
}

async function temporaryDir() {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-oci-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  return dir;
}

describe('pulling', () => {
  test('an index leads to its linux/amd64 image and keeps its own digest', async () => {
    const { pusher, config, image, reference } = await registryWithImage();
    const other = await pusher.manifest({ mediaType: manifestType, config, layers: [] });
    const on = (entry, architecture) => ({ ...entry, platform: { os: 'linux', architecture } });
    const push = (tag, manifests) => pusher.manifest({ mediaType: indexType, manifests }, tag);
    const index = await push('both', [on(other, 'arm64'), on(image, 'amd64')]);
    await push('single', [on(image, 'arm64')]);
    await push('neither', [on(image, 'arm64'), on(other, 's390x')]);
    const pull = (tag) => newClient().image({ ...reference, tag });

    expect(await pull('both')).toMatchObject({ digest: index.digest, layers: [hello] });
    expect(await pull('single')).toMatchObject({ layers: [hello] });
    await expect(pull('neither')).rejects.toMatchObject(failure('InvalidArtifact', /linux\/amd64/));
    await expect(pull('absent')).rejects.toMatchObject(failure('ArtifactNotFound', /team\/app:absent/));
  });

  test.each([
    ['corrupt', 'DigestMismatch', /should hash to sha256:/],
    ['error', 'RegistryError', /500 Internal Server Error/],
  ])('a registry fault (%s) is named, and clears', async (fault, errorClass, message) => {
    const { registry, reference } = await registryWithImage();
    const client = newClient();
    const cure = registry.fail(fault);
    await expect(client.image(reference)).rejects.toMatchObject(failure(errorClass, message));
    await expect(client.blob(reference, hello, 5)).rejects.toMatchObject(failure(errorClass, message));
    cure();
    expect(String(await client.blob(reference, hello, 5))).toBe('hello');
  });

  test('a silent registry and a stopped one are unreachable', async () => {
    const { registry, reference } = await registryWithImage();
    registry.fail('hang');
    const silent = newClient({ silenceMs: 100 }).image(reference);
    await expect(silent).rejects.toMatchObject(failure('RegistryUnreachable', /no answer within 0.1 s/));
    await registry.stop();
    await expect(newClient().image(reference)).rejects.toMatchObject(
      failure('RegistryUnreachable', /ECONNREFUSED/),
    );
  });

  test('a download that never ends meets the deadline', async () => {
    const { reference } = await serve((_request, response) => response.write('h'));
    const pull = newClient({ timeoutMs: 200 }).blob(reference, hello, 5);
    await expect(pull).rejects.toMatchObject(failure('RegistryUnreachable', /took over 0.2 s/));
  });

  test.each([
    { why: 'in the manifest', size: 5000, handler: () => {} },
    { why: 'in the header', handler: (_, response) => response.setHeader('content-length', 5000).write('h') },
    { why: 'nowhere', handler: (_, response) => response.write(Buffer.alloc(5000)) },
  ])('an oversized blob, declared $why, is refused before its end', async ({ size, handler }) => {
    const { reference } = await serve(handler);
    const pull = newClient().blob(reference, { ...hello, size }, 1024);
    await expect(pull).rejects.toMatchObject(failure('LimitExceeded', /limit of 1 KiB/));
  });

  test('the stand-in registry resumes from its directory', async () => {
    const dir = await temporaryDir();
    const { registry, image } = await registryWithImage({ dir });
    await registry.stop();
    const resumed = await startRegistry({ dir });
    onTestFinished(() => resumed.stop());
    expect((await newClient().image(parseReference(`${resumed.host}/team/app:1.0`))).digest).toBe(
      image.digest,
    );
  });
});

describe.each(['basic', 'token'])('%s authentication', (type) => {
  test('the right login among several is found, and a refusal says what was tried', async () => {
    const { registry, reference } = await registryWithImage({ auth: { type, ...login } });
    const wrong = credentials(registry.host, { ...login, password: 'guess' });
    const client = newClient();
    expect(await client.image(reference, [...wrong, ...credentials(registry.host, login)])).toHaveProperty(
      'layers',
    );
    await expect(client.image(reference)).rejects.toMatchObject(failure('RegistryDenied', /no credentials/));
    await expect(client.image(reference, wrong)).rejects.toMatchObject(
      failure('RegistryDenied', /in the test/),
    );
  });

  test('an authorization is reused until the registry drops it', async () => {
    const auth = { type, ...login };
    const { registry, reference } = await registryWithImage({ auth });
    const client = newClient();
    const pull = () => client.blob(reference, hello, 5, credentials(registry.host, login));
    await pull();
    const before = registry.requests();
    await pull();
    expect(registry.requests() - before).toBe(1);
    registry.setAuth(auth);
    expect(String(await pull())).toBe('hello');
  });

  test('the ambient Docker configuration serves when nothing else is given', async () => {
    const { registry, reference } = await registryWithImage({ auth: { type, ...login } });
    const dir = await temporaryDir();
    const client = newClient({ ambient: () => ambientCredentials(dir) });
    await expect(client.image(reference)).rejects.toMatchObject({ errorClass: 'RegistryDenied' });
    await writeFile(join(dir, 'config.json'), JSON.stringify({ auths: { [registry.host]: login } }));
    expect(await client.image(reference)).toHaveProperty('layers');
  });
});

describe('token services, redirects and proxies', () => {
  test.each([
    { why: 'an anonymous token', entry: {}, want: 'GET /token?service=s&scope=repository%3Aapp%3Apull ' },
    { why: 'an identity token', entry: { identitytoken: 'id' }, want: /^POST \/token .*refresh_token=id/ },
  ])('$why is asked for', async ({ entry, want }) => {
    let asked;
    const { host, reference } = await serve(async (request, response) => {
      if (request.headers.authorization === 'Bearer t') return response.end('hello');
      if (request.url.startsWith('/token')) {
        asked = `${request.method} ${request.url} ${await text(request)}`;
        return response.end('{"access_token":"t"}');
      }
      const challenge = `Basic realm="x", Bearer realm="http://${host}/token", service=s`;
      response.writeHead(401, { 'www-authenticate': challenge }).end();
    });
    expect(String(await newClient().blob(reference, hello, 5, credentials(host, entry)))).toBe('hello');
    expect(asked).toMatch(want);
  });

  test.each([200, 401])(
    'storage that answers %i gets no credentials and its URL is not quoted',
    async (status) => {
      const seen = [];
      const storage = await serve((request, response) => {
        seen.push(request.headers.authorization);
        response
          .writeHead(status, { 'www-authenticate': `Bearer realm="http://${storage.host}/token"` })
          .end('hello');
      });
      const { host, reference } = await serve((request, response) => {
        if (!request.headers.authorization)
          return response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
        response.writeHead(307, { location: `http://${storage.host}/blob?signature=s3cret` }).end();
      });
      const outcome = await newClient()
        .blob(reference, hello, 5, credentials(host, login))
        .then(String, String);
      expect(outcome).toMatch(status === 200 ? 'hello' : 'denied');
      expect(outcome).not.toContain('s3cret');
      expect(seen).toEqual([undefined]);
    },
  );

  test('redirects end, and never lead from HTTPS to HTTP', async () => {
    const { reference } = await serve((_request, response) =>
      response.writeHead(302, { location: '/again' }).end(),
    );
    await expect(newClient().image(reference)).rejects.toMatchObject(
      failure('RegistryError', /redirected more/),
    );
    expect(() => nextUrl('http://reg.test/a', new URL('https://reg.test'))).toThrow('not HTTPS');
  });

  test('a proxy is used, except for loopback', async () => {
    const { registry, reference } = await registryWithImage();
    const proxy = await serve(() => {});
    const tunnels = [];
    proxy.server.on('connect', (request, socket) => {
      tunnels.push(request.url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(registry.port, '127.0.0.1')).pipe(socket);
    });
    const client = newClient({ proxy: { httpProxy: `http://${proxy.host}`, noProxy: '' } });
    await client.image(reference);
    expect(tunnels).toEqual([]);
    expect(await client.image(parseReference('http://registry.invalid/team/app:1.0'))).toHaveProperty(
      'layers',
    );
    expect(tunnels).toEqual(['registry.invalid:80']);
  });
});

describe('look-ups', () => {
  test.each([
    { registry: 'answers HEAD', head: [200, { 'docker-content-digest': hello.digest }], sent: ['HEAD'] },
    { registry: 'leaves the digest out', head: [200], sent: ['HEAD', 'GET'] },
    { registry: 'refuses HEAD', head: [405], sent: ['HEAD', 'GET'] },
  ])('a tag costs $sent where the registry $registry', async ({ head, sent }) => {
    const methods = [];
    const { reference } = await serve(({ method }, response) => {
      methods.push(method);
      response.writeHead(...(method === 'HEAD' ? head : [200])).end('hello');
    });
    expect(await newClient().digest(reference)).toBe(hello.digest);
    expect(methods).toEqual(sent);
  });

  test('tags and referrers are read to the last page, and a list without end is refused', async () => {
    let pages = 2;
    const { reference } = await serve(({ url }, response) => {
      const page = Number(/page=(\d+)/.exec(url)?.[1] ?? 1);
      if (page < pages) response.setHeader('link', `<?page=${page + 1}>; rel="next"`);
      response.end(JSON.stringify({ tags: [`v${page}`], manifests: [hello] }));
    });
    expect(await newClient().tags(reference)).toEqual(['v1', 'v2']);
    expect(await newClient().referrers(reference, hello.digest)).toEqual([hello, hello]);
    pages = Infinity;
    await expect(newClient().tags(reference)).rejects.toMatchObject(failure('LimitExceeded', '100 pages'));
  });
});
