// Both ends of a snapshot's way into etcd's pod. The receiver runs there before etcd does.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, open, readdir, readFile, rename, rm } from 'node:fs/promises';
import { request, type IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import { messageOf, PawlError } from '../errors.js';
import { readBody } from '../read-body.js';
import { checked, raiseRevision } from './database.js';

export interface ReceiverOptions {
  /** Names the restore. */
  id: string;
  listenClientUrls: string;
  certFile: string;
  keyFile: string;
  trustedCaFile: string;
  /** Where the database is written. */
  file: string;
  dataDir: string;
}

const silenceMs = 120_000;

/** Keeps the data that the latest restore replaced. Data that a repeated attempt finds is its own. */
async function setAside({ dataDir, id }: ReceiverOptions): Promise<void> {
  const [volume, prefix] = [dirname(dataDir), `${basename(dataDir)}.before-`];
  const kept = join(volume, prefix + id);
  if (!existsSync(kept)) {
    await mkdir(dataDir, { recursive: true });
    await rename(dataDir, kept);
  }
  const outdated = (await readdir(volume)).filter((name) => name.startsWith(prefix) && name !== prefix + id);
  for (const path of [dataDir, ...outdated.map((name) => join(volume, name))])
    await rm(path, { recursive: true, force: true });
}

async function store(upload: IncomingMessage, options: ReceiverOptions): Promise<void> {
  await mkdir(dirname(options.file), { recursive: true });
  const file = await open(options.file, 'w+', 0o600);
  try {
    for await (const chunk of checked(upload)) await file.writeFile(chunk);
    await raiseRevision(file, Number(upload.headers['x-revision']));
  } finally {
    await file.close();
  }
  await setAside(options);
}

/** Resolves once a whole snapshot is in `file` and `dataDir` is free. Until then the data is not touched. */
export async function receiveSnapshot(options: ReceiverOptions): Promise<void> {
  const [cert, key, ca] = await Promise.all(
    [options.certFile, options.keyFile, options.trustedCaFile].map((path) => readFile(path)),
  );
  let busy = false;
  const server = createServer({ cert, key, ca, requestCert: true, requestTimeout: 0 }, (upload, response) => {
    if (upload.url !== `/restores/${options.id}`) return void response.writeHead(404).end();
    if (busy) return void response.writeHead(409).end('another upload is under way');
    if (upload.method !== 'PUT') return void response.writeHead(204).end();
    busy = true;
    store(upload, options).then(
      () => response.writeHead(204, { connection: 'close' }).end(() => server.close()),
      (error: unknown) => {
        busy = false;
        response.writeHead(422).end(messageOf(error));
      },
    );
  });
  const { hostname, port } = new URL(options.listenClientUrls);
  await once(server.setTimeout(silenceMs).listen(Number(port), hostname), 'close');
}

async function exchange(socket: TLSSocket, id: string, upload?: Upload): Promise<void> {
  const call = request({
    createConnection: () => socket,
    method: upload ? 'PUT' : 'HEAD',
    path: `/restores/${id}`,
    headers: upload && { 'x-revision': upload.revision },
  });
  const timer = setTimeout(() => call.destroy(new Error('the pod stopped answering')), silenceMs);
  async function* body(): AsyncGenerator<Buffer> {
    for await (const chunk of upload?.snapshot ?? []) {
      timer.refresh();
      yield chunk;
    }
  }
  try {
    // The body's error says more than the broken connection that it causes.
    const [sent, answered] = await Promise.allSettled([pipeline(body, call), once(call, 'response')]);
    if (answered.status === 'rejected') throw sent.status === 'rejected' ? sent.reason : answered.reason;
    const [response] = answered.value as [IncomingMessage];
    const text = await readBody(response, 1024);
    if (response.statusCode !== 204) throw new Error(`it answered ${response.statusCode} ${text ?? ''}`);
  } catch (error) {
    if (error instanceof PawlError) throw error;
    throw new PawlError('Unreachable', `etcd's pod did not take the snapshot: ${messageOf(error)}`);
  } finally {
    clearTimeout(timer);
  }
}

export interface Upload {
  snapshot: AsyncIterable<Buffer> | Iterable<Buffer>;
  /** etcd will start at this revision. */
  revision: number;
}

/** Throws unless this restore's receiver is waiting for its snapshot. */
export const probeReceiver = (socket: TLSSocket, id: string): Promise<void> => exchange(socket, id);

export const sendSnapshot = (socket: TLSSocket, id: string, upload: Upload): Promise<void> =>
  exchange(socket, id, upload);
