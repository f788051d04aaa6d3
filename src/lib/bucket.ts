// One bucket of an S3-compatible store.
import { addAbortSignal, type Readable } from 'node:stream';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  S3Client,
  S3ServiceException,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { messageOf, PawlError } from './errors.js';
import { clip } from './text.js';
import { onAbort, unlessAborted } from './timing.js';

export interface BucketOptions {
  bucket: string;
  region: string;
  /** Default: AWS itself. */
  endpoint?: string;
  forcePathStyle?: boolean;
  credentials: { accessKeyId: string; secretAccessKey: string };
  signal?: AbortSignal;
}

// The SDK's notice about future releases would put plain text into a JSON log.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const silenceMs = 60_000;

export class Bucket {
  readonly name: string;
  private readonly client: S3Client;
  private readonly signal: AbortSignal | undefined;

  constructor({ bucket, signal, endpoint, forcePathStyle = !!endpoint, ...given }: BucketOptions) {
    this.name = bucket;
    this.signal = signal;
    this.client = new S3Client({
      ...{ ...given, endpoint, forcePathStyle },
      // The SDK looks up whatever is left out in the environment, in ~/.aws, or at a metadata service.
      defaultsMode: 'standard',
      ignoreConfiguredEndpointUrls: true,
      useFipsEndpoint: false,
      useDualstackEndpoint: false,
      retryMode: 'standard',
      maxAttempts: 3,
      // Many compatible stores lack AWS's newer checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: {
        connectionTimeout: 10_000,
        socketTimeout: silenceMs,
        httpAgent: { keepAlive: false },
        httpsAgent: { keepAlive: false },
      },
    });
  }

  /** Holds at most a few parts in memory. If the body fails, no object appears. */
  async put(key: string, body: Readable | Buffer): Promise<void> {
    const params = { Bucket: this.name, Key: key, Body: body };
    const upload = new Upload({ client: this.client, params, partSize: 8 * 1024 * 1024, queueSize: 2 });
    const unsubscribe = onAbort(this.signal, () => void upload.abort());
    await upload
      .done()
      .catch((error: unknown) => this.fail(`write ${key}`, error))
      .finally(unsubscribe);
  }

  /** Throws `NotFound` only if the store says that the bucket lacks this key. */
  async *read(key: string): AsyncGenerator<Buffer> {
    try {
      const command = new GetObjectCommand({ Bucket: this.name, Key: key });
      const body = (await this.client.send(command, { abortSignal: this.signal })).Body as Readable;
      if (this.signal) addAbortSignal(this.signal, body);
      const timer = setTimeout(() => body.destroy(new Error('the download stalled')), silenceMs);
      body.once('close', () => clearTimeout(timer));
      for await (const chunk of body) {
        timer.refresh();
        yield chunk as Buffer;
      }
    } catch (error) {
      this.fail(`read ${key}`, error);
    }
  }

  async list(prefix: string): Promise<string[]> {
    const listing = async (): Promise<string[]> => {
      const keys: string[] = [];
      for await (const page of paginateListObjectsV2(
        { client: this.client },
        { Bucket: this.name, Prefix: prefix },
      ))
        keys.push(...(page.Contents ?? []).flatMap(({ Key }) => Key ?? []));
      return keys;
    };
    return unlessAborted(listing(), this.signal).catch((error: unknown) =>
      this.fail(`list ${prefix}`, error),
    );
  }

  async delete(key: string): Promise<void> {
    await this.client
      .send(new DeleteObjectCommand({ Bucket: this.name, Key: key }), { abortSignal: this.signal })
      .catch((error: unknown) => this.fail(`delete ${key}`, error));
  }

  /** Quotes only the code of a refusal, because its text may hold the access key's ID. */
  private fail(doing: string, error: unknown): never {
    this.signal?.throwIfAborted();
    if (error instanceof PawlError) throw error;
    const refusal = error instanceof S3ServiceException ? error : undefined;
    const why = refusal ? `${refusal.name} (HTTP ${refusal.$metadata.httpStatusCode})` : messageOf(error);
    const errorClass = refusal?.name === 'NoSuchKey' ? 'NotFound' : 'BackupStoreFailed';
    throw new PawlError(errorClass, `could not ${doing} in bucket ${this.name}: ${clip(why, 200)}`);
  }
}
