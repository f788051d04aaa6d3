// A stand-in for an S3 store, with only the calls that Pawl makes. Every bucket exists, and is a folder.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { loopback } from '../host/ports.js';

/** It checks the ID alone, and no signature. */
export const storeCredentials = { accessKeyID: 'stand-in', secretAccessKey: 'stand-in' };

/** No name begins with a dot, so none leads out of the folder, and none needs escaping in XML. */
const route = /^\/(\w[\w.-]*)\/?((?:\w[\w.-]*\/)*\w[\w.-]*)?$/;

const tag = (name: string, ...content: string[]): string => `<${name}>${content.join('')}</${name}>`;

type Answer = [status: number, body?: string];
const refusal = (status: number, code: string): Answer => [status, tag('Error', tag('Code', code))];

class Folders {
  constructor(private readonly dir: string) {}

  async serve(request: IncomingMessage, response: ServerResponse): Promise<Answer | undefined> {
    const { pathname, searchParams: query } = new URL(request.url ?? '', 'http://store');
    const [, bucket, key] = route.exec(pathname) ?? [];
    if (!request.headers.authorization?.includes(`Credential=${storeCredentials.accessKeyID}/`))
      return refusal(403, 'InvalidAccessKeyId');
    if (!bucket) return refusal(400, 'InvalidURI');
    if (!key) return this.list(bucket, query.get('prefix') ?? '');
    const file = join(this.dir, bucket, key);
    if (query.has('uploads') || query.has('uploadId')) return this.multipart(request, query, file);
    if (request.method === 'PUT') return this.write(file, request);
    if (request.method === 'DELETE') return rm(file, { force: true }).then(() => [204]);
    if (!existsSync(file)) return refusal(404, 'NoSuchKey');
    response.writeHead(200, { 'content-length': (await stat(file)).size });
    await pipeline(createReadStream(file), response);
    return undefined;
  }

  private async list(bucket: string, prefix: string): Promise<Answer> {
    const folder = join(this.dir, bucket);
    const entries = existsSync(folder) ? await readdir(folder, { recursive: true, withFileTypes: true }) : [];
    const keys = entries
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name).slice(folder.length + 1))
      .filter((key) => key.startsWith(prefix));
    return [200, tag('ListBucketResult', ...keys.sort().map((key) => tag('Contents', tag('Key', key))))];
  }

  /** An object appears whole or not at all. */
  private async write(file: string, content: AsyncIterable<Buffer>): Promise<Answer> {
    const partial = join(this.dir, '.uploads', randomUUID());
    for (const path of [partial, file]) await mkdir(dirname(path), { recursive: true });
    try {
      await pipeline(content, createWriteStream(partial));
      await rename(partial, file);
    } finally {
      await rm(partial, { force: true });
    }
    return [200];
  }

  private async multipart(request: IncomingMessage, query: URLSearchParams, file: string): Promise<Answer> {
    const id = query.get('uploadId');
    if (!id) return [200, tag('InitiateMultipartUploadResult', tag('UploadId', randomUUID()))];
    if (!/^[\w-]+$/.test(id)) return refusal(404, 'NoSuchUpload');
    const parts = join(this.dir, '.uploads', id);
    if (request.method === 'PUT')
      return this.write(join(parts, String(Number(query.get('partNumber')))), request);
    const numbers = (await text(request)).match(/(?<=<PartNumber>)\d+/g) ?? [];
    async function* joined(): AsyncGenerator<Buffer> {
      for (const number of numbers) yield* createReadStream(join(parts, number));
    }
    if (request.method === 'POST') await this.write(file, joined());
    await rm(parts, { recursive: true, force: true });
    return request.method === 'POST' ? [200, tag('CompleteMultipartUploadResult', tag('ETag', id))] : [204];
  }
}

export async function startObjectStore(dir: string, port = 0): Promise<{ url: string; stop(): void }> {
  const folders = new Folders(dir);
  const server = createServer((request, response) => {
    void folders
      .serve(request, response)
      .catch(() => (response.headersSent ? undefined : refusal(500, 'InternalError')))
      .then((answer) => answer && response.writeHead(answer[0], { etag: '"stand-in"' }).end(answer[1]));
  });
  await once(server.listen(port, loopback), 'listening');
  return {
    url: `http://${loopback}:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
}
