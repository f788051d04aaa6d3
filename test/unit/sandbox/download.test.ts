import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { findBinaries, findKubernetesBinary, findTool } from '../../../src/sandbox/host/binaries.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { download } from '../../../src/sandbox/host/download.js';
import { showProgress } from '../../../src/sandbox/host/progress.js';
import { fromMirror, releaseOf } from '../../../src/sandbox/host/releases.js';
import { eventually } from '../../support/eventually.js';
import { makersPages, pathsFor, servePages, sha256, tarGz } from './release-pages.js';

const scriptOf = (name) => `#!/bin/sh\necho ${name}\n`;
const run = (file) => execFileSync(file, { encoding: 'utf8' }).trim();
const paths = pathsFor();
const kubelet = paths.kubernetes('kubelet');

let dir, mirror, env;
beforeEach(async () => {
  // This machine's own proxy must not be asked for the mirror.
  vi.stubEnv('no_proxy', '*');
  dir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  mirror = await servePages(await makersPages(scriptOf));
  env = { PATH: dir, PAWL_CACHE_DIR: join(dir, 'cache'), PAWL_DOWNLOAD_MIRROR: `${mirror.url}/` };
});
afterEach(() => {
  mirror.stop();
  rmSync(dir, { recursive: true });
  vi.unstubAllEnvs();
});

const filesOnDisk = () =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => entry.name);

/** Sends the start of the kubelet, and leaves the rest to the test. */
const halfOfKubelet = () =>
  new Promise((resolve) =>
    mirror.pages.set(kubelet, (response) => {
      const script = scriptOf('kubelet');
      response.writeHead(200, { 'content-length': script.length });
      response.write(script.slice(0, 5), () => resolve({ response, rest: script.slice(5) }));
    }),
  );

describe('with no installer', () => {
  test('what is not on PATH is downloaded, and is then taken from the cache, even with an installer', async () => {
    writeFileSync(join(dir, 'kubectl'), scriptOf('kubectl'), { mode: 0o755 });
    const found = await findBinaries({ env });
    expect(found.kubectl).toBe(join(dir, 'kubectl'));
    expect(Object.values(found).map(run)).toEqual(Object.keys(found));
    expect(filesOnDisk().sort()).toEqual(Object.keys(found).sort());

    mirror.stop();
    writeFileSync(join(dir, 'conda'), '#!/bin/sh\nexit 1', { mode: 0o755 });
    expect(await findBinaries({ env })).toEqual(found);
  });

  test.each(['helm', 'kubelet', 'kube-proxy'])('%s is downloaded alone', async (name) => {
    expect(run(await findTool(name, { env }))).toBe(name);
    expect(filesOnDisk()).toEqual([name]);
  });

  test('an older Kubernetes is kept beside the newer', async () => {
    const path = paths.kubernetes('kubelet', '1.33.4');
    mirror.pages.set(path, scriptOf('older')).set(`${path}.sha256`, sha256(scriptOf('older')));
    const find = (minor) => findKubernetesBinary('kubelet', minor, { env });
    expect([await find('1.33'), await find('1.34')].map(run)).toEqual(['older', 'kubelet']);
  });

  test('a version that is not pinned is refused, with both cures', async () => {
    await expect(findKubernetesBinary('kubelet', '1.20', { env })).rejects.toThrow(
      /1\.20.*1\.33 and 1\.34.*micromamba.*kubelet on PATH/,
    );
    expect(mirror.requests).toEqual([]);
  });

  test.each(['etcd', 'temporal', 'helm', 'kubectl'])(
    '%s has an arm64 build, and none for macOS',
    async (name) => {
      const arm = await servePages(await makersPages(scriptOf, pathsFor('arm64')));
      onTestFinished(arm.stop);
      await download(fromMirror(releaseOf(name, '1.34', 'linux-arm64'), arm.url), join(dir, name));
      expect(run(join(dir, name))).toBe(name);
      expect(releaseOf(name, '1.34', 'darwin-arm64')).toBeUndefined();
    },
  );
});

describe('a download that fails', () => {
  const sums = `${kubelet}.sha256`;
  const answer = (status, headers?) => (response) => response.writeHead(status, headers).end('<html>');
  const cutOff = (response) =>
    response.writeHead(200, { 'content-length': 99 }).write('#!', () => response.destroy());

  test.each([
    {
      why: 'other content',
      path: kubelet,
      page: '<html>Sign in</html>',
      says: /SHA-256 is \w+, but \S+ says/,
    },
    { why: 'an error page', path: kubelet, page: answer(503), says: /503 Service Unavailable/ },
    { why: 'a cut connection', path: kubelet, page: cutOff, says: /closed/ },
    { why: 'endless redirects', path: kubelet, page: answer(302, { location: kubelet }), says: /redirect/i },
    { why: 'no checksum file', path: sums, page: undefined, says: /404 Not Found/ },
    { why: 'a page in place of the checksum', path: sums, page: '<html>', says: /no checksum of kubelet/ },
    { why: "only another file's checksum", path: sums, page: `${sha256('')}  kubectl`, says: /no checksum/ },
  ])('for $why names the URL, keeps nothing, and can be tried again', async ({ path, page, says }) => {
    const good = mirror.pages.get(path);
    mirror.pages.set(path, page);
    const error = await findTool('kubelet', { env }).catch((error) => error);
    expect(error.errorClass).toBe('MissingBinaries');
    expect(error.message).toContain(`${mirror.url}${path}: `);
    expect(error.message).toMatch(says);
    expect(error.message).toMatch(/PAWL_DOWNLOAD_MIRROR.*kubelet on PATH/);
    expect(filesOnDisk()).toEqual([]);

    mirror.pages.set(path, good);
    expect(run(await findTool('kubelet', { env }))).toBe('kubelet');
  });

  test.each(['mirror', 'http://user:secret@127.0.0.1:0'])(
    'for the mirror %s says what is wrong with it',
    async (url) => {
      env.PAWL_DOWNLOAD_MIRROR = url;
      const told = [];
      await expect(findTool('helm', { env, progress: (line) => told.push(line) })).rejects.toThrow(
        /^PAWL_DOWNLOAD_MIRROR must be an http or https URL, with no user name or password$/,
      );
      expect(told).toEqual([]);
    },
  );

  test.each([
    { when: 'before its answer', page: () => {} },
    { when: 'in its answer', page: (response) => response.write('#!') },
  ])('for a server that stalls $when gives up', async ({ page }) => {
    mirror.pages.set(kubelet, page);
    const release = fromMirror(releaseOf('kubelet', '1.34'), mirror.url);
    await expect(download(release, join(dir, 'kubelet'), { silenceMs: 1 })).rejects.toThrow('Timeout');
    expect(filesOnDisk()).toEqual([]);
  });
});

describe('an archive', () => {
  const name = `linux-${paths.arch}/helm`;
  const helmFrom = (archive) => {
    mirror.pages.set(paths.helm, archive).set(`${paths.helm}.sha256`, sha256(archive));
    return findTool('helm', { env });
  };

  test('yields its program and nothing else, wherever its entries point', async () => {
    const archive = await tarGz([
      { name: '../../escaped', content: 'x' },
      { name: join(dir, 'absolute'), content: 'x' },
      { name: 'link', type: 'symlink', linkname: dir },
      { name: 'link/through', content: 'x' },
      { name, content: scriptOf('helm') },
    ]);
    expect(run(await helmFrom(archive))).toBe('helm');
    expect(filesOnDisk()).toEqual(['helm']);
  });

  const cutShort = async () => {
    const content = Array.from({ length: 9999 }, (_, index) => sha256(`${index}`)).join('');
    return (await tarGz([{ name, content }])).subarray(0, 200_000);
  };
  test.each([
    { why: 'whose program is a link', make: () => tarGz([{ name, type: 'symlink', linkname: 'other' }]) },
    { why: 'that is not gzip', make: async () => 'plain text' },
    { why: 'that ends within its program', make: cutShort },
  ])('$why is refused, though its checksum is right', async ({ make }) => {
    await expect(helmFrom(await make())).rejects.toThrow(`${basename(paths.helm)}: `);
    expect(filesOnDisk()).toEqual([]);
  });
});

describe('a download in progress', () => {
  test('ends on Ctrl-C, and keeps nothing', async () => {
    const interrupt = new AbortController();
    void halfOfKubelet();
    const found = findTool('kubelet', { env, signal: interrupt.signal });
    await eventually(() => expect(filesOnDisk()).toHaveLength(1));
    interrupt.abort();
    await expect(found).rejects.toMatchObject({ name: 'AbortError' });
    expect(filesOnDisk()).toEqual([]);
  });

  /** Starts a process that downloads the kubelet, and a search for it here that has to wait. */
  async function waitingForAnother() {
    const half = halfOfKubelet();
    const binaries = new URL('../../../src/sandbox/host/binaries.ts', import.meta.url);
    const script = `await (await import('${binaries}')).findTool('kubelet')`;
    const args = ['--import=tsx', '--input-type=module', '--eval', script];
    const other = startChild({ command: process.execPath, args, env, logFile: join(dir, 'log') });
    onTestFinished(async () => void (await other.stop()));
    await other.waitUntil(async () => filesOnDisk().includes('received'));
    const said = [];
    const found = findTool('kubelet', { env, progress: (line) => said.push(line) });
    await eventually(() => expect(said).toEqual([expect.stringContaining('Waiting for another process')]));
    return { other, found, ...(await half) };
  }

  test('in another process is waited for, and not repeated', async () => {
    const { other, found, response, rest } = await waitingForAnother();
    response.end(rest);
    expect(run(await found)).toBe('kubelet');
    expect(await other.exited).toMatchObject({ code: 0 });
    expect(mirror.requests).toEqual([`${kubelet}.sha256`, kubelet]);
  });

  test('in a process that is killed is redone from nothing', async () => {
    const { other, found } = await waitingForAnother();
    mirror.pages.set(kubelet, scriptOf('kubelet'));
    await other.stop('SIGKILL');
    expect(readFileSync(await found, 'utf8')).toBe(scriptOf('kubelet'));
    expect(existsSync(`${await found}.partial`)).toBe(false);
  });
});

describe('a proxy', () => {
  async function startProxy() {
    const proxy = await servePages(new Map());
    onTestFinished(proxy.stop);
    vi.stubEnv('no_proxy', '');
    vi.stubEnv('http_proxy', proxy.url);
    return proxy.server;
  }

  test('carries the download, unless NO_PROXY names the host', async () => {
    const tunnels = [];
    (await startProxy()).on('connect', ({ url }, socket) => {
      tunnels.push(`http://${url}`);
      const target = connect(mirror.server.address().port, '127.0.0.1');
      for (const each of [socket, target]) each.on('error', () => each.destroy());
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(target).pipe(socket);
    });
    expect(run(await findTool('helm', { env }))).toBe('helm');
    expect(tunnels.splice(0)).toEqual([mirror.url, mirror.url]);

    vi.stubEnv('no_proxy', '127.0.0.1');
    expect(run(await findTool('kubelet', { env }))).toBe('kubelet');
    expect(tunnels).toEqual([]);
  });

  test('that hangs up is an error', async () => {
    (await startProxy()).on('connect', (_, socket) => socket.end());
    await expect(findTool('helm', { env })).rejects.toMatchObject({ errorClass: 'MissingBinaries' });
  });

  test('that never answers does not hold up Ctrl-C', async () => {
    const proxy = await startProxy();
    const interrupt = new AbortController();
    const found = findTool('helm', { env, signal: interrupt.signal });
    const [, socket] = await once(proxy, 'connect');
    const hungUp = once(socket.resume(), 'end');
    interrupt.abort();
    await expect(found).rejects.toMatchObject({ name: 'AbortError' });
    await hungUp;
    socket.destroy();
  });
});

describe('progress', () => {
  const MiB = 1024 * 1024;
  function show(totalBytes, terminal) {
    const [lines, drawn] = [[], []];
    const output = { ...terminal, write: (text) => drawn.push(text) };
    const progress = showProgress('etcd', totalBytes, (line) => lines.push(line), output);
    for (let bytes = MiB; bytes <= 60 * MiB; bytes += MiB) progress.update(bytes);
    progress.end();
    return { lines, drawn };
  }

  test('is a few plain lines where there is no terminal', () => {
    expect(show(60 * MiB, {})).toEqual({
      lines: [15, 30, 45, 60].map((done) => `etcd: ${done} of 60 MiB`),
      drawn: [],
    });
    expect(show(undefined, {}).lines).toEqual(['etcd: 25 MiB', 'etcd: 50 MiB']);
  });

  test('is a bar on a terminal, which fits its width and is wiped at the end', () => {
    const { lines, drawn } = show(60 * MiB, { isTTY: true, columns: 80 });
    expect(lines).toEqual([]);
    expect(drawn).toContain('\r\x1b[K  etcd [############            ] 30 of 60 MiB');
    expect(drawn.at(-1)).toBe('\r\x1b[K');
    expect(show(60 * MiB, { isTTY: true, columns: 11 }).drawn.at(-2)).toBe('\r\x1b[K  etcd [##');
  });
});
