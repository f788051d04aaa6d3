import { pipeline, Readable } from 'node:stream';
import { posix } from 'node:path';
import { createGunzip } from 'node:zlib';
import { extract, pack } from 'tar-stream';
import { messageOf } from '../errors.js';
import { KiB, OciError, tooLarge } from './errors.js';
import { collect, limited } from './streams.js';

export interface Unpacking {
  /** Names the layer in messages. */
  what: string;
  /** The most bytes that the layer may unpack to. */
  limitBytes: number;
}

export interface FileSearch extends Unpacking {
  /** Called with each regular file's path, without a leading `./` or `/`. */
  wanted(path: string): boolean;
  /** The size limit for the wanted file. Default: `limitBytes`. */
  fileLimitBytes?: number;
}

const startsWith = (blob: Buffer, hex: string): boolean => blob.toString('hex', 0, hex.length / 2) === hex;

/** Media types do not say reliably whether a layer is compressed, so its first bytes decide. */
function decompressed(blob: Buffer, { what, limitBytes }: Unpacking): AsyncIterable<Buffer> {
  if (startsWith(blob, '28b52ffd')) {
    throw new OciError('InvalidArtifact', `${what} is compressed with zstd; only gzip is supported`);
  }
  const chunks = startsWith(blob, '1f8b')
    ? createGunzip({ chunkSize: 256 * KiB }).end(blob)
    : Readable.from([blob]);
  return limited(chunks, limitBytes, `the unpacked content of ${what}`);
}

const unreadable = (what: string, error: unknown): OciError =>
  error instanceof OciError
    ? error
    : new OciError('InvalidArtifact', `cannot unpack ${what}: ${messageOf(error)}`, error);

/** The same files always give the same bytes, and so the same digest. */
export function tarOf(files: Record<string, string | Buffer>): Promise<Buffer> {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name, mtime: new Date(0) }, content);
  archive.finalize();
  return collect(archive as AsyncIterable<Buffer>);
}

/** The layer's bytes, gunzipped if need be. */
export async function unpack(blob: Buffer, options: Unpacking): Promise<Buffer> {
  try {
    return await collect(decompressed(blob, options));
  } catch (error) {
    throw unreadable(options.what, error);
  }
}

/** The first wanted file of a tar or tar.gz layer. Nothing is written to disk, and links are not followed. */
export async function findFile(
  blob: Buffer,
  search: FileSearch,
): Promise<{ path: string; content: Buffer } | undefined> {
  const { what, wanted, fileLimitBytes = search.limitBytes } = search;
  const entries = extract();
  // Errors can be ignored here, because they also fail `entries` and are caught by the loop below.
  pipeline(decompressed(blob, search), entries, () => {});
  try {
    for await (const entry of entries) {
      const path = posix.join('/', entry.header.name).slice(1);
      if (entry.header.type === 'file' && wanted(path)) {
        if ((entry.header.size ?? 0) > fileLimitBytes) throw tooLarge(`${path} in ${what}`, fileLimitBytes);
        return { path, content: await collect(entry as AsyncIterable<Buffer>) };
      }
      entry.resume();
    }
    return undefined;
  } catch (error) {
    throw unreadable(what, error);
  }
}
