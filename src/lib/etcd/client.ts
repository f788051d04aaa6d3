// gRPC calls to etcd over a given connection, which the gRPC libraries cannot take.
import { connect, type ClientHttp2Session, type IncomingHttpHeaders } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { messageOf, PawlError } from '../errors.js';
import { encode, fieldsOf, framed } from './protobuf.js';

/** The most that etcd may send ahead of the reader. */
const windowBytes = 4 * 1024 * 1024;
const silenceMs = 60_000;

export class EtcdClient {
  private readonly session: ClientHttp2Session;

  constructor(socket: TLSSocket) {
    this.session = connect('https://etcd', {
      createConnection: () => socket,
      settings: { initialWindowSize: windowBytes },
    });
    this.session.once(
      'connect',
      () => this.session.destroyed || this.session.setLocalWindowSize(windowBytes),
    );
    // Each call reports the error itself.
    this.session.on('error', () => {});
  }

  close(): void {
    this.session.destroy();
  }

  /** `method` is a path such as `/etcdserverpb.KV/Range`. */
  async call(method: string, request: Buffer): Promise<Buffer> {
    let answer: Buffer = Buffer.alloc(0);
    for await (const message of this.stream(method, request)) answer = message;
    return answer;
  }

  /** A linearizable read, so it fails on a member that has lost touch with the others. */
  async revision(): Promise<number> {
    const answer = await this.call('/etcdserverpb.KV/Range', encode({ 1: Buffer.from([0]) }));
    const [header = Buffer.alloc(0)] = fieldsOf<Buffer>(answer, 1);
    return Number(fieldsOf<bigint>(header, 3)[0] ?? 0);
  }

  /** The database file followed by its SHA-256, as `etcdctl snapshot save` writes it. */
  async *snapshot(): AsyncGenerator<Buffer> {
    // Compacting to revision 1 drops nothing, but makes etcd store the entry that `raiseRevision` overwrites.
    await this.call('/etcdserverpb.KV/Compact', encode({ 1: 1n, 2: 1n })).catch((error: unknown) => {
      if (!messageOf(error).includes('required revision has been compacted')) throw error;
    });
    for await (const message of this.stream('/etcdserverpb.Maintenance/Snapshot', Buffer.alloc(0)))
      yield* fieldsOf<Buffer>(message, 3);
  }

  private async *stream(method: string, request: Buffer): AsyncGenerator<Buffer> {
    let outcome: IncomingHttpHeaders = {};
    try {
      const headers = {
        ':method': 'POST',
        ':path': method,
        'content-type': 'application/grpc',
        te: 'trailers',
      };
      const call = this.session.request(headers);
      for (const event of ['response', 'trailers'])
        call.on(event, (given: IncomingHttpHeaders) => (outcome = given));
      call.setTimeout(silenceMs, () => call.destroy(new Error(`nothing came for ${silenceMs / 1000} s`)));
      let held: Buffer = Buffer.alloc(0);
      for await (const chunk of call.end(framed(request))) {
        held = Buffer.concat([held, chunk as Buffer]);
        while (held.length >= 5 && held.length >= 5 + held.readUInt32BE(1)) {
          const end = 5 + held.readUInt32BE(1);
          yield held.subarray(5, end);
          held = held.subarray(end);
        }
      }
    } catch (error) {
      throw new PawlError('Unreachable', `etcd's ${method} failed: ${messageOf(error)}`, { cause: error });
    }
    if (outcome['grpc-status'] === '0') return;
    const why = String(outcome['grpc-message'] ?? 'the connection was closed');
    throw new PawlError('ServerError', `etcd's ${method} failed: ${why}`);
  }
}
