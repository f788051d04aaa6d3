// etcd's database file, which is in bbolt's format.
import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { PawlError } from '../errors.js';

const magic = 0xed0cdaed;
const pageFlags = { branch: 1, leaf: 2, meta: 4, freelist: 16 };
/** The size of a page's header, of each of its elements, and of a bucket's header. */
const unit = 16;
const digestBytes = 32;
const compactedKey = 'finishedCompactRev';

const invalid = (why: string): PawlError => new PawlError('SnapshotDamaged', `the database ${why}`);

/** Passes a snapshot on without the SHA-256 at its end, and throws at the end if that does not match. */
export async function* checked(snapshot: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of snapshot) {
    const both = Buffer.concat([tail, chunk]);
    const body = both.subarray(0, Math.max(0, both.length - digestBytes));
    tail = both.subarray(body.length);
    hash.update(body);
    yield body;
  }
  if (!hash.digest().equals(tail)) throw invalid('does not match its checksum');
}

async function read(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  if (bytesRead < length) throw invalid('is cut short');
  return buffer;
}

/** Returns the position of a key's value in the tree whose root page is at `page`. */
async function locate(file: FileHandle, pageSize: number, page: number, key: string): Promise<number> {
  const header = await read(file, page, unit);
  const isBranch = header.readUInt16LE(8) === pageFlags.branch;
  for (let index = header.readUInt16LE(10) - 1; index >= 0; index--) {
    const at = page + unit * (index + 1);
    const element = await read(file, at, unit);
    const keyAt = at + element.readUInt32LE(isBranch ? 0 : 4);
    const found = await read(file, keyAt, element.readUInt32LE(isBranch ? 4 : 8));
    const order = found.compare(Buffer.from(key));
    if (isBranch && order <= 0)
      return locate(file, pageSize, Number(element.readBigUInt64LE(8)) * pageSize, key);
    if (order === 0) return keyAt + found.length;
  }
  throw invalid(`has no entry "${key}"`);
}

/**
 * Marks everything up to `revision` as compacted. etcd then starts at that revision, and refuses watches from
 * earlier ones. `etcdutl --bump-revision --mark-compacted` has the same effect, but etcd 3.4 lacks it.
 */
export async function raiseRevision(file: FileHandle, revision: number): Promise<void> {
  // A snapshot's first page is its current meta page.
  const meta = await read(file, unit, 24);
  if (meta.readUInt32LE(0) !== magic) throw invalid("is not in bbolt's format");
  const pageSize = meta.readUInt32LE(8);
  const bucket = await locate(file, pageSize, Number(meta.readBigUInt64LE(16)) * pageSize, 'meta');
  // A small bucket has no page of its own, and follows its header.
  const root = Number((await read(file, bucket, 8)).readBigUInt64LE()) * pageSize || bucket + unit;
  const value = Buffer.alloc(8);
  value.writeBigUInt64BE(BigInt(revision));
  await file.write(value, 0, value.length, await locate(file, pageSize, root, compactedKey));
}

/** Little-endian integers, each given with its width in bytes. */
const packed = (...fields: [width: number, value: number | bigint][]): Buffer =>
  Buffer.concat(
    fields.map(([width, value]) =>
      Buffer.from(
        BigInt(value)
          .toString(16)
          .padStart(width * 2, '0'),
        'hex',
      ).reverse(),
    ),
  );

const pageHeader = (id: number, flags: number, count = 0): Buffer =>
  packed([8, id], [2, flags], [2, count], [4, 0]);

const leafOf = (id: number, key: string, value: Buffer, isBucket: boolean): Buffer =>
  Buffer.concat([
    pageHeader(id, pageFlags.leaf, 1),
    packed([4, Number(isBucket)], [4, unit], [4, key.length], [4, value.length]),
    Buffer.from(key),
    value,
  ]);

const fnv1a = (bytes: Buffer): bigint =>
  bytes.reduce(
    (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n),
    0xcbf29ce484222325n,
  );

/** A snapshot without keys, so that starting empty is a restore like any other. */
export function emptySnapshot(): Buffer {
  const [pageSize, freelist, root, pageCount] = [4096, 2, 3, 4];
  const metaPage = (id: number): Buffer => {
    const format = packed([4, magic], [4, 2], [4, pageSize], [4, 0]);
    const meta = Buffer.concat([
      format,
      packed([8, root], [8, 0], [8, freelist], [8, pageCount], [8, 1 - id]),
    ]);
    return Buffer.concat([pageHeader(id, pageFlags.meta), meta, packed([8, fnv1a(meta)])]);
  };
  const firstRevision = Buffer.from('\0\0\0\0\0\0\0\x01_\0\0\0\0\0\0\0\0');
  const bucket = Buffer.concat([Buffer.alloc(unit), leafOf(0, compactedKey, firstRevision, false)]);
  const pages = [
    metaPage(0),
    metaPage(1),
    pageHeader(freelist, pageFlags.freelist),
    leafOf(root, 'meta', bucket, true),
  ];
  const file = Buffer.concat(pages.map((page) => Buffer.concat([page], pageSize)));
  return Buffer.concat([file, createHash('sha256').update(file).digest()]);
}
