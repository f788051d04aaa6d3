// One shoot's folder in a bucket. A snapshot is `<id>.db`, encrypted with a key of its own, and `<id>.manifest`,
// which holds that key. The manifest is written only after the data was read back, so what is listed is verified.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip, createGzip } from 'node:zlib';
import type { Bucket } from '../../../lib/bucket.js';
import { mapLimited } from '../../../lib/concurrency.js';
import { classOf, messageOf, PawlError } from '../../../lib/errors.js';
import { checked } from '../../../lib/etcd/database.js';
import type { Secret } from '../../../lib/kube/types.js';
import { newestFirst } from '../../../operations/shoot/rules/backups/retention.js';
import type { Snapshot } from '../../../operations/shoot/rules/backups/types.js';
import { cipher, damaged, ivBytes, keyBytes, seal, unseal, type Keyring } from './sealing.js';

/** It holds keys, so it must never be returned from an activity. */
export interface Manifest {
  snapshot: Snapshot;
  /** The shoot's CAs and keys at the time. */
  secrets: Secret[];
  encryption: { key: string; iv: string; tag: string };
}

export interface Listing {
  /** Newest first. */
  snapshots: Snapshot[];
  /** Why each of the other manifests cannot be opened. */
  unreadable: string[];
  /** The IDs of data without a manifest: an upload under way, or what a crash left. */
  unfinished: string[];
}

const chunkSize = 128 * 1024;
const bytesOf = (base64: string): Buffer => Buffer.from(base64, 'base64');

/** True if the store answered, and the snapshot is damaged or gone. A failed read says neither. */
export const isUnusable = (error: unknown): boolean =>
  ['SnapshotDamaged', 'NotFound'].includes(classOf(error));

export class Archive {
  constructor(
    private readonly bucket: Bucket,
    private readonly folder: string,
    private readonly keyring: Keyring,
  ) {}

  /** `secrets` is asked once the data is stored, so that it covers every key that the data was written with. */
  async write(
    facts: Omit<Snapshot, 'bytes'>,
    database: AsyncIterable<Buffer>,
    secrets: () => Promise<Secret[]>,
  ): Promise<Snapshot> {
    const [key, iv] = [randomBytes(keyBytes), randomBytes(ivBytes)];
    const encrypting = createCipheriv(cipher, key, iv);
    const body = pipeline(database, createGzip({ level: 1, chunkSize }), encrypting, () => {});
    await this.bucket.put(this.path(`${facts.id}.db`), body).finally(() => body.destroy());
    const [tag, base64] = [encrypting.getAuthTag(), 'base64' as const];
    const encryption = { key: key.toString(base64), iv: iv.toString(base64), tag: tag.toString(base64) };
    return this.publish({ snapshot: { ...facts, bytes: 0 }, encryption, secrets: await secrets() });
  }

  /** Copies a snapshot to another seed's store, unless it is there already, and verifies the copy. */
  async copyTo(other: Archive, id: string): Promise<Snapshot> {
    if ((await other.names()).includes(`${id}.manifest`)) return other.verify(id);
    const manifest = await this.manifest(id);
    await other.bucket.put(other.path(`${id}.db`), Readable.from(this.bucket.read(this.path(`${id}.db`))));
    return other.publish(manifest);
  }

  manifest(id: string): Promise<Manifest> {
    return this.readRecord(`${id}.manifest`);
  }

  /** Streams the snapshot as etcd gave it. Only its end shows that it is authentic. */
  async *read({ snapshot, encryption }: Manifest): AsyncGenerator<Buffer> {
    const decrypting = createDecipheriv(cipher, bytesOf(encryption.key), bytesOf(encryption.iv));
    decrypting.setAuthTag(bytesOf(encryption.tag));
    const stored = this.bucket.read(this.path(`${snapshot.id}.db`));
    try {
      yield* pipeline(stored, decrypting, createGunzip({ chunkSize }), () => {}) as AsyncIterable<Buffer>;
    } catch (error) {
      const { code } = error as { code?: unknown };
      const isDamage = String(code).startsWith('Z_') || messageOf(error).includes('unable to authenticate');
      throw isDamage && !(error instanceof PawlError)
        ? damaged(`snapshot ${snapshot.id}`, 'it is damaged')
        : error;
    }
  }

  /** Reads the whole snapshot, and throws unless it matches etcd's own checksum. */
  async verify(id: string): Promise<Snapshot> {
    return this.measured(await this.manifest(id));
  }

  async list(): Promise<Listing> {
    const names = await this.names();
    const idsOf = (suffix: string): string[] =>
      names.filter((name) => name.endsWith(suffix)).map((name) => name.slice(0, -suffix.length));
    const [ids, withData, unreadable] = [idsOf('.manifest'), idsOf('.db'), [] as string[]];
    const found = await mapLimited(ids, 8, async (id) => {
      try {
        if (!withData.includes(id)) throw damaged(`snapshot ${id}`, 'its data is gone');
        return [(await this.manifest(id)).snapshot];
      } catch (error) {
        if (!isUnusable(error)) throw error;
        unreadable.push(messageOf(error));
        return [];
      }
    });
    const unfinished = withData.filter((id) => !ids.includes(id));
    return { snapshots: newestFirst(found.flat()), unreadable, unfinished };
  }

  /** The manifest goes first, so that no listed snapshot lacks its data. */
  async delete(id: string): Promise<void> {
    for (const name of [`${id}.manifest`, `${id}.db`]) await this.bucket.delete(this.path(name));
  }

  async deleteAll(): Promise<void> {
    await mapLimited(await this.names(), 8, (name) => this.bucket.delete(this.path(name)));
  }

  /** The shoot's present keys are also kept alone, because they change while it sleeps too. */
  saveKeys(secrets: Secret[]): Promise<void> {
    return this.writeRecord('keys', secrets);
  }

  savedKeys(): Promise<Secret[]> {
    return this.readRecord('keys');
  }

  private async publish(manifest: Manifest): Promise<Snapshot> {
    const snapshot = await this.measured(manifest).catch(async (error: unknown) => {
      // If this fails too, pruning removes it later.
      await this.delete(manifest.snapshot.id).catch(() => {});
      throw error;
    });
    await this.writeRecord(`${snapshot.id}.manifest`, { ...manifest, snapshot });
    return snapshot;
  }

  private async measured(manifest: Manifest): Promise<Snapshot> {
    let bytes = 0;
    for await (const chunk of checked(this.read(manifest))) bytes += chunk.length;
    return { ...manifest.snapshot, bytes };
  }

  private async writeRecord(name: string, record: unknown): Promise<void> {
    await this.bucket.put(this.path(name), seal(this.keyring, this.path(name), record));
    await this.readRecord(name);
  }

  private async readRecord<T>(name: string): Promise<T> {
    return unseal<T>(this.keyring, this.path(name), await buffer(this.bucket.read(this.path(name))));
  }

  private async names(): Promise<string[]> {
    return (await this.bucket.list(this.path(''))).map((key) => key.slice(this.path('').length));
  }

  private path(name: string): string {
    return `${this.folder}/${name}`;
  }
}
