import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { STATUS_CODES } from 'node:http';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { EnvHttpProxyAgent, interceptors, request, type Dispatcher } from 'undici';
import { unlessAborted } from '../../lib/timing.js';
import { PawlError } from '../../lib/errors.js';
import { causeOf } from '../../lib/http-call.js';
import { showProgress } from './progress.js';
import type { Release } from './releases.js';

export interface DownloadOptions {
  signal?: AbortSignal;
  /** Without it, nothing is shown. */
  progress?: (message: string) => void;
  /** How long the server may send nothing. Default: a minute. */
  silenceMs?: number;
}

async function get<T>(
  url: string,
  { signal, silenceMs = 60_000 }: DownloadOptions,
  read: (response: Dispatcher.ResponseData) => Promise<T>,
): Promise<T> {
  const agent = new EnvHttpProxyAgent({ headersTimeout: silenceMs, bodyTimeout: silenceMs });
  try {
    const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: 10 }));
    // undici heeds the signal only once it has a connection.
    const response = await unlessAborted(request(url, { dispatcher, signal }), signal);
    const { statusCode, body } = response;
    if (statusCode === 200) return await read(response);
    await body.dump({ limit: 1 });
    throw new Error(`the server answered ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`);
  } finally {
    await agent.destroy();
  }
}

function checksumIn(text: string, fileName: string): string {
  const lines = text.trim().split('\n');
  for (const line of lines) {
    const [, checksum, name] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/.exec(line.trim()) ?? [];
    if (checksum && (name ? name === fileName : lines.length === 1)) return checksum;
  }
  throw new Error(`it holds no checksum of ${fileName}`);
}

/** Answers the SHA-256 of what it wrote. */
async function save(
  { headers, body }: Dispatcher.ResponseData,
  file: string,
  name: string,
  say: DownloadOptions['progress'],
): Promise<string> {
  const hash = createHash('sha256');
  const progress = say && showProgress(name, Number(headers['content-length']) || undefined, say);
  async function* measured(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    let bytes = 0;
    for await (const chunk of chunks) {
      hash.update(chunk);
      progress?.update((bytes += chunk.length));
      yield chunk;
    }
  }
  await pipeline(body, measured, createWriteStream(file, { flush: true })).finally(progress?.end);
  return hash.digest('hex');
}

/** Takes one regular file out. No path in the archive is ever written to, so no entry can escape. */
async function unpack(archive: string, path: string, file: string, signal?: AbortSignal): Promise<void> {
  const entries = extract();
  // A failure of the source also fails `entries`, where the loop meets it.
  pipeline(createReadStream(archive), createGunzip(), entries).catch(() => {});
  for await (const entry of entries) {
    if (entry.header.type === 'file' && entry.header.name === path) {
      return await pipeline(entry, createWriteStream(file, { flush: true }), { signal });
    }
    entry.resume();
  }
  throw new Error(`the archive has no file ${path}`);
}

/** Makes `file` the release's program. It appears in one step, once it is whole and checked. */
export async function download(release: Release, file: string, options: DownloadOptions = {}): Promise<void> {
  const { name, url, checksumUrl, entry } = release;
  const { signal, progress } = options;
  const failedAt =
    (address: string) =>
    (cause: unknown): never => {
      signal?.throwIfAborted();
      throw new PawlError(
        'MissingBinaries',
        `could not download ${name} from ${address}: ${causeOf(cause)}.\n` +
          'Try again, set HTTPS_PROXY or PAWL_DOWNLOAD_MIRROR if that host is out of reach, ' +
          `install micromamba, or put ${name} on PATH.`,
        { cause },
      );
    };

  const published = await get(checksumUrl, options, async ({ body }) =>
    checksumIn(await body.text(), basename(url)),
  ).catch(failedAt(checksumUrl));

  const partial = `${file}.partial`;
  const removePartial = (): Promise<void> => rm(partial, { recursive: true, force: true });
  try {
    // A process that was killed has left its part behind.
    await removePartial();
    await mkdir(partial);
    // Containers that share a cache do not see each other's locks, so each attempt has its own files.
    const attempt = await mkdtemp(`${partial}/`);
    const [received, program] = [join(attempt, 'received'), join(attempt, 'program')];
    const actual = await get(url, options, (response) => save(response, received, name, progress));
    if (actual !== published)
      throw new Error(`its SHA-256 is ${actual}, but ${checksumUrl} says ${published}`);
    await (entry ? unpack(received, entry, program, signal) : rename(received, program));
    await chmod(program, 0o755);
    await rename(program, file);
  } catch (error) {
    failedAt(url)(error);
  } finally {
    await removePartial();
  }
}
